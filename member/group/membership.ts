import { commitsInBackground } from "../../model/clients.ts";
import type { MemberSpec } from "../../model/control.ts";
import type { CommitFailure } from "../../model/events.ts";
import { countRecords } from "../../model/ranges.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { RequestBody, TopicOffsets } from "../../protocol/messages.ts";
import { partitionName, partitionNames, subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import type { ThreadPorts } from "../broker-client.ts";
import {
  type Callback,
  CLOSE_TIMEOUT_MS,
  type CommitMode,
  type Positions,
  type ToApplication,
  type ToMembership,
} from "../thread-messages.ts";
import { BackgroundCommits } from "./background-commits.ts";
import { CommitSession } from "./commit-session.ts";
import { type CommitOutcome, type CommitRules, Committer, type Identity } from "./committer.ts";
import { CoordinatorClient } from "./coordinator-client.ts";

export interface MembershipPorts extends ThreadPorts {
  post(message: ToApplication): void;
}

/** Protocol work that needs the application thread. It yields each callback, and never waits for the network. */
export type Attendance = Generator<Callback, void, void>;

/** A member's background thread, as far as the two group protocols agree: the poll timer, offsets, and closing. */
export abstract class Membership implements CommitRules {
  protected readonly coordinator: CoordinatorClient;
  protected readonly committer: Committer;
  /** What the application has been given and has not yet given back. */
  protected owned: TopicPartitions = [];
  protected closing = false;
  readonly #backgroundCommits: BackgroundCommits | null = null;
  readonly #commitSession = new CommitSession();
  #lastPollMs = 0;
  #appIsIdle = true;
  #started = false;
  #summoned = false;
  #attendance: Attendance | null = null;

  constructor(
    protected readonly spec: MemberSpec,
    protected readonly ports: MembershipPorts,
  ) {
    this.coordinator = new CoordinatorClient(spec, ports, () => this.coordinatorFound());
    this.committer = new Committer(spec, ports, this.coordinator, this);
    if (!commitsInBackground(spec)) return;
    this.#backgroundCommits = new BackgroundCommits(spec, ports.clock, this.committer, () => this.skipsAutoCommit());
  }

  abstract commitIdentity(): Identity | CommitFailure;
  abstract commitRefused(errorCode: ErrorCode, sent: Identity): Exclude<CommitOutcome, null>;
  protected abstract coordinatorFound(): void;
  /** `pollDeadlineMs` has moved. */
  protected abstract pollTimerChanged(): void;
  /** Whether a due auto-commit is passed over, because a rebalance will commit anyway. */
  protected abstract skipsAutoCommit(): boolean;
  /** One pass inside poll. */
  protected abstract attend(positions: TopicOffsets[]): Attendance;
  /** The callbacks of `close()`. */
  protected abstract giveUpAll(): Attendance;
  protected abstract leave(done: () => void): void;

  message(message: ToMembership): void {
    switch (message.kind) {
      case "polled":
        this.#polled(message.idle);
        break;
      case "run":
        this.#backgroundCommits?.begin(message.run);
        this.#lastPollMs = message.run.startMs + (countRecords(message.run.ranges) - 1) * message.run.recordMs;
        this.pollTimerChanged();
        break;
      case "attend":
        this.#summoned = false;
        this.#polled(false);
        this.#attendance = this.attend(message.positions);
        this.#proceed();
        break;
      case "callback-done":
        this.#proceed();
        break;
      case "commit":
        this.#commit(message.offsets, message.mode, message.timeoutMs);
        break;
      case "fetch-offsets":
        this.#fetchOffsets(message.partitions);
        break;
      case "close":
        this.closing = true;
        this.#attendance = this.giveUpAll();
        this.#proceed();
    }
  }

  protected get pollDeadlineMs(): number {
    return this.#appIsIdle ? Infinity : this.#lastPollMs + this.spec.settings["max.poll.interval.ms"];
  }

  /** Positions date from the start of a pass, and its callbacks may have given some of their partitions up. */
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

  /** Asks for a pass at the application's next poll. */
  protected summon(): void {
    if (this.#summoned || this.closing) return;
    this.#summoned = true;
    this.ports.post({ kind: "summon" });
  }

  protected *giveUp(name: "revoked" | "lost", partitions: TopicPartitions): Attendance {
    if (partitions.length === 0) return;
    yield { kind: "callback", name, partitions };
    this.owned = subtract(this.owned, partitions);
  }

  protected fail(error: string): void {
    this.ports.post({ kind: "fatal", error });
  }

  protected offsetFetchIdentity(): Pick<RequestBody<"OffsetFetch">, "memberId" | "memberEpoch"> {
    return {};
  }

  #polled(idle: boolean): void {
    this.#lastPollMs = this.ports.clock.nowMs();
    this.#appIsIdle = idle;
    if (!this.#started) this.coordinator.discover();
    this.#started = true;
    this.pollTimerChanged();
  }

  #proceed(): void {
    const { clock, post } = this.ports;
    const step = this.#attendance?.next();
    if (step?.done === false) {
      if (step.value.name !== "assigned") this.#backgroundCommits?.forget(step.value.partitions);
      post(step.value);
    } else if (this.closing) {
      clock.at(clock.nowMs() + CLOSE_TIMEOUT_MS, () => post({ kind: "dismiss" }));
      this.leave(() => post({ kind: "dismiss" }));
    } else {
      post({ kind: "dismiss" });
    }
  }

  #commit(given: TopicOffsets[] | Positions, mode: CommitMode, timeoutMs: number): void {
    const { post } = this.ports;
    const offsets = Array.isArray(given) ? given : this.#commitSession.update(given);
    if (this.#backgroundCommits?.hasNews() === false) {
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
        // The Java client retries a stale epoch, but throws this out of poll().
        else if (reply?.errorCode === Code.UNKNOWN_MEMBER_ID) this.fail("UNKNOWN_MEMBER_ID");
        else clock.at(clock.nowMs() + settings["retry.backoff.ms"], () => this.#fetchOffsets(set));
      });
    });
  }
}
