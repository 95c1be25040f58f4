import { once } from "node:events";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { boundedWebSocketServer } from "./websocket-server.ts";

test("a connection beyond the bound is closed, and the others stay", async () => {
  const server = boundedWebSocketServer({ host: "127.0.0.1", port: 0 }, 2, {});
  server.on("connection", (socket) => socket.on("message", (message) => socket.send(message)));
  await once(server, "listening");
  const dial = () => new WebSocket(`ws://127.0.0.1:${server.address().port}`);
  const admitted = [dial(), dial()];
  await Promise.all(admitted.map((socket) => once(socket, "open")));
  await expect(once(dial(), "open")).rejects.toThrow(/hang up|ECONNRESET|EPIPE/);
  admitted[0].send("still here");
  expect(String((await once(admitted[0], "message"))[0])).toBe("still here");
  for (const socket of admitted) socket.terminate();
  server.close();
});
