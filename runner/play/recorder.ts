import { LARGE_LATENESS_MS, MAX_SILENCE_MS } from "../../ipc/lateness.ts";
import { commitsInBackground } from "../../model/clients.ts";
import type { LatenessReport, MemberReport, MemberSpec } from "../../model/control.ts";
import type { EventBody } from "../../model/events.ts";
import type { Clock } from "../../ports/ports.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { Emit } from "./cluster.ts";
import type { DelayRecorder, Pause } from "./delay-recorder.ts";
import { HistogramBuilder } from "./histogram.ts";
import { type Tracker, WorkTracker } from "./work-tracker.ts";
import { WorkerPoolTracker } from "./worker-pool-tracker.ts";

const MIN_SLOW_BATCH_MS = 1_000;

interface GroupTotals {
  processed: number;
  heartbeatRtt: HistogramBuilder;
  heartbeatsUnanswered: number;
  commitRtt: HistogramBuilder;
}

type WorkReport = Extract<MemberReport, { type: "work" | "work-cut" }>;

function applyWorkReport(work: Tracker, report: WorkReport): void {
  if (report.type === "work") work.begin(report);
  else work.completeWork(report.done);
}

function countLateWork(work: Tracker, totals: GroupTotals, report: WorkReport, atMs: number): void {
  applyWorkReport(work, report);
  totals.processed += work.countAt(atMs);
  work.end(atMs);
}

type MembersSampled = Extract<EventBody, { type: "members-sampled" }>;

/** A sample that is not logged yet, because members that are behind the clock still have to add their work to it. */
interface OpenSample {
  atMs: number;
  byGroup: Map<string, MembersSampled>;
}

interface TrackedMember {
  group: string;
  /** The index of the first open sample that does not have its work yet. */
  nextSample: number;
  work: Tracker;
  counted: number;
  isClosed: boolean;
  pauses: Pause[];
  /** Set while the run ends. These reports are held back, because they may turn out to be later than the end. */
  held: { report: WorkReport; atMs: number }[] | null;
  totals: GroupTotals;
  /** When each unanswered heartbeat was sent. */
  heartbeats: number[];
  /** When the process or the run ends, a heartbeat that has waited longer than this counts as unanswered. */
  unansweredAfterMs: number;
}

/**
 * Merges the processes' frequent reports into offset ranges, counts and histograms. Other reports go to the log
 * unchanged.
 */
export class Recorder {
  readonly #members = new Map<string, TrackedMember>();
  readonly #groups = new Map<string, GroupTotals>();
  readonly #lateness = new HistogramBuilder();
  /** The time by which each live process must next report its timers' lateness. */
  readonly #reportsDueMs = new Map<string, number>();
  /** Each process's injected pauses, which are not the lab's error. */
  readonly #pauses = new Map<string, Pause[]>();
  #openSamples: OpenSample[] = [];
  /** The time of the sample for which work is being counted. */
  #countingAtMs: number | undefined;
  #endMs = Infinity;
  /** Receives the members' `polled` reports, which are not logged. */
  onPoll: (member: string, isIdle: boolean, atMs: number) => void = () => {};

  constructor(
    private readonly clock: Clock,
    private readonly sampleEveryMs: number,
    private readonly delays: DelayRecorder,
    private readonly emit: Emit,
  ) {}

  /** Returns the listener for this member's reports. */
  track(spec: MemberSpec): (report: MemberReport, atMs: number) => void {
    const { name: member, settings } = spec;
    const group = settings["group.id"];
    const totals = this.#groups.get(group) ?? {
      processed: 0,
      heartbeatRtt: new HistogramBuilder(),
      heartbeatsUnanswered: 0,
      commitRtt: new HistogramBuilder(),
    };
    this.#groups.set(group, totals);
    const slowBatchMs = Math.max(MIN_SLOW_BATCH_MS, this.sampleEveryMs);
    const pauses = this.#pausesOf(member);
    const delays = this.delays.track(group, pauses);
    const emit: Emit = (event, atMs = this.#countingAtMs) => this.emit(event, atMs);
    const newWorkTracker = (): WorkTracker =>
      new WorkTracker({ member, group }, slowBatchMs, commitsInBackground(spec), delays, emit);
    const work: Tracker =
      spec.app.workers && spec.client !== "app"
        ? new WorkerPoolTracker({ member, group }, delays, emit)
        : newWorkTracker();
    const intervalMs = settings["heartbeat.interval.ms"];
    const state: TrackedMember = {
      group,
      nextSample: this.#openSamples.length,
      work,
      counted: 0,
      isClosed: false,
      pauses,
      totals,
      held: null,
      heartbeats: [],
      unansweredAfterMs: intervalMs,
    };
    this.#members.set(member, state);
    return (report, atMs) => {
      if (state.nextSample < this.#openSamples.length) this.#addToSamples(state, atMs);
      switch (report.type) {
        case "work":
        case "work-cut":
          // What a user's program produced can reach the coordinator after the program has exited.
          if (state.isClosed) return countLateWork(newWorkTracker(), totals, report, atMs);
          return state.held ? void state.held.push({ report, atMs }) : applyWorkReport(work, report);
        case "polled":
          return this.onPoll(member, report.isIdle, atMs);
        case "commit-answered":
          return totals.commitRtt.add(report.rttMs, report.count);
        case "heartbeat-sent":
          return void state.heartbeats.push(report.sentMs);
        case "heartbeat-ended": {
          const waitedMs = atMs - (state.heartbeats.shift() ?? atMs);
          totals.heartbeatRtt.add(waitedMs);
          if (report.answered) state.unansweredAfterMs = intervalMs + waitedMs;
          else totals.heartbeatsUnanswered++;
          return;
        }
        case "records-queued":
          return work.queued?.(report.ranges);
        case "dependency-called":
          return;
        case "lateness":
          return this.periodicLateness(member, report, atMs);
        default:
          if (report.type === "assigned") work.assigned(report.partitions);
          if (report.type === "poll-expired") work.logSlowBatch(atMs, report.lastPollMs);
          // Log a batch that has just ended before the join that it delayed.
          if (report.type === "joining") work.countAt(atMs);
          this.emit({ ...report, member, group }, atMs);
      }
    };
  }

  /** Called for a user's program, which does not report its assignments. */
  assigned(member: string, partitions: TopicPartitions): void {
    this.#members.get(member)?.work.assigned(partitions);
  }

  paused(process: string): void {
    this.#pausesOf(process).push({ startMs: this.clock.nowMs(), endMs: Infinity });
  }

  resumed(process: string): void {
    const state = this.#members.get(process);
    if (state) this.#addToSamples(state, Infinity);
    const pause = this.#pauses.get(process)?.at(-1);
    if (pause?.endMs === Infinity) pause.endMs = this.clock.nowMs();
  }

  /** Records a report from a process that sends them regularly, so that a missing report counts as lateness too. */
  periodicLateness(process: string, report: LatenessReport, atMs: number): void {
    this.#reportsDueMs.set(process, atMs + MAX_SILENCE_MS);
    this.lateness(process, report);
  }

  /** `heldUpBy` is the process whose injected pauses explain this one's lateness. */
  lateness(process: string, { smallMs, large }: Omit<LatenessReport, "type">, heldUpBy = process): void {
    for (const lateMs of smallMs) this.#lateness.add(lateMs);
    for (const { dueMs, lateMs: rawMs } of large) {
      const lateMs = (this.#pauses.get(heldUpBy) ?? []).reduce(
        (left, { startMs, endMs }) => left - Math.max(0, Math.min(endMs, dueMs + rawMs) - Math.max(startMs, dueMs)),
        rawMs,
      );
      this.#lateness.add(Math.max(0, lateMs));
      if (lateMs > LARGE_LATENESS_MS) this.emit({ type: "timer-late", process, dueMs, lateMs });
    }
  }

  /** Logs what remains of a process's reports, when the process or the run has ended. */
  close(process: string): void {
    const state = this.#members.get(process);
    const nowMs = this.clock.nowMs();
    if (state) {
      this.#addToSamples(state, Infinity);
      state.isClosed = true;
      for (const { report, atMs } of state.held ?? []) if (atMs <= this.#endMs) applyWorkReport(state.work, report);
      state.work.end(this.#lastRanMs(state, nowMs));
      state.totals.processed += this.#countNew(state, nowMs);
      for (const sentMs of state.heartbeats.filter((sentMs) => nowMs - sentMs > state.unansweredAfterMs)) {
        state.totals.heartbeatRtt.add(nowMs - sentMs);
        state.totals.heartbeatsUnanswered++;
      }
    }
    // A process that was frozen from outside the lab and never resumed cannot report its own lateness.
    const dueMs = Math.max(
      this.#reportsDueMs.get(process) ?? Infinity,
      (this.#pauses.get(process)?.at(-1)?.endMs ?? 0) + MAX_SILENCE_MS,
    );
    if (nowMs > dueMs) this.lateness(process, { smallMs: [], large: [{ dueMs, lateMs: nowMs - dueMs }] });
    this.#reportsDueMs.delete(process);
    this.#members.delete(process);
    this.resumed(process);
  }

  /**
   * `isComplete` says whether all members have reported their work up to now. If not, the sample is logged together
   * with the next complete one.
   */
  sample(isComplete = true): void {
    const byGroup = new Map<string, MembersSampled>();
    for (const [group, totals] of this.#groups) {
      const { processed, heartbeatRtt, heartbeatsUnanswered, commitRtt } = totals;
      byGroup.set(group, {
        type: "members-sampled",
        group,
        processed,
        heartbeatRtt: heartbeatRtt.take(),
        heartbeatsUnanswered,
        commitRtt: commitRtt.take(),
      });
      totals.processed = totals.heartbeatsUnanswered = 0;
    }
    this.#openSamples.push({ atMs: Math.min(this.clock.nowMs(), this.#endMs), byGroup });
    if (isComplete) this.#logSamples();
    const lateness = this.#lateness.take();
    if (lateness.length > 0) this.emit({ type: "lateness-sampled", lateness });
  }

  /** Holds back work reports. The run is about to end, and the exact time is not known yet. */
  holdWork(): void {
    for (const state of this.#members.values()) state.held = [];
  }

  /** Work counts up to `endMs`, so that it matches the offsets of that instant. */
  finish(endMs: number): void {
    this.#endMs = endMs;
    for (const process of new Set([...this.#members.keys(), ...this.#reportsDueMs.keys()])) this.close(process);
    this.sample();
    this.emit(this.delays.counted());
  }

  #pausesOf(process: string): Pause[] {
    const pauses = this.#pauses.get(process) ?? [];
    this.#pauses.set(process, pauses);
    return pauses;
  }

  #logSamples(): void {
    for (const state of this.#members.values()) {
      this.#addToSamples(state, Infinity);
      state.nextSample = 0;
    }
    const samples = this.#openSamples;
    this.#openSamples = [];
    for (const { atMs, byGroup } of samples) for (const event of byGroup.values()) this.emit(event, atMs);
  }

  /** Adds the member's work to the open samples up to that time, before which it has nothing more to report. */
  #addToSamples(state: TrackedMember, untilMs: number): void {
    for (; state.nextSample < this.#openSamples.length; state.nextSample++) {
      const { atMs, byGroup } = this.#openSamples[state.nextSample] as OpenSample;
      if (atMs > untilMs) break;
      this.#countingAtMs = atMs;
      (byGroup.get(state.group) as MembersSampled).processed += this.#countNew(state, atMs);
    }
    this.#countingAtMs = undefined;
  }

  #lastRanMs({ pauses }: TrackedMember, timeMs: number): number {
    const pause = pauses.at(-1);
    return Math.min(timeMs, pause?.endMs === Infinity ? pause.startMs : this.#endMs);
  }

  /** How many records the member had processed by that time, and which no sample has yet. */
  #countNew(state: TrackedMember, timeMs: number): number {
    const before = state.counted;
    state.counted = state.work.countAt(this.#lastRanMs(state, timeMs));
    return state.counted - before;
  }
}
