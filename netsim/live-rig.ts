// Runs the contract over real WebSockets, as members talk.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { pack, unpack } from "msgpackr";
import { onTestFinished } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import type { Link, LinkListener } from "../ports/ports.ts";
import type { Note, Rig } from "./contract.ts";
import { type LiveNetwork, LOOPBACK } from "./network.ts";

/** It closes as a killed process does, with no closing frame: that would be data, and hide a close that is not held. */
function notesOver(socket: WebSocket, listenerFor: (link: Link<Note>) => LinkListener<Note>): Link<Note> {
  let open = true;
  let sent: Promise<unknown> =
    socket.readyState === WebSocket.OPEN ? Promise.resolve() : new Promise((opened) => socket.once("open", opened));
  const link: Link<Note> = {
    send: (note) => {
      sent = sent.then(() => new Promise((written) => socket.send(pack(note), written)));
    },
    close: () => {
      open = false;
      void sent.then(() => socket.terminate());
    },
  };
  const listener = listenerFor(link);
  socket.on("message", (bytes) => open && listener.message(unpack(bytes as Buffer)));
  socket.on("close", () => open && listener.closed());
  // A close follows every error.
  socket.on("error", () => {});
  return link;
}

export function liveRig(network: LiveNetwork): Rig {
  return {
    network,
    nowMs: () => performance.now(),
    wait: sleep,
    async open(link, accept) {
      const server = new WebSocketServer({ host: LOOPBACK, port: 0 });
      await once(server, "listening");
      const { host, port } = await network.open(link, { host: LOOPBACK, port: (server.address() as AddressInfo).port });
      const stop = (): void => {
        for (const socket of server.clients) socket.terminate();
        server.close();
      };
      if (accept) {
        server.on("connection", (socket) => notesOver(socket, accept));
        onTestFinished(stop);
      } else stop();
      return (listener) => notesOver(new WebSocket(`ws://${host}:${port}`), () => listener);
    },
  };
}
