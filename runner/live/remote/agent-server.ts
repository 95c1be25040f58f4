import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { pack, unpack } from "msgpackr";
import type { WebSocket } from "ws";
import type { Address, CoordinatorOrder, MemberOrder } from "../../../ipc/child.ts";
import { LARGE_LATENESS_MS } from "../../../ipc/lateness.ts";
import { boundedWebSocketServer } from "../../../ipc/websocket-server.ts";
import { hostTimeMs } from "../../../ports/live-clock.ts";
import { LabFailure } from "../../../util/failures.ts";
import type { Child } from "../agent.ts";
import { LocalAgent } from "../local-agent.ts";
import { type AgentOrder, type AgentReport, agentOrder, watchSilence } from "./agent-messages.ts";
import { ensureCredentials, sameCredentials } from "./token.ts";

/** A runner that vanished without closing its connection keeps its processes this long. */
const RUNNER_SILENCE_MS = 30_000;
const POLICY_VIOLATION = 1008;
/** Each runner opens one connection. */
const MAX_CONNECTIONS = 64;

function readOrder(frame: Buffer): AgentOrder | null {
  try {
    return agentOrder.parse(unpack(frame));
  } catch {
    return null;
  }
}

/** Each runner has processes and a store of its own, which end with its connection. */
function serveRunner(socket: WebSocket): void {
  const agent = new LocalAgent();
  const children = new Map<number, Child>();
  const report = (body: AgentReport): void => socket.send(pack(body));
  let closing: Promise<void> | null = null;
  const close = (code?: number, reason?: string): void => {
    closing ??= agent.close().then(() => socket.close(code, reason));
  };

  const carryOut = (order: AgentOrder): void => {
    if (order.do === "close") close();
    else if (order.do === "tell-time") report({ type: "time", hostMs: hostTimeMs() });
    else if (order.do === "spawn") {
      const { child, role } = order;
      const started = agent.spawn(role, {
        message: (message) => report({ type: "message", child, message }),
        exited: (exit) => {
          children.delete(child);
          report({ type: "exited", child, exit });
        },
      });
      children.set(child, started);
    } else {
      const child = children.get(order.child);
      if (order.do === "signal") child?.signal(order.signal);
      else child?.send(order.order as MemberOrder | CoordinatorOrder);
      // A fault that is injected late is a timing error of the lab's, which no timer would reveal.
      const lateMs = hostTimeMs() - order.sentMs;
      if (lateMs > LARGE_LATENESS_MS) report({ type: "late", sentMs: order.sentMs, lateMs });
    }
  };

  socket.on("message", (frame: Buffer) => {
    if (closing) return;
    const order = readOrder(frame);
    if (order) carryOut(order);
    else close(POLICY_VIOLATION, "it refused an order: an agent only runs the lab's coordinator and members");
  });
  // A close follows every error.
  socket.on("error", () => {}).on("close", () => close());
  watchSilence(socket, RUNNER_SILENCE_MS, () => socket.terminate());
}

/** Starts processes for every runner that has the token, which it makes if there is none. Resolves to the port. */
export async function listenAsAgent(address: Address, tokenFile: string): Promise<number> {
  const credentials = ensureCredentials(tokenFile);
  const server = boundedWebSocketServer(address, MAX_CONNECTIONS, {
    verifyClient: ({ origin, req }, answer) => {
      // Only browsers send an origin.
      if (origin !== undefined) answer(false, 403);
      else answer(sameCredentials(req.headers.authorization ?? "", credentials), 401);
    },
  });
  server.on("connection", serveRunner);
  await once(server, "listening").catch((error: Error) => {
    throw new LabFailure(`The agent cannot listen: ${error.message}`);
  });
  return (server.address() as AddressInfo).port;
}
