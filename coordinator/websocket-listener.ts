import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { pack } from "msgpackr";
import type { WebSocket } from "ws";
import type { Address } from "../ipc/child.ts";
import { boundedWebSocketServer } from "../ipc/websocket-server.ts";
import type { Accept } from "../ports/ports.ts";
import type { Reply } from "../protocol/messages.ts";
import { MAX_CONNECTIONS, MAX_FRAME_BYTES } from "../protocol/wire/limits.ts";
import { decodeMsgpackRequest } from "../protocol/wire/msgpack-request.ts";
import type { ServedLink } from "./connection.ts";
import { guarded, socketFlow } from "./sockets.ts";

const FILLER_FRAME_BYTES = 2 ** 16;

/** A large payload is sent first, as frames of zeros that the member skips, so that neither end has to copy it. */
function sendReply(webSocket: WebSocket, reply: Reply): void {
  if (!("payload" in reply && reply.payload && reply.payload.length > FILLER_FRAME_BYTES)) {
    webSocket.send(pack(reply));
    return;
  }
  const { payload } = reply;
  const filler = payload.subarray(0, FILLER_FRAME_BYTES);
  for (let left = payload.length; left >= filler.length; left -= filler.length) webSocket.send(filler);
  webSocket.send(pack({ ...reply, payload: payload.subarray(0, payload.length % filler.length) }));
}

/** Resolves to the port. While `accept` returns null, new connections are closed. */
export async function listenWebSocket(address: Address, accept: () => Accept | null): Promise<number> {
  const server = boundedWebSocketServer(address, MAX_CONNECTIONS, {
    maxPayload: MAX_FRAME_BYTES,
    // Members never ping, and pongs would pile up for a client that does not read.
    autoPong: false,
    // Refuse web pages. Only browsers send an origin.
    verifyClient: ({ origin }: { origin?: string }) => origin === undefined,
  });
  server.on("connection", (webSocket, { socket }) => {
    const close = (): void => {
      connection?.closed();
      webSocket.terminate();
    };
    const link: ServedLink<Reply> = {
      send: (reply) => sendReply(webSocket, reply),
      close,
      flow: socketFlow(socket, webSocket),
    };
    const connection = accept()?.(link);
    webSocket.on("error", close).on("close", close);
    // Without this, a member that has closed its end would first be sent the rest of a large reply.
    socket.on("end", close);
    if (!connection) return close();
    webSocket.on(
      "message",
      guarded((frame: Buffer) => connection.message(decodeMsgpackRequest(frame)), close),
    );
  });
  await once(server, "listening");
  return (server.address() as AddressInfo).port;
}
