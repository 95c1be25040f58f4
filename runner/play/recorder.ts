import { LARGE_LATENESS_MS, MAX_SILENCE_MS } from "../../ipc/lateness.ts";
import { commitsInBackground } from "../../model/clients.ts";
import type { LatenessReport, MemberReport, MemberSpec } from "../../model/control.ts";
import type { Clock } from "../../ports/ports.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { Emit } from "./cluster.ts";
import { HistogramBuilder } from "./histogram.ts";
import { Progress } from "./progress.ts";

const MIN_SLOW_BATCH_MS = 1_000;

interface GroupTotals {
  processed: number;
  heartbeatRtt: HistogramBuilder;
  heartbeatsUnanswered: number;
  commitRtt: HistogramBuilder;
}

type WorkReport = Extract<MemberReport, { type: "work" | "work-cut" }>;

function book(progress: Progress, report: WorkReport): void {
  if (report.type === "work") progress.begin(report);
  else progress.settle(report.done);
}

interface Track {
  progress: Progress;
  counted: number;
  /** While the run ends: reports that may turn out to be from after its last instant. */
  held: { report: WorkReport; atMs: number }[] | null;
  totals: GroupTotals;
  /** When each heartbeat that is still out was sent. */
  heartbeats: number[];
  /** A heartbeat younger than this at the very end was only in flight. */
  patienceMs: number;
}

/** Turns the processes' routine reports into merged progress, counts and histograms; all else goes to the log whole. */
export class Recorder {
  readonly #tracks = new Map<string, Track>();
  readonly #groups = new Map<string, GroupTotals>();
  readonly #lateness = new HistogramBuilder();
  /** By when each live process will next report its lateness. */
  readonly #reportsDueMs = new Map<string, number>();
  /** Each process's injected pauses, which are not the lab's error. */
  readonly #pauses = new Map<string, { startMs: number; endMs: number }[]>();
  #endMs = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly sampleEveryMs: number,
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
    const progress = new Progress({ member, group }, slowBatchMs, commitsInBackground(spec), this.emit);
    const intervalMs = settings["heartbeat.interval.ms"];
    const track: Track = { progress, counted: 0, totals, held: null, heartbeats: [], patienceMs: intervalMs };
    this.#tracks.set(member, track);
    return (report, atMs) => {
      switch (report.type) {
        case "work":
        case "work-cut":
          return track.held ? void track.held.push({ report, atMs }) : book(progress, report);
        case "commit-answered":
          return totals.commitRtt.add(report.rttMs);
        case "heartbeat-sent":
          return void track.heartbeats.push(report.sentMs);
        case "heartbeat-ended": {
          const waitedMs = atMs - (track.heartbeats.shift() ?? atMs);
          totals.heartbeatRtt.add(waitedMs);
          if (report.answered) track.patienceMs = intervalMs + waitedMs;
          else totals.heartbeatsUnanswered++;
          return;
        }
        case "lateness":
          return this.pulse(member, report, atMs);
        default:
          if (report.type === "assigned") progress.assigned(report.partitions);
          if (report.type === "poll-expired") progress.describeBatch(atMs, report.lastPollMs);
          // A batch that has just ended belongs before the join that it held up.
          if (report.type === "joining") progress.countAt(atMs);
          this.emit({ ...report, member, group }, atMs);
      }
    };
  }

  /** For a user's program, which does not say so itself. */
  assigned(member: string, partitions: TopicPartitions): void {
    this.#tracks.get(member)?.progress.assigned(partitions);
  }

  paused(process: string): void {
    this.#pauses.set(process, [...(this.#pauses.get(process) ?? []), { startMs: this.clock.nowMs(), endMs: Infinity }]);
  }

  resumed(process: string): void {
    const pause = this.#pauses.get(process)?.at(-1);
    if (pause?.endMs === Infinity) pause.endMs = this.clock.nowMs();
  }

  /** A report from a process that sends them all the time, so that its silence tells too. */
  pulse(process: string, report: LatenessReport, atMs: number): void {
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

  /** The process has ended, or the run has. */
  close(process: string): void {
    const track = this.#tracks.get(process);
    const nowMs = this.clock.nowMs();
    if (track) {
      for (const { report, atMs } of track.held ?? []) if (atMs <= this.#endMs) book(track.progress, report);
      track.progress.end(this.#lastRanMs(process));
      this.#count(process, track);
      for (const sentMs of track.heartbeats.filter((sentMs) => nowMs - sentMs > track.patienceMs)) {
        track.totals.heartbeatRtt.add(nowMs - sentMs);
        track.totals.heartbeatsUnanswered++;
      }
    }
    // A process that something outside the lab froze, and never woke, cannot say so itself.
    const dueMs = Math.max(
      this.#reportsDueMs.get(process) ?? Infinity,
      (this.#pauses.get(process)?.at(-1)?.endMs ?? 0) + MAX_SILENCE_MS,
    );
    if (nowMs > dueMs) this.lateness(process, { smallMs: [], large: [{ dueMs, lateMs: nowMs - dueMs }] });
    this.#reportsDueMs.delete(process);
    this.#tracks.delete(process);
    this.resumed(process);
  }

  sample(): void {
    for (const [member, track] of this.#tracks) this.#count(member, track);
    for (const [group, totals] of this.#groups) {
      const { processed, heartbeatRtt, heartbeatsUnanswered, commitRtt } = totals;
      this.emit({
        type: "members-sampled",
        group,
        processed,
        heartbeatRtt: heartbeatRtt.take(),
        heartbeatsUnanswered,
        commitRtt: commitRtt.take(),
      });
      totals.processed = totals.heartbeatsUnanswered = 0;
    }
    const lateness = this.#lateness.take();
    if (lateness.length > 0) this.emit({ type: "lateness-sampled", lateness });
  }

  /** The run is about to end, at an instant that is not known yet. */
  holdWork(): void {
    for (const track of this.#tracks.values()) track.held = [];
  }

  /** Work counts up to `endMs`, so that it matches the offsets of that instant. */
  finish(endMs: number): void {
    this.#endMs = endMs;
    for (const process of new Set([...this.#tracks.keys(), ...this.#reportsDueMs.keys()])) this.close(process);
    this.sample();
  }

  #lastRanMs(process: string): number {
    const pause = this.#pauses.get(process)?.at(-1);
    return pause?.endMs === Infinity ? pause.startMs : Math.min(this.clock.nowMs(), this.#endMs);
  }

  #count(member: string, track: Track): void {
    const count = track.progress.countAt(this.#lastRanMs(member));
    track.totals.processed += count - track.counted;
    track.counted = count;
  }
}
