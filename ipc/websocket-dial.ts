import { pack, unpack } from "msgpackr";
import { WebSocket } from "ws";
import type { Dial } from "../ports/ports.ts";
import { MAX_REPLY_BYTES } from "../protocol/wire/limits.ts";
import type { Address } from "./child.ts";

export function webSocketDial({ host, port }: Address): Dial {
  return (listener) => {
    const socket = new WebSocket(`ws://${host.includes(":") ? `[${host}]` : host}:${port}`, {
      perMessageDeflate: false,
      maxPayload: MAX_REPLY_BYTES,
      // Masking only protects proxies from browsers. With a mask of zeros, both ends skip the work.
      generateMask: (mask) => mask.fill(0),
    });
    let unsent: Buffer[] | null = [];
    let open = true;
    socket.on("open", () => {
      for (const frame of unsent ?? []) socket.send(frame);
      unsent = null;
    });
    // A frame of zeros is padding, which stands in for records on a link with limited bandwidth.
    socket.on("message", (frame: Buffer) => open && frame[0] !== 0 && listener.message(unpack(frame)));
    // A close follows every error.
    socket.on("error", () => {});
    socket.on("close", () => open && listener.closed());
    return {
      send: (request) => (unsent ? unsent.push(pack(request)) : socket.send(pack(request))),
      close: () => {
        open = false;
        socket.terminate();
      },
    };
  };
}
