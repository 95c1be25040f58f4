// The floor for the listeners' benchmarks: servers that do nothing but answer. It prints their addresses.
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { pack, unpack } from "msgpackr";
import { WebSocketServer } from "ws";
import type { Address } from "../ipc/child.ts";

const host = "127.0.0.1";
const tcp = createServer({ noDelay: true }, (socket) => {
  socket.on("data", (chunk) => socket.write(chunk)).on("error", () => {});
}).listen(0, host);
const webSocket = new WebSocketServer({ host, port: 0 }).on("connection", (socket) => {
  socket.on("message", (frame: Buffer) => socket.send(pack(unpack(frame))));
});

await Promise.all([once(tcp, "listening"), once(webSocket, "listening")]);
const addressOf = (server: typeof tcp | typeof webSocket): Address => ({
  host,
  port: (server.address() as AddressInfo).port,
});
console.log(JSON.stringify({ tcp: addressOf(tcp), webSocket: addressOf(webSocket) }));
process.stdin.resume().on("end", () => process.exit());
