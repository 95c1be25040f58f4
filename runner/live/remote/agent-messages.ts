// What a runner and a remote agent say to each other: one msgpack value per WebSocket frame.
import type { WebSocket } from "ws";
import * as z from "zod";
import type { ChildMessage } from "../../../ipc/child.ts";
import type { ChildExit } from "../agent.ts";

const PING_EVERY_MS = 500;

/** `sentMs` is on the host's clock, so the agent can tell how late it acts. */
const aboutChild = { child: z.int(), sentMs: z.number() };

/**
 * Everything that a runner can ask of an agent. The roles are listed here explicitly, so that an agent can never be
 * made to run another program.
 */
export const agentOrder = z.discriminatedUnion("do", [
  z.object({ do: z.literal("tell-time") }),
  z.object({ do: z.literal("spawn"), ...aboutChild, role: z.enum(["coordinator", "gateway", "member"]) }),
  z.object({ do: z.literal("send"), ...aboutChild, order: z.unknown() }),
  z.object({ do: z.literal("signal"), ...aboutChild, signal: z.enum(["SIGTERM", "SIGKILL", "SIGSTOP", "SIGCONT"]) }),
  /** The agent hangs up once the runner's processes are gone. */
  z.object({ do: z.literal("close") }),
]);

export type AgentOrder = z.infer<typeof agentOrder>;

export type AgentReport =
  | { type: "time"; hostMs: number }
  | { type: "message"; child: number; message: ChildMessage }
  | { type: "exited"; child: number; exit: ChildExit }
  | { type: "late"; sentMs: number; lateMs: number };

/** Pings until the socket closes. It counts pings and not time, so a stall at this end is not blamed on the other. */
export function watchSilence(socket: WebSocket, limitMs: number, silent: () => void): void {
  let unanswered = 0;
  const timer = setInterval(() => {
    if (unanswered++ * PING_EVERY_MS >= limitMs) silent();
    else socket.ping();
  }, PING_EVERY_MS);
  socket.on("pong", () => {
    unanswered = 0;
  });
  socket.on("close", () => clearInterval(timer));
}
