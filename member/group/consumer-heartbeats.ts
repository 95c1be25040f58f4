import type { MemberSpec, QuietPeriod } from "../../model/control.ts";
import { Deadline } from "../../ports/deadline.ts";
import { Code } from "../../protocol/errors.ts";
import { MemberEpoch, type ReplyBody, type RequestBody, type TopicIdPartitions } from "../../protocol/messages.ts";
import { backoffMs, type ThreadPorts } from "../broker-client.ts";
import { HeartbeatDrift } from "../heartbeat-drift.ts";
import type { Identity } from "./committer.ts";
import type { CoordinatorClient } from "./coordinator-client.ts";

/** The Java client's background thread never sleeps longer than this. */
const MAX_SLEEP_MS = 5_000;

interface ConsumerHeartbeatOwner {
  /** Null while the member sends no heartbeats. */
  identity(): Identity | null;
  /** The last assignment whose callbacks the application has finished. */
  reconciled(): TopicIdPartitions;
  isReconciled(): boolean;
  pollDeadlineMs(): number;
  pollExpired(): void;
  answered(reply: ReplyBody<"ConsumerGroupHeartbeat">): void;
}

/** The KIP-848 client's heartbeat loop. It sends one heartbeat at a time, with only the fields that have changed. */
export class ConsumerHeartbeats {
  readonly #wake: Deadline;
  readonly #drift: HeartbeatDrift;
  /** Kept until the member has acknowledged its assignment, since that heartbeat restarts the interval. */
  #quietPeriod: QuietPeriod | null = null;
  #intervalMs = 0;
  #dueMs = 0;
  #urgent = false;
  #failures = 0;
  #inFlight: object | null = null;
  /** The partitions that were last reported to the coordinator. Null makes the next request carry every field. */
  #reported: TopicIdPartitions | null = null;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly coordinator: CoordinatorClient,
    private readonly owner: ConsumerHeartbeatOwner,
  ) {
    this.#wake = new Deadline(ports.clock, () => this.runOnce());
    this.#drift = new HeartbeatDrift(spec);
  }

  drift(period: QuietPeriod): void {
    this.#quietPeriod = period;
    this.runOnce();
  }

  /** Sends a heartbeat without waiting for the interval, as a join and an acknowledgement do. */
  sendNow(): void {
    this.#urgent = true;
    this.runOnce();
  }

  /**
   * One turn of the background thread's loop. The poll timer is checked only here, so an expiry can be noticed late or
   * not at all.
   */
  runOnce(): void {
    const identity = this.owner.identity();
    if (!identity || !this.coordinator.known) return;
    const nowMs = this.ports.clock.nowMs();
    if (nowMs >= this.owner.pollDeadlineMs()) {
      this.owner.pollExpired();
      return;
    }
    if (this.#quietPeriod && !this.#inFlight && !this.#urgent && this.#intervalMs > 0 && this.owner.isReconciled()) {
      this.#dueMs = this.#drift.afterQuietPeriod(this.#quietPeriod, nowMs, this.#dueMs, this.#intervalMs);
      this.#quietPeriod = null;
    }
    if (!this.#inFlight && (this.#urgent || nowMs >= this.#dueMs)) this.#send(identity, nowMs);
    this.#wake.set(Math.min(this.#dueMs > nowMs ? this.#dueMs : Infinity, nowMs + MAX_SLEEP_MS));
  }

  /** Sends the heartbeat that leaves the group. Its reply is ignored, as is the reply to any heartbeat in flight. */
  leave(memberId: string, done: () => void): void {
    const isStatic = this.spec.settings["group.instance.id"] !== null;
    const body = this.#body({ memberId, generation: isStatic ? MemberEpoch.STATIC_LEAVE : MemberEpoch.LEAVE }, []);
    this.#inFlight = this.#reported = null;
    this.coordinator.broker.send("ConsumerGroupHeartbeat", body, done);
  }

  #body({ memberId, generation }: Identity, owned: TopicIdPartitions): RequestBody<"ConsumerGroupHeartbeat"> {
    const { settings, subscribe } = this.spec;
    const full = this.#reported === null || generation === MemberEpoch.JOIN;
    const names = subscribe.regex === null ? subscribe.topics : [];
    return {
      groupId: settings["group.id"],
      memberId,
      memberEpoch: generation,
      instanceId: settings["group.instance.id"],
      rackId: null,
      rebalanceTimeoutMs: full ? settings["max.poll.interval.ms"] : -1,
      subscribedTopicNames: full ? names : null,
      subscribedTopicRegex: full ? subscribe.regex : null,
      serverAssignor: full ? settings["group.remote.assignor"] : null,
      topicPartitions: full || owned !== this.#reported ? owned : null,
    };
  }

  #send(identity: Identity, nowMs: number): void {
    const { clock, report } = this.ports;
    const { settings } = this.spec;
    const { broker } = this.coordinator;
    const owned = this.owner.reconciled();
    const body = this.#body(identity, owned);
    this.#inFlight = body;
    this.#reported = owned;
    this.#urgent = false;
    this.#dueMs = this.#drift.nextDueMs(nowMs, this.#intervalMs);
    const sentMs = clock.nowMs();
    broker.send("ConsumerGroupHeartbeat", body, (reply) => {
      report({ type: "heartbeat-ended", answered: reply !== null });
      if (this.#inFlight !== body) return;
      this.#inFlight = null;
      if (reply?.errorCode !== Code.NONE) {
        const [firstMs, maxMs] = [settings["retry.backoff.ms"], settings["retry.backoff.max.ms"]];
        this.#reported = null;
        this.#dueMs = clock.nowMs() + backoffMs(firstMs, maxMs, this.#failures++, broker.random);
      } else {
        this.#failures = 0;
        if (reply.heartbeatIntervalMs !== this.#intervalMs) this.#dueMs = clock.nowMs() + reply.heartbeatIntervalMs;
        this.#intervalMs = reply.heartbeatIntervalMs;
      }
      if (reply) this.owner.answered(reply);
      this.runOnce();
    });
    report({ type: "heartbeat-sent", sentMs });
  }
}
