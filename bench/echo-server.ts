// The floor for the heartbeat benchmark: servers that do nothing but answer. It prints their ports.
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { pack, unpack } from "msgpackr";
import { WebSocketServer } from "ws";

const host = "127.0.0.1";
const tcp = createServer({ noDelay: true }, (socket) => {
  socket.on("data", (chunk) => socket.write(chunk)).on("error", () => {});
}).listen(0, host);
const webSocket = new WebSocketServer({ host, port: 0 }).on("connection", (socket) => {
  socket.on("message", (frame: Buffer) => socket.send(pack(unpack(frame))));
});

await Promise.all([once(tcp, "listening"), once(webSocket, "listening")]);
console.log(JSON.stringify([tcp, webSocket].map((server) => (server.address() as AddressInfo).port)));
process.stdin.resume().on("end", () => process.exit());
