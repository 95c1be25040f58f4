import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { pack } from "msgpackr";
import type { Address } from "../protocol/child.ts";
import type { Reply } from "../protocol/messages.ts";
import type { Accept } from "../protocol/ports.ts";
import { boundedWebSocketServer } from "../protocol/websocket-server.ts";
import { MAX_CONNECTIONS, MAX_FRAME_BYTES } from "../protocol/wire/limits.ts";
import { decodeMsgpackRequest } from "../protocol/wire/msgpack-request.ts";
import type { ServedLink } from "./connection.ts";
import { guarded, socketFlow } from "./sockets.ts";

/** Resolves to the port. While `accept` gives null, connections are turned away. */
export async function listenWebSocket(address: Address, accept: () => Accept | null): Promise<number> {
  const server = boundedWebSocketServer(address, MAX_CONNECTIONS, {
    maxPayload: MAX_FRAME_BYTES,
    // Members never ping, and pongs would pile up for a client that does not read.
    autoPong: false,
    // Only browsers send an origin, and no web page has any business here.
    verifyClient: ({ origin }: { origin?: string }) => origin === undefined,
  });
  server.on("connection", (webSocket, { socket }) => {
    const close = (): void => {
      connection?.closed();
      webSocket.terminate();
    };
    const link: ServedLink<Reply> = {
      send: (reply) => webSocket.send(pack(reply)),
      close,
      flow: socketFlow(socket, webSocket),
    };
    const connection = accept()?.(link);
    webSocket.on("error", close).on("close", close);
    if (!connection) return close();
    webSocket.on(
      "message",
      guarded((frame: Buffer) => connection.message(decodeMsgpackRequest(frame)), close),
    );
  });
  await once(server, "listening");
  return (server.address() as AddressInfo).port;
}
