import { CLIENTS, type ClientProfile } from "../../model/clients.ts";
import type { MemberSpec } from "../../model/control.ts";
import { Deadline } from "../../ports/deadline.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { ThreadPorts } from "../broker-client.ts";
import type { HeartbeatOutcome } from "../thread-messages.ts";
import type { Identity } from "./committer.ts";
import type { CoordinatorClient } from "./coordinator-client.ts";

interface HeartbeatOwner {
  /** Null while there is no generation to keep alive. */
  identity(): Identity | null;
  pollDeadlineMs(): number;
  pollExpired(): void;
  /** Called only for a client that gives up its partitions when its own session timer expires. */
  sessionTimedOut(): void;
  refused(errorCode: ErrorCode, sent: Identity): void;
}

/** The classic client's heartbeat loop. It keeps the heartbeat interval, the session timer and the poll timer. */
export class ClassicHeartbeats {
  readonly #wake: Deadline;
  readonly #profile: ClientProfile;
  #awaitsReply = false;
  #heartbeatAtMs = Infinity;
  #sessionEndsMs = Infinity;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly coordinator: CoordinatorClient,
    private readonly owner: HeartbeatOwner,
  ) {
    this.#wake = new Deadline(ports.clock, () => this.#runOnce());
    this.#profile = CLIENTS[spec.client];
  }

  /** Called after a successful JoinGroup. */
  start(): void {
    this.#heartbeatAtMs = this.ports.clock.nowMs() + this.spec.settings["heartbeat.interval.ms"];
    this.renewSession();
  }

  renewSession(): void {
    this.#sessionEndsMs = this.ports.clock.nowMs() + this.spec.settings["session.timeout.ms"];
    this.schedule();
  }

  schedule(): void {
    const active = this.#timersRun() && this.owner.identity() !== null;
    this.#wake.set(active ? Math.min(this.#sendAtMs(), this.#sessionEndsMs, this.owner.pollDeadlineMs()) : Infinity);
  }

  /** Sends one heartbeat for a client without a heartbeat thread, whose application waits for the result. */
  sendFor(identity: Identity, done: (outcome: HeartbeatOutcome) => void): void {
    this.coordinator.whenKnown(() => this.#send(identity, this.ports.clock.nowMs(), done));
  }

  #timersRun(): boolean {
    const { heartbeats, stopsOnSessionTimeout } = this.#profile;
    return heartbeats !== "between-records" && (this.coordinator.known || stopsOnSessionTimeout);
  }

  #sendAtMs(): number {
    return this.coordinator.known && !this.#awaitsReply ? this.#heartbeatAtMs : Infinity;
  }

  #onSessionTimeout(): void {
    // The Java client keeps its generation and its partitions: only the coordinator can say that they are gone.
    if (this.coordinator.known) this.coordinator.broker.disconnect("session-timeout");
    if (this.#profile.stopsOnSessionTimeout) this.owner.sessionTimedOut();
  }

  #runOnce(): void {
    const identity = this.owner.identity();
    if (!identity || !this.#timersRun()) return;
    const nowMs = this.ports.clock.nowMs();
    if (nowMs >= this.#sessionEndsMs) this.#onSessionTimeout();
    else if (nowMs >= this.owner.pollDeadlineMs()) this.owner.pollExpired();
    else if (nowMs >= this.#sendAtMs()) this.#send(identity, nowMs);
    this.schedule();
  }

  #send(identity: Identity, nowMs: number, done?: (outcome: HeartbeatOutcome) => void): void {
    const { settings } = this.spec;
    const { clock, report } = this.ports;
    this.#heartbeatAtMs = nowMs + settings["heartbeat.interval.ms"];
    const body = {
      groupId: settings["group.id"],
      memberId: identity.memberId,
      groupInstanceId: settings["group.instance.id"],
      generationId: identity.generation,
    };
    this.#awaitsReply = this.#profile.heartbeats === "one-at-a-time";
    const sentMs = clock.nowMs();
    this.coordinator.broker.send("Heartbeat", body, (reply) => {
      report({ type: "heartbeat-ended", answered: reply !== null });
      this.#awaitsReply = false;
      if (!reply) {
        this.#heartbeatAtMs = clock.nowMs() + settings["retry.backoff.ms"];
        done?.("failed");
        return;
      }
      const { errorCode } = reply;
      const alive = errorCode === Code.NONE || errorCode === Code.REBALANCE_IN_PROGRESS;
      if (alive) this.renewSession();
      else this.schedule();
      if (errorCode !== Code.NONE) this.owner.refused(errorCode, identity);
      done?.(errorCode === Code.NONE ? "accepted" : alive ? "rebalancing" : "failed");
    });
    report({ type: "heartbeat-sent", sentMs });
  }
}
