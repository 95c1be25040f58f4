import { createServer } from "node:http";
import { type ServerOptions, WebSocketServer } from "ws";
import type { Address } from "./child.ts";

const UPGRADE_REQUIRED = 426;

/**
 * Starts to listen. Connections beyond `maxConnections` are closed at once. The limit includes those that have not
 * finished the handshake.
 */
export function boundedWebSocketServer(
  { host, port }: Address,
  maxConnections: number,
  options: ServerOptions,
): WebSocketServer {
  const server = createServer((_, response) => response.writeHead(UPGRADE_REQUIRED).end());
  server.maxConnections = maxConnections;
  const webSockets = new WebSocketServer({ ...options, server, clientTracking: false });
  server.listen(port, host);
  return webSockets.on("close", () => server.close());
}
