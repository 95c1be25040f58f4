import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { pack, unpack } from "msgpackr";
import { WebSocketServer } from "ws";
import type { Address } from "../protocol/child.ts";
import type { Accept } from "../protocol/ports.ts";
import { MAX_FRAME_BYTES } from "../protocol/websocket-dial.ts";

/** Resolves to the port. While `accept` gives null, connections are turned away. */
export async function listenWebSocket({ host, port }: Address, accept: () => Accept | null): Promise<number> {
  const server = new WebSocketServer({
    host,
    port,
    maxPayload: MAX_FRAME_BYTES,
    clientTracking: false,
    // Only browsers send an origin, and no web page has any business here.
    verifyClient: ({ origin }: { origin?: string }) => origin === undefined,
  });
  server.on("connection", (socket) => {
    socket.on("error", () => {});
    const connection = accept()?.({ send: (reply) => socket.send(pack(reply)), close: () => socket.terminate() });
    if (!connection) return socket.terminate();
    socket.on("message", (frame: Buffer) => connection.message(unpack(frame)));
    socket.on("close", () => connection.closed());
  });
  await once(server, "listening");
  return (server.address() as AddressInfo).port;
}
