import type { Application } from "../../member/app/application.ts";
import type { BeginRecords, DirectFetch, Shortcuts } from "../../member/app/shortcuts.ts";
import type { Membership } from "../../member/group/membership.ts";
import type { ToMembership } from "../../member/thread-messages.ts";
import type { MemberReport, MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import type { VirtualClock } from "../../netsim/virtual-clock.ts";
import { Deadline } from "../../ports/deadline.ts";
import { LabFailure } from "../../util/failures.ts";
import type { DirectFetches } from "./direct-fetches.ts";
import { type MergedCommits, ROUND_TRIP_MS, replyTimeMs } from "./merged-commits.ts";
import type { ProcessEvents, VirtualProcess } from "./virtual-process.ts";

interface DeferredMembers {
  allows(member: DeferredMember): boolean;
  add(member: DeferredMember): void;
  delete(member: DeferredMember): void;
}

const EMPTY_COMMIT: ToMembership = { kind: "commit", offsets: [], mode: "async", timeoutMs: 0 };

/**
 * Defers the polls of a steady member. Its application sets no timers on the clock, and falls behind it. Before anything
 * reaches the member or looks at its work, the application catches up: it runs its own code, with the clock turned back
 * to the time of each step. Nothing happened to the member in that time, so each step has its usual result.
 */
export class DeferredMember implements Shortcuts, ProcessEvents {
  isDeferred = false;
  /** Whether commits are collected while the member is deferred. */
  mergesCommits = false;
  /** How many times another member of its application holds one of its partitions. */
  overlaps = 0;
  fetches: DirectFetches | null = null;
  commits: MergedCommits | null = null;
  #threads!: { application: Application; membership: Membership };
  /** When the application thread wants to go on. While the member is deferred, `#wakeTimer` is not set. */
  #wakeMs = Infinity;
  #wakeTimer!: Deadline;
  #wake!: () => void;
  /** Reaches the member when it has to be back on time. */
  readonly #limit: Deadline;
  readonly #commitsItself: boolean;
  /** The last polls with and without records that the background thread has not been told of. */
  #busyPollMs = -Infinity;
  #idlePollMs = -Infinity;
  #wasIdleLast = false;

  constructor(
    readonly spec: MemberSpec,
    private readonly process: VirtualProcess,
    private readonly clock: VirtualClock,
    private readonly deferrals: DeferredMembers,
    private readonly report: (report: MemberReport) => void,
  ) {
    this.#commitsItself = spec.app.commit !== "auto";
    this.#limit = new Deadline(process, () => {});
  }

  attach(application: Application, membership: Membership): void {
    this.#threads = { application, membership };
    this.process.events = this;
  }

  timer(fire: () => void): { set(dueMs: number): void } {
    this.#wake = () => {
      this.#wakeMs = Infinity;
      fire();
    };
    this.#wakeTimer = new Deadline(this.process, this.#wake);
    return {
      set: (dueMs) => {
        this.#wakeMs = dueMs;
        if (!this.isDeferred) this.#wakeTimer.set(dueMs);
      },
    };
  }

  hasPassed(timeMs: number): boolean {
    return this.isDeferred && timeMs < this.clock.presentMs;
  }

  fetch(fetch: DirectFetch): boolean {
    if (this.isDeferred) (this.fetches as DirectFetches).begin(fetch);
    return this.isDeferred;
  }

  waitForFetch(): boolean {
    const hasCome = this.hasPassed(this.fetches?.replyAtMs ?? Infinity);
    if (hasCome) this.#deliverFetch();
    return hasCome;
  }

  waitUntil(timeMs: number): void {
    if (!this.hasPassed(timeMs)) return;
    if ((this.fetches as DirectFetches).replyAtMs < timeMs) this.#deliverFetch();
    this.clock.turnTo(timeMs);
  }

  commit(ranges: OffsetRange[], waitsForReply: boolean): boolean {
    const sentMs = this.clock.nowMs();
    if (!this.mergesCommits || replyTimeMs(sentMs) >= this.clock.presentMs) return false;
    const commits = this.commits as MergedCommits;
    for (const range of ranges) commits.setOffset(range, range.to);
    commits.collect(1, sentMs);
    if (waitsForReply) this.#waitForCommit(replyTimeMs(sentMs));
    return true;
  }

  commitEach(range: OffsetRange, limit: number, recordMs: number, begin: BeginRecords): number {
    if (!this.mergesCommits) return 0;
    const { presentMs } = this.clock;
    let count = 0;
    let sentMs = 0;
    // Adding the times one by one gives the same floating-point numbers as playing each record does.
    for (let nextMs = this.clock.nowMs() + recordMs; count < limit && replyTimeMs(nextMs) < presentMs; count++) {
      sentMs = nextMs;
      nextMs = replyTimeMs(sentMs) + recordMs;
    }
    if (count === 0) return 0;
    begin(count, ROUND_TRIP_MS);
    const commits = this.commits as MergedCommits;
    commits.setOffset(range, range.from + count);
    commits.collect(count, sentMs);
    this.#waitForCommit(replyTimeMs(sentMs));
    return count;
  }

  /** Passes a message to the background thread. Of many polls in the past, only the last of each kind matter to it. */
  post(message: ToMembership): void {
    const nowMs = this.clock.nowMs();
    if (nowMs < this.clock.presentMs && message.kind === "polled") {
      if (message.idle) this.#idlePollMs = nowMs;
      else this.#busyPollMs = nowMs;
      this.#wasIdleLast = message.idle;
      return;
    }
    this.#postPolls();
    if (message.kind === "commit") this.#flushCommits();
    this.#threads.membership.message(message);
  }

  /** Plays everything that the application would have done before the present. */
  catchUp(): void {
    const { clock } = this;
    const { presentMs } = clock;
    const fetches = this.fetches as DirectFetches;
    fetches.serve();
    while (this.#wakeMs < presentMs || fetches.replyAtMs < presentMs) {
      if (fetches.replyAtMs < this.#wakeMs) this.#deliverFetch();
      else {
        clock.turnTo(this.#wakeMs);
        this.#wake();
      }
    }
    clock.turnTo(presentMs);
    this.#flushCommits();
  }

  beforeEvent(): void {
    if (!this.isDeferred) return;
    this.catchUp();
    this.#postPolls();
    // A step that is due at this very time gets its timer now, so that it comes before whatever the event sets off.
    if (Math.min(this.#wakeMs, (this.fetches as DirectFetches).replyAtMs) === this.clock.presentMs)
      this.stopDeferring();
  }

  afterEvent(): void {
    const untilMs = this.#mayDeferUntilMs();
    if (untilMs <= this.clock.presentMs) {
      this.stopDeferring();
      return;
    }
    this.#limit.set(untilMs);
    if (this.isDeferred) return;
    this.isDeferred = true;
    this.mergesCommits = this.#commitsItself;
    this.#wakeTimer.cancel();
    this.deferrals.add(this);
  }

  /** Catches up, and from then on plays each step on time. */
  stopDeferring(): void {
    if (!this.isDeferred) return;
    if (this.clock.nowMs() < this.clock.presentMs)
      throw new LabFailure(`The simulation deferred ${this.spec.name}, although it was not steady.`);
    this.catchUp();
    this.#postPolls();
    this.isDeferred = this.mergesCommits = false;
    this.deferrals.delete(this);
    this.#wakeTimer.set(this.#wakeMs);
    this.fetches?.handOver();
  }

  /** Until then, the application needs nothing but fetches, and commits that are certain to be accepted. */
  #mayDeferUntilMs(): number {
    const { application, membership } = this.#threads;
    const isSteady =
      this.process.running &&
      this.overlaps === 0 &&
      this.#wakeMs > this.clock.presentMs &&
      application.isSteady &&
      this.fetches?.isSteady &&
      this.deferrals.allows(this) &&
      (!this.#commitsItself || this.commits?.accepts(membership.commitIdentity()));
    if (!isSteady) return -Infinity;
    const pollMs = membership.awaitsPoll ? application.earliestPollMs(ROUND_TRIP_MS) : Infinity;
    return Math.min(membership.steadyUntilMs, application.autoCommitAtMs, pollMs);
  }

  #deliverFetch(): void {
    const fetches = this.fetches as DirectFetches;
    this.clock.turnTo(fetches.replyAtMs);
    fetches.deliver();
  }

  #waitForCommit(replyMs: number): void {
    // The application hears of a commit's reply through the background thread, and so after a fetch's of the same time.
    if ((this.fetches as DirectFetches).replyAtMs <= replyMs) this.#deliverFetch();
    this.clock.turnTo(replyMs);
  }

  #postPolls(): void {
    if (this.#busyPollMs < 0 && this.#idlePollMs < 0) return;
    this.#postPoll(!this.#wasIdleLast);
    this.#postPoll(this.#wasIdleLast);
    this.#busyPollMs = this.#idlePollMs = -Infinity;
  }

  #postPoll(idle: boolean): void {
    const atMs = idle ? this.#idlePollMs : this.#busyPollMs;
    if (atMs >= 0) this.clock.asOf(atMs, () => this.#threads.membership.message({ kind: "polled", idle }));
  }

  #flushCommits(): void {
    const commits = this.commits as MergedCommits;
    const count = this.mergesCommits ? commits.flush() : 0;
    if (count === 0) return;
    this.report({ type: "commit-answered", rttMs: ROUND_TRIP_MS, count });
    // Under KIP-848 a commit also wakes the background thread, which moves its next wake-up. An empty one does only that.
    if (this.spec.settings["group.protocol"] === "consumer")
      this.clock.asOf(commits.lastSentMs, () => this.#threads.membership.message(EMPTY_COMMIT));
  }
}
