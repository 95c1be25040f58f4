import { evenFromAgeMs, firstArrivals } from "../../analysis/observations/arrivals.ts";
import { type DelayCounter, SlicedDelays } from "../../analysis/observations/delay-counter.ts";
import { Producers } from "../../analysis/observations/producers.ts";
import type { EventBody, OffsetRange } from "../../model/events.ts";
import type { Producer } from "../../model/producer.ts";
import { cover, type Span, uncovered } from "../../model/ranges.ts";
import { finishedAtMs, type RecordRun, ROUNDING_MS } from "../../model/record-run.ts";
import type { Scenario } from "../../model/scenario.ts";
import { getOrAdd } from "../../util/collections.ts";
import { applicationOf, sharedIdsOf } from "./shared-group-ids.ts";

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

/** What one group has processed of one topic. */
interface TopicTally {
  topic: string;
  /** By partition. The groups of one application share it. */
  progress: (Progress | undefined)[];
  /** Undefined until a record is counted. Null once a record was processed that the lab had not produced. */
  delays: SlicedDelays | null | undefined;
}

/** The part of a member's run that is in one partition. A member uses the same objects again for its next run. */
interface Pass extends Span {
  readonly member: MemberPasses;
  tally: TopicTally;
  progress: Progress;
  /** How many records of the run come before it. */
  before: number;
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

/** When this pass finishes a record. A frozen process finishes nothing until it resumes. */
function finishMs({ member, before, from }: Pass, offset: number): number {
  let timeMs = finishedAtMs(member.run, before + offset - from + 1);
  for (const { startMs, endMs } of member.pauses) if (startMs + ROUNDING_MS < timeMs && timeMs < endMs) timeMs = endMs;
  return timeMs;
}

function unlink(pass: Pass): void {
  const { progress } = pass;
  if (progress.latest === pass) progress.latest = pass.earlier;
  for (let other = progress.latest; other; other = other.earlier)
    if (other.earlier === pass) other.earlier = pass.earlier;
}

/** False if the member was frozen during the run, or another member works on the same partition. */
function finishesAsPlanned({ member: { run, pauses }, progress }: Pass): boolean {
  const wasFrozen = pauses.length > 0 && (pauses[pauses.length - 1] as Pause).endMs > run.startMs;
  return !wasFrozen && !progress.latest;
}

/** Counts many batches of an old backlog as one series. Returns the offset after them, or `from` if it counted none. */
function countBacklog(pass: Pass, span: Span, producer: Producer, delays: SlicedDelays): number {
  const { run } = pass.member;
  if (run.finishedAfterMs || !finishesAsPlanned(pass)) return span.from;
  const arrivals = firstArrivals(producer, pass.progress.partition, span, run.startMs, delays.startsMs);
  if (!arrivals) return span.from;
  const firstMs = finishMs(pass, span.from) - arrivals.firstMs;
  const lastMs = finishMs(pass, arrivals.to - 1) - arrivals.lastMs;
  const [shortestMs, longestMs] = [Math.min(firstMs, lastMs), Math.max(firstMs, lastMs)];
  // Late records are counted exactly, so a series must not come near the deadline.
  const { deadlineMs = Infinity } = delays;
  const marginMs = 2 * producer.batchEveryMs;
  if (shortestMs - marginMs < deadlineMs && deadlineMs < longestMs + marginMs) return span.from;
  const count = arrivals.to - span.from;
  delays.at(arrivals.firstMs).add(shortestMs, count, (longestMs - shortestMs) / Math.max(1, count - 1));
  return arrivals.to;
}

/** Counts records that reached the log together. Live clocks differ a little, so a delay could come out below 0. */
function countBatch(pass: Pass, from: number, to: number, arrivalMs: number, counter: DelayCounter): void {
  const { run } = pass.member;
  if (!finishesAsPlanned(pass)) {
    for (let offset = from; offset < to; offset++) counter.add(Math.max(0, firstFinishMs(pass, offset) - arrivalMs));
    return;
  }
  const index = pass.before + from - pass.from;
  if (run.finishedAfterMs) counter.addEach(run.startMs - arrivalMs, run.finishedAfterMs, index, index + to - from);
  else counter.add(Math.max(0, finishedAtMs(run, index + 1) - arrivalMs), to - from, run.recordMs + (run.gapMs ?? 0));
}

/** Another member may have finished the record earlier, in a batch that it has not completed yet. */
function firstFinishMs(pass: Pass, offset: number): number {
  let firstMs = finishMs(pass, offset);
  for (let other = pass.progress.latest; other; other = other.earlier)
    if (other.from <= offset && offset < other.to) firstMs = Math.min(firstMs, finishMs(other, offset));
  return firstMs;
}

class MemberPasses implements MemberDelays {
  run: RecordRun = { startMs: 0, recordMs: 0, ranges: [] };
  readonly #passes: Pass[] = [];

  constructor(
    readonly pauses: Pause[],
    private readonly producers: Producers,
    private readonly tallyOf: (topic: string) => TopicTally,
    private readonly newDelays: () => SlicedDelays,
  ) {}

  begin(run: RecordRun): void {
    this.run = run;
    const { ranges } = run;
    let before = 0;
    for (let index = 0; index < ranges.length; index++) {
      const { topic, partition, from, to } = ranges[index] as OffsetRange;
      let pass = this.#passes[index];
      const tally = pass?.tally.topic === topic ? pass.tally : this.tallyOf(topic);
      tally.progress[partition] ??= { partition, counted: [], countedTo: -1, latest: null };
      const progress = tally.progress[partition];
      if (!pass) {
        pass = { member: this, tally, progress, before, from, to, earlier: null };
        this.#passes.push(pass);
      }
      pass.tally = tally;
      pass.progress = progress;
      pass.before = before;
      pass.from = from;
      pass.to = to;
      pass.earlier = progress.latest;
      progress.latest = pass;
      before += to - from;
    }
  }

  complete(done: number): void {
    for (let index = 0; index < this.run.ranges.length; index++) {
      const pass = this.#passes[index] as Pass;
      unlink(pass);
      if (done <= pass.before) continue;
      const { from, progress } = pass;
      const to = Math.min(pass.to, from + done - pass.before);
      if (progress.countedTo === from) {
        progress.countedTo = to;
        this.#count(pass, from, to);
      } else this.#countUncounted(pass, to);
    }
  }

  #countUncounted(pass: Pass, to: number): void {
    const { from, progress } = pass;
    const { counted } = progress;
    const last = counted.at(-1);
    if (last) last.to = progress.countedTo;
    for (const gap of uncovered(counted, { from, to })) this.#count(pass, gap.from, gap.to);
    cover(counted, { from, to });
    progress.countedTo = (counted.at(-1) as Span).to;
  }

  #count(pass: Pass, from: number, to: number): void {
    const { tally } = pass;
    if (tally.delays === null) return;
    tally.delays ??= this.newDelays();
    const producer = this.producers.of(tally.topic);
    for (let offset = from; offset < to; ) {
      const batch = producer?.batchOf(pass.progress.partition, offset);
      if (!producer || !batch) {
        tally.delays = null;
        return;
      }
      const isOld = batch.to < to && pass.member.run.startMs - batch.arrivalMs > evenFromAgeMs(producer);
      let next = isOld ? countBacklog(pass, { from: offset, to }, producer, tally.delays) : offset;
      if (next === offset) {
        next = Math.min(to, batch.to);
        countBatch(pass, offset, next, batch.arrivalMs, tally.delays.at(batch.arrivalMs));
      }
      offset = next;
    }
  }
}

/**
 * Counts each record's delay when it is first processed. The log cannot hold the time of every record, so this is done
 * during the run. The analysis adds the records that were still waiting at the end.
 */
export class DelayRecorder {
  readonly producers: Producers;
  readonly #sliceStartsMs: number[];
  readonly #sharedIds: string[][];
  /** By the application's first group id, then by topic. */
  readonly #progress = new Map<string, Map<string, TopicTally["progress"]>>();
  /** By group, then by topic. */
  readonly #tallies = new Map<string, Map<string, TopicTally>>();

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
    const progress = getOrAdd(this.#progress, applicationOf(this.#sharedIds, group), () => new Map());
    const tallies = getOrAdd(this.#tallies, group, () => new Map());
    const tallyOf = (topic: string): TopicTally =>
      getOrAdd(tallies, topic, () => ({ topic, progress: getOrAdd(progress, topic, () => []), delays: undefined }));
    const newDelays = (): SlicedDelays => new SlicedDelays(this.#sliceStartsMs, this.scenario.deadlineMs);
    return new MemberPasses(pauses, this.producers, tallyOf, newDelays);
  }

  counted(): EventBody {
    const topics = [...this.#tallies].flatMap(([group, tallies]) =>
      [...tallies.values()]
        .filter(({ delays }) => delays !== undefined)
        .map(({ topic, delays }) => ({ group, topic, slices: delays?.samples() ?? null })),
    );
    return { type: "delays-counted", sliceStartsMs: this.#sliceStartsMs, sharedIds: this.#sharedIds, topics };
  }
}
