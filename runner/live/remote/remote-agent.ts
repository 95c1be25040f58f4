import { once } from "node:events";
import { pack, unpack } from "msgpackr";
import { WebSocket } from "ws";
import { hostTimeMs } from "../../../ports/live-clock.ts";
import { LabFailure } from "../../../util/failures.ts";
import type { Agent, Child, ChildListener, Role } from "../agent.ts";
import { type AgentOrder, type AgentReport, watchSilence } from "./agent-messages.ts";

const AGENT_SILENCE_MS = 5_000;
/**
 * The number of round trips that compare the clocks. An offset smaller than the fastest round trip can go unnoticed.
 */
const CLOCK_CHECKS = 10;

export interface AgentWatcher {
  /** The agent was lost. Its children's listeners hear nothing more. */
  failed(failure: LabFailure): void;
  /** It carried out an order late. `sentMs` is on the host's clock. */
  late(sentMs: number, lateMs: number): void;
}

/** An agent in another container of this host. */
export class RemoteAgent implements Agent {
  readonly #listeners = new Map<number, ChildListener>();
  /** Resolves to why the connection ended. */
  readonly #ended: Promise<string>;
  #toldTime: (hostMs: number) => void = () => {};
  #spawned = 0;
  #inUse = false;

  /** A `LabFailure` is final. Any other error may only mean that the agent is not up yet. */
  static async dial(name: string, url: string, credentials: string, watcher: AgentWatcher): Promise<RemoteAgent> {
    const socket = new WebSocket(url, {
      headers: { authorization: credentials },
      perMessageDeflate: false,
      handshakeTimeout: AGENT_SILENCE_MS,
    });
    await once(socket, "open").catch((error: Error) => {
      throw error.message.endsWith(": 401") ? new LabFailure(`The ${name} refused the runner's token.`) : error;
    });
    const agent = new RemoteAgent(name, socket, watcher);
    await agent.#checkClock();
    agent.#inUse = true;
    return agent;
  }

  private constructor(
    private readonly name: string,
    private readonly socket: WebSocket,
    watcher: AgentWatcher,
  ) {
    socket.on("message", (frame: Buffer) => {
      const report: AgentReport = unpack(frame);
      if (report.type === "time") this.#toldTime(report.hostMs);
      else if (report.type === "late") watcher.late(report.sentMs, report.lateMs);
      else if (report.type === "message") this.#listeners.get(report.child)?.message(report.message);
      else {
        this.#listeners.get(report.child)?.exited(report.exit);
        this.#listeners.delete(report.child);
      }
    });
    this.#ended = new Promise((resolve) => {
      // A close follows every error.
      socket.on("error", () => {}).on("close", (_, reason) => resolve(String(reason) || "its connection closed"));
      watchSilence(socket, AGENT_SILENCE_MS, () => {
        resolve(`it has not answered for ${AGENT_SILENCE_MS / 1000} s`);
        socket.terminate();
      });
    });
    void this.#ended.then((cause) => this.#inUse && watcher.failed(new LabFailure(`Lost the ${name}: ${cause}.`)));
  }

  spawn(role: Role, listener: ChildListener): Child {
    const child = this.#spawned++;
    this.#listeners.set(child, listener);
    this.#send({ do: "spawn", child, role, sentMs: hostTimeMs() });
    return {
      send: (order) => this.#send({ do: "send", child, order, sentMs: hostTimeMs() }),
      signal: (signal) => this.#send({ do: "signal", child, signal, sentMs: hostTimeMs() }),
    };
  }

  async close(): Promise<void> {
    this.#inUse = false;
    this.#send({ do: "close" });
    await this.#ended;
  }

  #send(order: AgentOrder): void {
    this.socket.send(pack(order));
  }

  /**
   * Every process timestamps its own events, so all must share one clock. If they do, the agent's reading lies between
   * the times of the request and the reply.
   */
  async #checkClock(): Promise<void> {
    for (let check = 0; check < CLOCK_CHECKS; check++) {
      const askedMs = hostTimeMs();
      this.#send({ do: "tell-time" });
      const told = new Promise<number>((resolve) => {
        this.#toldTime = resolve;
      });
      const answer = await Promise.race([told, this.#ended]);
      if (typeof answer === "string") throw new Error(answer);
      const offsetMs = Math.max(askedMs - answer, answer - hostTimeMs());
      if (offsetMs <= 0) continue;
      await this.close();
      throw new LabFailure(
        `The ${this.name} does not share the runner's monotonic clock (it is ${Math.ceil(offsetMs)} ms off), ` +
          "so no time could be trusted. Run every container on one host, in one time namespace.",
      );
    }
  }
}
