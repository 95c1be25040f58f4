import { type DelayCounter, SlicedDelays } from "../../analysis/observations/delay-counter.ts";
import { Producers } from "../../analysis/observations/producers.ts";
import type { EventBody } from "../../model/events.ts";
import { cover, type Span, uncovered } from "../../model/ranges.ts";
import { finishedAtMs, type RecordRun, ROUNDING_MS } from "../../model/record-run.ts";
import type { Scenario } from "../../model/scenario.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";

/** A time in which a process was frozen. `endMs` is Infinity while it lasts. */
export interface Pause {
  startMs: number;
  endMs: number;
}

/** Follows one member's work. */
export interface MemberDelays {
  begin(run: RecordRun): void;
  /** The first `done` records of the last run were processed. */
  complete(done: number): void;
}

/** One application's progress in one partition. */
interface Progress {
  topic: string;
  partition: number;
  /** The records whose delay has been counted. */
  counted: Span[];
  /** Where the last of those spans ends. The span itself is updated only when it is needed, which saves two reads a poll. */
  countedTo: number;
  /**
   * What members are working on, as a linked list. There are several passes when an evicted member carries on. An array
   * would allocate again after each poll had emptied it.
   */
  latest: Pass | null;
}

/** The part of a member's run that is in one partition. */
interface Pass extends Span {
  progress: Progress;
  run: RecordRun;
  /** How many records of the run come before it. */
  before: number;
  pauses: Pause[];
  /** The pass that began before this one in the same partition, and is not complete either. */
  earlier: Pass | null;
}

const FIRST_SLICE_MS = 1_000;
/** Slices are equally long until here, where groups usually settle, and then grow by a fifth each. */
const EVEN_SLICES_UNTIL_MS = 30_000;

/** Measuring starts no later than the warmup or the first step, so one slice is enough from there on. */
function sliceStartsOf({ timeline, durationMs, warmupMs }: Scenario): number[] {
  const earliest = (timesMs: number[]): number => timesMs.reduce((a, b) => Math.min(a, b), durationMs);
  const firstStepByMs = earliest(timeline.flatMap(({ atMs, withinMs, when }) => (when ? [] : [atMs + withinMs])));
  const startsMs = new Set([0, warmupMs ?? 0, timeline.length > 0 ? earliest(timeline.map(({ atMs }) => atMs)) : 0]);
  // A standing lab has no duration, and is measured from 0.
  const untilMs = Number.isFinite(durationMs) ? Math.max(warmupMs ?? 0, firstStepByMs) : 0;
  for (let ms = 0; ms < untilMs; ms = ms < EVEN_SLICES_UNTIL_MS ? ms + FIRST_SLICE_MS : Math.round(ms * 1.2))
    startsMs.add(ms);
  return [...startsMs].sort((a, b) => a - b);
}

/** The group ids that rollouts give to one application. An id in which some pool stays belongs to another. */
function sharedIdsOf({ pools, timeline }: Scenario): string[][] {
  const idsByPool = pools.map((pool) => {
    const rollouts = timeline.flatMap((step) => (step.do === "rollout" && step.pool === pool.name ? [step] : []));
    return [...new Set([pool, ...rollouts].map(({ config }) => config["group.id"]))];
  });
  const occupied = new Set(idsByPool.filter((ids) => ids.length === 1).flat());
  let shared: string[][] = [];
  for (const all of idsByPool) {
    const ids = all.filter((id) => !occupied.has(id) && !id.includes("$member"));
    if (ids.length < 2) continue;
    const related = shared.filter((others) => others.some((id) => ids.includes(id)));
    shared = [...shared.filter((others) => !related.includes(others)), [...new Set([...related.flat(), ...ids])]];
  }
  return shared;
}

/** When this pass finishes a record. A frozen process finishes nothing until it resumes. */
function finishMs({ run, before, from, pauses }: Pass, offset: number): number {
  let timeMs = finishedAtMs(run, before + offset - from + 1);
  for (const { startMs, endMs } of pauses) if (startMs + ROUNDING_MS < timeMs && timeMs < endMs) timeMs = endMs;
  return timeMs;
}

function unlink(pass: Pass): void {
  const { progress } = pass;
  if (progress.latest === pass) progress.latest = pass.earlier;
  for (let other = progress.latest; other; other = other.earlier)
    if (other.earlier === pass) other.earlier = pass.earlier;
}

/**
 * Counts each record's delay when it is first processed. The log cannot hold the time of every record, so this is done
 * during the run. The analysis adds the records that were still waiting at the end.
 */
export class DelayRecorder {
  readonly producers: Producers;
  readonly #sliceStartsMs: number[];
  readonly #sharedIds: string[][];
  /** By the application's first group id. */
  readonly #progress = new Map<string, PartitionTable<Progress>>();
  /** By group and topic. Null once a record was processed that the lab had not produced. */
  readonly #delays = new Map<string, Map<string, SlicedDelays | null>>();

  constructor(
    private readonly scenario: Scenario,
    seed: number,
  ) {
    this.producers = new Producers(scenario.topics, seed);
    this.#sliceStartsMs = sliceStartsOf(scenario);
    this.#sharedIds = sharedIdsOf(scenario);
  }

  /** `pauses` is the list to which the member's pauses are added as they happen. */
  track(group: string, pauses: Pause[]): MemberDelays {
    const application = this.#sharedIds.find((ids) => ids.includes(group))?.[0] ?? group;
    const table = this.#progress.get(application) ?? new PartitionTable<Progress>();
    this.#progress.set(application, table);
    const byTopic = this.#delays.get(group) ?? new Map<string, SlicedDelays | null>();
    this.#delays.set(group, byTopic);
    let passes: Pass[] = [];
    return {
      begin(run) {
        let before = 0;
        passes = [];
        for (const { topic, partition, from, to } of run.ranges) {
          const progress =
            table.get(topic, partition) ??
            table.set(topic, partition, { topic, partition, counted: [], countedTo: -1, latest: null });
          progress.latest = { progress, run, before, from, to, pauses, earlier: progress.latest };
          passes.push(progress.latest);
          before += to - from;
        }
      },
      complete: (done) => {
        for (const pass of passes) {
          unlink(pass);
          if (done > pass.before) this.#countNew(pass, Math.min(pass.to, pass.from + done - pass.before), byTopic);
        }
      },
    };
  }

  counted(): EventBody {
    const topics = [...this.#delays].flatMap(([group, byTopic]) =>
      Array.from(byTopic, ([topic, delays]) => ({ group, topic, slices: delays?.samples() ?? null })),
    );
    return { type: "delays-counted", sliceStartsMs: this.#sliceStartsMs, sharedIds: this.#sharedIds, topics };
  }

  /** Counts the records of the pass before `to`, unless they have been counted already. */
  #countNew(pass: Pass, to: number, byTopic: Map<string, SlicedDelays | null>): void {
    const { from } = pass;
    const { progress } = pass;
    if (progress.countedTo === from) {
      progress.countedTo = to;
      this.#count(pass, from, to, byTopic);
      return;
    }
    const { counted } = progress;
    const last = counted.at(-1);
    if (last) last.to = progress.countedTo;
    for (const gap of uncovered(counted, { from, to })) this.#count(pass, gap.from, gap.to, byTopic);
    cover(counted, { from, to });
    progress.countedTo = (counted.at(-1) as Span).to;
  }

  #count(pass: Pass, from: number, to: number, byTopic: Map<string, SlicedDelays | null>): void {
    const { topic, partition } = pass.progress;
    let delays = byTopic.get(topic);
    if (delays === null) return;
    if (!delays) {
      delays = new SlicedDelays(this.#sliceStartsMs, this.scenario.deadlineMs);
      byTopic.set(topic, delays);
    }
    const producer = this.producers.of(topic);
    for (let offset = from; offset < to; ) {
      const batch = producer?.batchOf(partition, offset);
      if (!batch) {
        byTopic.set(topic, null);
        return;
      }
      const next = Math.min(to, batch.to);
      countBatch(pass, offset, next, batch.arrivalMs, delays.at(batch.arrivalMs));
      offset = next;
    }
  }
}

/** Counts records that reached the log together. Live clocks differ a little, so a delay could come out below 0. */
function countBatch(pass: Pass, from: number, to: number, arrivalMs: number, counter: DelayCounter): void {
  const { run, pauses, progress } = pass;
  const wasFrozen = pauses.length > 0 && (pauses[pauses.length - 1] as Pause).endMs > run.startMs;
  if (!run.finishedAfterMs && !wasFrozen && !progress.latest) {
    counter.add(Math.max(0, finishMs(pass, from) - arrivalMs), to - from, run.recordMs);
    return;
  }
  for (let offset = from; offset < to; offset++) {
    let firstMs = finishMs(pass, offset);
    // Another member may have finished the record earlier, in a batch that it has not completed yet.
    for (let other = progress.latest; other; other = other.earlier)
      if (other.from <= offset && offset < other.to) firstMs = Math.min(firstMs, finishMs(other, offset));
    counter.add(Math.max(0, firstMs - arrivalMs));
  }
}
