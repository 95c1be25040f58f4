import { CLIENTS, type ClientProfile, groupRequestTimeoutMs } from "../../model/clients.ts";
import type { MemberSpec, QuietPeriod } from "../../model/control.ts";
import { Deadline } from "../../ports/deadline.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { ReplyBody } from "../../protocol/messages.ts";
import type { ThreadPorts } from "../broker-client.ts";
import { HeartbeatDrift } from "../heartbeat-drift.ts";
import type { HeartbeatOutcome } from "../thread-messages.ts";
import type { Identity } from "./committer.ts";
import type { CoordinatorClient } from "./coordinator-client.ts";

interface HeartbeatOwner {
  /** Null while there is no generation to keep alive. */
  identity(): Identity | null;
  /** `steady` means that the member has taken its assignment, and knows of no new rebalance. */
  phase(): "syncing" | "steady" | "rebalancing";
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
  readonly #drift: HeartbeatDrift;
  #awaitsReply = false;
  #heartbeatAtMs = 0;
  /** How long the thread sleeps past `#heartbeatAtMs`. Null until that time has come. */
  #oversleepMs: number | null = null;
  #appIsIdle = true;
  /** Whether the application has waited inside poll since the last heartbeat. */
  #appWasIdle = true;
  /** Kept until the member has a generation, since a join restarts the interval. */
  #quietPeriod: QuietPeriod | null = null;
  /** A refusal that has reached the socket, and when the heartbeat thread will next read from there. */
  #unreadRefusal: { errorCode: ErrorCode; sent: Identity } | null = null;
  readonly #read: Deadline;
  #sessionEndsMs = Infinity;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly coordinator: CoordinatorClient,
    private readonly owner: HeartbeatOwner,
  ) {
    this.#wake = new Deadline(ports.clock, () => this.#runOnce());
    this.#read = new Deadline(ports.clock, () => this.readReplies());
    this.#profile = CLIENTS[spec.client];
    this.#drift = new HeartbeatDrift(spec);
  }

  /** Called after a successful JoinGroup. */
  start(): void {
    // librdkafka's interval runs on through a rebalance, so a rebalance does not bring its members into step.
    if (this.#profile.heartbeatWaitsFor !== "timer") this.#restartInterval(this.ports.clock.nowMs());
    if (this.#quietPeriod) this.drift(this.#quietPeriod);
    this.renewSession();
  }

  /**
   * A poll wakes the Java client's heartbeat thread if a heartbeat is due. It reads replies only after it has checked
   * whether to rejoin, so a refusal that was still unread lets one more batch through.
   */
  polled(idle: boolean): void {
    this.#appIsIdle = idle;
    this.#appWasIdle ||= idle;
    if (this.ports.clock.nowMs() >= this.#heartbeatAtMs) this.#oversleepMs = 0;
    this.readReplies();
    this.schedule();
  }

  get hasUnreadRefusal(): boolean {
    return this.#unreadRefusal !== null;
  }

  /** Whether a poll would make this thread send a heartbeat. */
  get isDue(): boolean {
    return this.ports.clock.nowMs() >= this.#heartbeatAtMs && this.owner.identity() !== null;
  }

  /** Called whenever a thread of the client reads from the network. */
  readReplies(): void {
    const refusal = this.#unreadRefusal;
    this.#unreadRefusal = null;
    if (refusal) this.owner.refused(refusal.errorCode, refusal.sent);
  }

  drift(period: QuietPeriod): void {
    this.#quietPeriod = this.owner.identity() ? null : period;
    if (this.#quietPeriod) return;
    const intervalMs = this.spec.settings["heartbeat.interval.ms"];
    this.#setDue(this.#drift.afterQuietPeriod(period, this.ports.clock.nowMs(), this.#heartbeatAtMs, intervalMs));
    this.schedule();
  }

  renewSession(): void {
    this.#sessionEndsMs = this.ports.clock.nowMs() + this.spec.settings["session.timeout.ms"];
    this.schedule();
  }

  schedule(): void {
    const active = this.#timersRun() && this.owner.identity() !== null;
    this.#wake.set(active ? Math.min(this.#sendAtMs(), this.#timeoutAtMs(), this.owner.pollDeadlineMs()) : Infinity);
  }

  /** Sends one heartbeat for a client without a heartbeat thread, whose application waits for the result. */
  sendFor(identity: Identity, done: (outcome: HeartbeatOutcome) => void): void {
    this.coordinator.whenKnown(() => this.#send(identity, this.ports.clock.nowMs(), done));
  }

  #timersRun(): boolean {
    const { heartbeats, stopsOnSessionTimeout } = this.#profile;
    return heartbeats !== "between-records" && (this.coordinator.known || stopsOnSessionTimeout);
  }

  #timeoutAtMs(): number {
    return this.#profile.stopsOnSessionTimeout && this.owner.phase() !== "steady" ? Infinity : this.#sessionEndsMs;
  }

  #sendAtMs(): number {
    if (!this.#profile.heartbeatsDuringSync && this.owner.phase() === "syncing") return Infinity;
    return this.coordinator.known && !this.#awaitsReply ? this.#heartbeatAtMs + (this.#oversleepMs ?? 0) : Infinity;
  }

  #setDue(dueMs: number): void {
    this.#heartbeatAtMs = dueMs;
    this.#oversleepMs = null;
  }

  #restartInterval(nowMs: number): void {
    this.#setDue(this.#drift.nextDueMs(nowMs, this.spec.settings["heartbeat.interval.ms"]));
    this.#appWasIdle = this.#appIsIdle;
  }

  /** While the application is busy, the Java client's heartbeat thread works only once each `retry.backoff.ms`. */
  get #sleepsInSteps(): boolean {
    return !this.#appIsIdle && this.#profile.heartbeatWaitsFor === "poll-or-backoff";
  }

  #refused(errorCode: ErrorCode, sent: Identity, sentMs: number): void {
    this.readReplies();
    this.#unreadRefusal = { errorCode, sent };
    const readAtMs = sentMs + this.spec.settings["retry.backoff.ms"];
    if (this.#sleepsInSteps && this.ports.clock.nowMs() < readAtMs) this.#read.set(readAtMs);
    else this.readReplies();
  }

  #drawOversleepMs(): number {
    if (!this.#sleepsInSteps) return 0;
    return this.#drift.oversleepMs(this.spec.settings["heartbeat.interval.ms"], this.#appWasIdle);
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
    if (nowMs >= this.#heartbeatAtMs) this.#oversleepMs ??= this.#drawOversleepMs();
    if (nowMs >= this.#timeoutAtMs()) this.#onSessionTimeout();
    else if (nowMs >= this.owner.pollDeadlineMs()) this.owner.pollExpired();
    else if (nowMs >= this.#sendAtMs()) this.#send(identity, nowMs);
    this.schedule();
  }

  #send(identity: Identity, nowMs: number, done?: (outcome: HeartbeatOutcome) => void): void {
    const { settings } = this.spec;
    const { clock, report } = this.ports;
    this.#restartInterval(nowMs);
    const body = {
      groupId: settings["group.id"],
      memberId: identity.memberId,
      groupInstanceId: settings["group.instance.id"],
      generationId: identity.generation,
    };
    this.#awaitsReply = this.#profile.heartbeats === "one-at-a-time";
    const sentMs = clock.nowMs();
    const onReply = (reply: ReplyBody<"Heartbeat"> | null): void => {
      report({ type: "heartbeat-ended", answered: reply !== null });
      this.#awaitsReply = false;
      if (!reply) {
        this.#setDue(clock.nowMs() + settings["retry.backoff.ms"]);
        done?.("failed");
        return;
      }
      const { errorCode } = reply;
      const alive = errorCode === Code.NONE || errorCode === Code.REBALANCE_IN_PROGRESS;
      if (alive) this.renewSession();
      else this.schedule();
      if (errorCode !== Code.NONE) this.#refused(errorCode, identity, sentMs);
      done?.(errorCode === Code.NONE ? "accepted" : alive ? "rebalancing" : "failed");
    };
    this.coordinator.broker.send("Heartbeat", body, onReply, groupRequestTimeoutMs(this.spec, "Heartbeat"));
    report({ type: "heartbeat-sent", sentMs });
  }
}
