import type { MemberSpec } from "../../protocol/control.ts";
import { Deadline } from "../../protocol/deadline.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { ThreadPorts } from "../broker-client.ts";
import type { Identity } from "./committer.ts";
import type { CoordinatorClient } from "./coordinator-client.ts";

export interface HeartbeatOwner {
  /** Null while there is no generation to keep alive. */
  identity(): Identity | null;
  pollDeadlineMs(): number;
  pollExpired(): void;
  refused(errorCode: ErrorCode, sent: Identity): void;
}

/** The classic client's heartbeat loop, with its three timers. */
export class ClassicHeartbeats {
  readonly #wake: Deadline;
  #heartbeatAtMs = Infinity;
  #sessionEndsMs = Infinity;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly coordinator: CoordinatorClient,
    private readonly owner: HeartbeatOwner,
  ) {
    this.#wake = new Deadline(ports.clock, () => this.#pass());
  }

  /** After a successful JoinGroup. */
  start(): void {
    this.#heartbeatAtMs = this.ports.clock.nowMs() + this.spec.settings["heartbeat.interval.ms"];
    this.renewSession();
  }

  renewSession(): void {
    this.#sessionEndsMs = this.ports.clock.nowMs() + this.spec.settings["session.timeout.ms"];
    this.schedule();
  }

  schedule(): void {
    const active = this.coordinator.known && this.owner.identity() !== null;
    this.#wake.set(active ? Math.min(this.#heartbeatAtMs, this.#sessionEndsMs, this.owner.pollDeadlineMs()) : Infinity);
  }

  #pass(): void {
    const identity = this.owner.identity();
    if (!identity || !this.coordinator.known) return;
    const nowMs = this.ports.clock.nowMs();
    // The generation and the partitions are kept: only the coordinator can say that they are gone.
    if (nowMs >= this.#sessionEndsMs) this.coordinator.broker.disconnect("session-timeout");
    else if (nowMs >= this.owner.pollDeadlineMs()) this.owner.pollExpired();
    else if (nowMs >= this.#heartbeatAtMs) this.#send(identity, nowMs);
    this.schedule();
  }

  #send(identity: Identity, nowMs: number): void {
    const { settings } = this.spec;
    const { clock, report } = this.ports;
    this.#heartbeatAtMs = nowMs + settings["heartbeat.interval.ms"];
    const body = {
      groupId: settings["group.id"],
      memberId: identity.memberId,
      groupInstanceId: settings["group.instance.id"],
      generationId: identity.generation,
    };
    report({ type: "heartbeat-sent" });
    this.coordinator.broker.send("Heartbeat", body, (reply) => {
      report({ type: "heartbeat-ended", answered: reply !== null });
      if (!reply) {
        this.#heartbeatAtMs = clock.nowMs() + settings["retry.backoff.ms"];
        return;
      }
      const { errorCode } = reply;
      if (errorCode === Code.NONE || errorCode === Code.REBALANCE_IN_PROGRESS) this.renewSession();
      if (errorCode !== Code.NONE) this.owner.refused(errorCode, identity);
    });
  }
}
