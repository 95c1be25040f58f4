import { commitsInBackground } from "../../model/clients.ts";
import type { MemberSpec, QuietPeriod } from "../../model/control.ts";
import type { CommitFailure } from "../../model/events.ts";
import { countRecords } from "../../model/ranges.ts";
import { finishedAtMs } from "../../model/record-run.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { RequestBody, TopicOffsets } from "../../protocol/messages.ts";
import { partitionName, partitionNames, subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import type { ThreadPorts } from "../broker-client.ts";
import {
  type Callback,
  CLOSE_TIMEOUT_MS,
  type CommitMode,
  type ToApplication,
  type ToMembership,
} from "../thread-messages.ts";
import { BackgroundCommits } from "./background-commits.ts";
import { type CommitOutcome, type CommitRules, Committer, type Identity } from "./committer.ts";
import { CoordinatorClient } from "./coordinator-client.ts";

export interface MembershipPorts extends ThreadPorts {
  post(message: ToApplication): void;
}

/**
 * Protocol work that runs inside `poll()` or `close()`. It yields each rebalance callback for the application thread to
 * run, and never waits for the network.
 */
export type CallbackSequence = Generator<Callback, void, void>;

/** The part of a member's background thread that both group protocols share: the poll timer, offsets and closing. */
export abstract class Membership implements CommitRules {
  protected readonly coordinator: CoordinatorClient;
  protected readonly committer: Committer;
  /** The partitions that were passed to the `assigned` callback, and not since to `revoked` or `lost`. */
  protected owned: TopicPartitions = [];
  protected closing = false;
  readonly #backgroundCommits: BackgroundCommits | null = null;
  #lastPollMs = 0;
  #appIsIdle = true;
  #started = false;
  #pollRequested = false;
  #callbacks: CallbackSequence | null = null;

  constructor(
    protected readonly spec: MemberSpec,
    protected readonly ports: MembershipPorts,
  ) {
    this.coordinator = new CoordinatorClient(spec, ports, {
      found: () => this.coordinatorFound(),
      moved: () => this.coordinatorMoved(),
    });
    this.committer = new Committer(spec, ports, this.coordinator, this);
    if (!commitsInBackground(spec)) return;
    this.#backgroundCommits = new BackgroundCommits(spec, ports.clock, this.committer, () => this.skipsAutoCommit());
  }

  abstract commitIdentity(): Identity | CommitFailure;
  abstract commitRefused(errorCode: ErrorCode, sent: Identity): Exclude<CommitOutcome, null>;
  protected abstract coordinatorFound(): void;
  /** Called at each poll, which changes `pollDeadlineMs`. */
  protected abstract pollTimerChanged(): void;
  protected abstract driftHeartbeats(period: QuietPeriod): void;
  /** Whether an auto-commit that is due is skipped, because the rebalance in progress commits anyway. */
  protected abstract skipsAutoCommit(): boolean;
  /** Runs inside the application's first poll after `requestPoll`. */
  protected abstract onPoll(positions: TopicOffsets[], reported: boolean): CallbackSequence;
  /** The callbacks of `close()`. */
  protected abstract giveUpAll(): CallbackSequence;
  protected abstract leave(done: () => void): void;

  message(message: ToMembership): void {
    switch (message.kind) {
      case "polled":
        this.polled(message.idle);
        break;
      case "run":
        this.#backgroundCommits?.begin(message.run);
        this.#lastPollMs = finishedAtMs(message.run, countRecords(message.run.ranges) - 1);
        this.pollTimerChanged();
        break;
      case "poll-started":
        this.#pollRequested = false;
        if (message.reported) this.polled(false);
        this.#callbacks = this.onPoll(message.positions, message.reported);
        this.#nextCallback();
        break;
      case "callback-done":
        this.#nextCallback();
        break;
      case "drift":
        this.driftHeartbeats(message.period);
        break;
      case "commit":
        this.#commit(message.offsets, message.mode, message.timeoutMs);
        break;
      case "fetch-offsets":
        this.#fetchOffsets(message.partitions);
        break;
      case "close":
        this.closing = true;
        this.#callbacks = this.giveUpAll();
        this.#nextCallback();
    }
  }

  /**
   * Until this time, the application's commits and polls make this thread do nothing else, unless a timer or a reply
   * comes first, or it `awaitsPoll`. A simulation defers the application that long.
   */
  get steadyUntilMs(): number {
    if (this.closing || this.#callbacks || !this.#started) return -Infinity;
    return Math.min(this.pollDeadlineMs, this.ports.clock.nowMs() + this.spec.settings["max.poll.interval.ms"]);
  }

  /** Whether this thread has something to do at the next poll. */
  get awaitsPoll(): boolean {
    return this.#pollRequested;
  }

  /** Whether the application is waiting inside poll. */
  protected get appIsIdle(): boolean {
    return this.#appIsIdle;
  }

  protected get pollDeadlineMs(): number {
    return this.#appIsIdle ? Infinity : this.#lastPollMs + this.spec.settings["max.poll.interval.ms"];
  }

  /** Drops the positions of partitions that a callback has given up since this poll began. */
  protected stillOwned(positions: TopicOffsets[]): TopicOffsets[] {
    const owned = new Set(partitionNames(this.owned));
    return positions
      .map(({ name, partitions }) => ({
        name,
        partitions: partitions.filter((each) => owned.has(partitionName(name, each.partitionIndex))),
      }))
      .filter(({ partitions }) => partitions.length > 0);
  }

  protected reportPollExpired(): void {
    this.ports.report({ type: "poll-expired", lastPollMs: this.#lastPollMs });
  }

  /** Asks the application to let `onPoll` run inside its next poll. */
  protected requestPoll(): void {
    if (this.#pollRequested || this.closing) return;
    this.#pollRequested = true;
    this.ports.post({ kind: "poll-requested" });
  }

  protected *giveUp(name: "revoked" | "lost", partitions: TopicPartitions): CallbackSequence {
    if (partitions.length === 0) return;
    yield { kind: "callback", name, partitions };
    this.owned = subtract(this.owned, partitions);
  }

  protected fail(error: string): void {
    this.ports.post({ kind: "fatal", error });
  }

  /** Called on NOT_COORDINATOR. Most clients only look the coordinator up again. */
  protected coordinatorMoved(): void {}

  protected offsetFetchIdentity(): Pick<RequestBody<"OffsetFetch">, "memberId" | "memberEpoch"> {
    return {};
  }

  protected polled(idle: boolean): void {
    this.#lastPollMs = this.ports.clock.nowMs();
    this.#appIsIdle = idle;
    if (!this.#started) this.coordinator.discover();
    this.#started = true;
    this.pollTimerChanged();
  }

  #nextCallback(): void {
    const { clock, post } = this.ports;
    const step = this.#callbacks?.next();
    if (step?.done === false) {
      if (step.value.name !== "assigned") this.#backgroundCommits?.forget(step.value.partitions);
      post(step.value);
    } else if (this.closing) {
      clock.at(clock.nowMs() + CLOSE_TIMEOUT_MS, () => post({ kind: "poll-done" }));
      this.leave(() => post({ kind: "poll-done" }));
    } else {
      this.#callbacks = null;
      post({ kind: "poll-done" });
    }
  }

  #commit(offsets: TopicOffsets[], mode: CommitMode, timeoutMs: number): void {
    const { post } = this.ports;
    if (this.#backgroundCommits?.hasUncommitted() === false) {
      post({ kind: "sync-commit-ended", failure: null });
    } else if (mode === "sync") {
      this.committer.sendSync(offsets, timeoutMs, (failure) => post({ kind: "sync-commit-ended", failure }));
    } else if (mode === "async") {
      this.committer.send(offsets, (outcome) => {
        if (outcome !== null && outcome !== "retriable") post({ kind: "async-commit-failed" });
      });
    } else if (!this.skipsAutoCommit()) {
      this.committer.send(offsets, (outcome) => {
        if (outcome === "retriable") post({ kind: "auto-commit-deferred" });
      });
    }
  }

  #fetchOffsets(set: TopicPartitions): void {
    const { clock, post } = this.ports;
    const { settings } = this.spec;
    const topics = set.map(({ topic, partitions }) => ({ name: topic, partitionIndexes: partitions }));
    this.coordinator.whenKnown(() => {
      const body = { groupId: settings["group.id"], topics, ...this.offsetFetchIdentity() };
      this.coordinator.broker.send("OffsetFetch", body, (reply) => {
        if (reply?.errorCode === Code.NONE) post({ kind: "offsets", topics: reply.topics });
        // The Java client retries after STALE_MEMBER_EPOCH, but throws UNKNOWN_MEMBER_ID out of poll().
        else if (reply?.errorCode === Code.UNKNOWN_MEMBER_ID) this.fail("UNKNOWN_MEMBER_ID");
        else clock.at(clock.nowMs() + Math.max(1, settings["retry.backoff.ms"]), () => this.#fetchOffsets(set));
      });
    });
  }
}
