import type { Destination, EventOf, LabEvent, OffsetRange, UndecidedReason } from "../../model/events.ts";
import { countRecords, cover, type Span, uncovered } from "../../model/ranges.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { type Destinations, destinationsOf, silentDestinations } from "./destinations.ts";
import { type MemberProcess, ofType, type ProcessIndex } from "./processes.ts";
import type { Source } from "./sources.ts";
import { recreationTimes } from "./topics.ts";

export interface Duplicates {
  member: string;
  topic: string;
  partition: number;
  /** When the second pass over them began. */
  atMs: number;
  count: number;
  /** Who had processed them before, and when that pass began. */
  before: { member: string; startMs: number };
  /** Whether that was under another group id. */
  acrossGroups: boolean;
}

type Skipped = OffsetRange & {
  /** Whether `auto.offset.reset` jumped over them. */
  byReset: boolean;
  /** Whether each was being processed by a member that died, after its client had already committed it. */
  byCrash: boolean;
  /** The process that ended with them in its workers' queue, after it had committed them. */
  queuedBy?: MemberProcess;
};

/** What became of one group's records. */
export interface RecordLedger {
  duplicates: Duplicates[];
  skipped: Skipped[];
  /** Records that were reported as processed, but lie beyond the end of their partition. */
  beyondEnd: OffsetRange[];
  /** The topics that the group's pools subscribe to. A topic of the program's own, such as a repartition topic, is not judged. */
  topics: Set<string>;
  /** False if a user's client took part, and nothing reliable confirms its records. No count but `redelivered` is valid then. */
  known: boolean;
  /** Whether it is also known when and how often each record was processed, which `--verify` does not tell. */
  timesKnown: boolean;
  /** How many records nothing but `--verify` confirmed. */
  onlyVerified: number;
  destinations: Destinations;
  /** The destinations because of which `known` is false. */
  silent: Destination[];
  /** Records that the Kafka listener sent to the group once more. */
  redelivered: { atMs: number; count: number }[];
  /** Records that the group has passed, and that a program may or may not have finished. */
  undecided: (OffsetRange & { reason: UndecidedReason })[];
}

interface PartitionWork {
  topic: string;
  partition: number;
  runs: EventOf<"processed">[];
  /** The highest of the final offset and those that a client deleted. */
  committed: number;
  end: number;
  resetTo: number;
  /** The offsets that members were processing when they died. */
  interrupted: Set<number>;
  /** What members with `commit: polled` had queued for their workers when they ended. */
  abandoned: (Span & { queuedBy: MemberProcess })[];
  /** Still being worked on when the run ended. */
  pending: Span[];
  verified: Span[];
  /** Transaction markers and aborted records. */
  unused: Span[];
  undecided: (Span & { reason: UndecidedReason })[];
  delivered: Span[];
  /** The offset up to which records were sent to each process. */
  sentTo: Map<MemberProcess | null, number>;
}

/** What the same application processed under another group id is not lost, and is a duplicate if it is done again. */
export function accountRecords(
  events: LabEvent[],
  processes: ProcessIndex,
  source: Source,
  workUnderOtherIds: EventOf<"processed">[] = [],
  topics = new Set<string>(),
): RecordLedger {
  const isJudged = (topic: string): boolean => source.knowsCode || !source.seesProcess || topics.has(topic);
  const timesKnown =
    source.seesAllProcessing ||
    ofType(events, "processed").some(
      (run) => isJudged(run.topic) && processes.at(run.member, run.startMs)?.source.seesAllProcessing === false,
    );
  const destinations = destinationsOf(events);
  const ledger: RecordLedger = {
    duplicates: [],
    skipped: [],
    beyondEnd: [],
    undecided: [],
    onlyVerified: 0,
    topics,
    known: true,
    timesKnown,
    destinations,
    silent: [],
    redelivered: [],
  };
  const table = new PartitionTable<PartitionWork>();
  const recreatedMs = recreationTimes(events);
  /** A topic that is deleted and created again has new offsets, so it gets an entry of its own. */
  const keyOf = (topic: string, atMs: number): string =>
    `${topic} ${recreatedMs.get(topic)?.filter((timeMs) => timeMs <= atMs).length ?? 0}`;
  const workOn = (topic: string, partition: number, atMs: number): PartitionWork =>
    table.get(keyOf(topic, atMs), partition) ??
    table.set(keyOf(topic, atMs), partition, {
      topic,
      partition,
      runs: [],
      committed: 0,
      end: Infinity,
      resetTo: 0,
      interrupted: new Set(),
      abandoned: [],
      pending: [],
      verified: [],
      unused: [],
      undecided: [],
      delivered: [],
      sentTo: new Map(),
    });
  const underOtherId = new Set(workUnderOtherIds);
  const latestWork = new PartitionTable<PartitionWork>();
  for (const run of [...ofType(events, "processed"), ...workUnderOtherIds]) {
    const { topic, partition, member, from, startMs } = run;
    // A member may still be working through records of the deleted topic when the new one exists.
    const latest = latestWork.get(topic, partition);
    const continues = latest?.runs.at(-1)?.to === from && latest.runs.at(-1)?.member === member;
    latestWork.set(topic, partition, continues ? latest : workOn(topic, partition, startMs)).runs.push(run);
  }
  for (const { reset, atMs } of ofType(events, "positioned")) {
    for (const { topic, partition, offset } of reset) {
      const work = workOn(topic, partition, atMs);
      work.resetTo = Math.max(work.resetTo, offset);
    }
  }
  for (const { member, atMs, topic, partition, offset } of ofType(events, "left-in-hand")) {
    const work = workOn(topic, partition, atMs);
    if (processes.at(member, atMs)?.endMs === Infinity) work.pending.push({ from: offset, to: offset + 1 });
    else work.interrupted.add(offset);
  }
  for (const { member, atMs, ranges } of ofType(events, "left-in-queue")) {
    const queuedBy = processes.at(member, atMs);
    for (const { topic, partition, from, to } of queuedBy ? ranges : []) {
      const work = workOn(topic, partition, atMs);
      if (queuedBy?.endMs === Infinity) work.pending.push({ from, to });
      else if (queuedBy) work.abandoned.push({ from, to, queuedBy });
    }
  }
  for (const { ranges, reason, atMs } of ofType(events, "records-undecided")) {
    for (const { topic, partition, from, to } of ranges)
      workOn(topic, partition, atMs).undecided.push({ from, to, reason });
  }
  for (const { finished, undecided, atMs } of ofType(events, "in-flight")) {
    for (const range of finished) workOn(range.topic, range.partition, atMs).pending.push(range);
    for (const { topic, partition, from, to } of undecided)
      workOn(topic, partition, atMs).undecided.push({ from, to, reason: "in-flight" });
  }
  for (const { ranges, atMs } of ofType(events, "offsets-unused")) {
    for (const range of ranges) workOn(range.topic, range.partition, atMs).unused.push(range);
  }
  for (const { ranges, atMs } of ofType(events, "verified")) {
    for (const range of ranges ?? []) workOn(range.topic, range.partition, atMs).verified.push(range);
  }
  for (const event of events) {
    if (event.type === "delivered") {
      const proc = processes.at(event.member, event.startMs);
      for (const range of event.ranges.filter(({ topic }) => isJudged(topic))) {
        const { delivered, sentTo } = workOn(range.topic, range.partition, event.startMs);
        const count = cover(delivered, range);
        if (count > 0) ledger.redelivered.push({ atMs: event.atMs, count });
        sentTo.set(proc, Math.max(sentTo.get(proc) ?? 0, range.to));
      }
    }
    if (event.type !== "fetch-started") continue;
    // A client that has no committed offset, and fetches beyond what it was sent, must have reset to the end.
    const proc = processes.at(event.member, event.atMs);
    for (const { topic, partition, from, committed } of event.positions) {
      const work = workOn(topic, partition, event.atMs);
      if (committed < 0 && from > (work.sentTo.get(proc) ?? 0)) work.resetTo = Math.max(work.resetTo, from);
    }
  }
  for (const { topic, committed, end, atMs } of ofType(events, "offsets-final")) {
    committed.forEach((offset, partition) => {
      Object.assign(workOn(topic, partition, atMs), { committed: offset, end: end[partition] });
    });
  }
  for (const { topic, offsets, atMs } of ofType(events, "offsets-deleted")) {
    for (const { partition, committed } of offsets) {
      const work = workOn(topic, partition, atMs);
      work.committed = Math.max(work.committed, committed);
    }
  }

  const judged = table.values().filter(({ topic }) => isJudged(topic));
  const unknown = (silent: Destination[]): RecordLedger => {
    const uncounted = { duplicates: [], skipped: [], undecided: [], onlyVerified: 0 };
    return { ...ledger, ...uncounted, known: false, timesKnown: false, silent };
  };
  if (destinations.verifyFailed) return unknown([]);
  if (!timesKnown && judged.every(({ verified }) => verified.length === 0))
    return unknown(destinations.all.filter(({ records }) => records === 0));
  const confirmedTopics = new Set(
    judged.flatMap(({ topic, runs, pending, verified }) =>
      runs.length + pending.length + verified.length > 0 ? topic : [],
    ),
  );
  const producedTopics = new Set(ofType(events, "produce-started").map(({ topic }) => topic));
  // The records of a program's own retry topic are copies, which are confirmed under the ids of their originals.
  const holdsCopies = (topic: string): boolean =>
    destinations.usesIds && producedTopics.has(topic) && !confirmedTopics.has(topic);
  let passedRecords = 0;
  for (const work of judged.filter(({ topic }) => !holdsCopies(topic))) {
    const { topic, partition, runs, committed, end, resetTo, interrupted, pending } = work;
    const covered: Span[] = [];
    const earlier: typeof runs = [];
    let reached = 0;
    for (const run of runs.sort((a, b) => a.startMs - b.startMs)) {
      const count = cover(covered, { from: run.from, to: run.to });
      const own = !underOtherId.has(run);
      if (own && !run.isUnordered) reached = Math.max(reached, run.to);
      const before = own && count > 0 && earlier.findLast(({ from, to }) => from < run.to && to > run.from);
      if (before) {
        const acrossGroups = underOtherId.has(before);
        ledger.duplicates.push({
          member: run.member,
          topic,
          partition,
          atMs: run.startMs,
          count,
          before,
          acrossGroups,
        });
      }
      earlier.push(run);
    }
    for (const { from, to } of covered.filter((span) => span.to > end))
      ledger.beyondEnd.push({ topic, partition, from: Math.max(from, end), to });
    // A user's client may work out of order, so a gap above its committed offset is not yet a loss.
    const passedOffset = Math.max(committed, resetTo, source.knowsCode ? reached : 0);
    for (const span of [...pending, ...work.unused]) cover(covered, span);
    for (const { from, to } of work.verified.flatMap((span) => uncovered(covered, span))) {
      ledger.onlyVerified += to - from;
      // A record that is not committed yet may just have been finished after the run, with its other signs still to come.
      if (from < committed) ledger.timesKnown = false;
      cover(covered, { from, to });
    }
    if (confirmedTopics.has(topic)) passedRecords += passedOffset;
    else if (destinations.usesIds)
      work.undecided.push({ from: resetTo, to: passedOffset, reason: "unconfirmed-topic" });
    for (const span of work.undecided) {
      for (const open of uncovered(covered, { ...span, to: Math.min(span.to, passedOffset) })) {
        ledger.undecided.push({ topic, partition, ...open });
        cover(covered, { from: open.from, to: open.to });
        // If lines were lost in a buffer, so were those of duplicates, and the others were read late.
        if (open.reason === "buffered-output") ledger.timesKnown = false;
      }
    }
    for (const span of work.abandoned) {
      for (const gap of uncovered(covered, { ...span, to: Math.min(span.to, passedOffset) })) {
        ledger.skipped.push({ topic, partition, ...gap, byReset: false, byCrash: false });
        cover(covered, { from: gap.from, to: gap.to });
      }
    }
    for (const { from, to } of uncovered(covered, { from: 0, to: passedOffset })) {
      // A gap is reported once, for the group that processed the records after it.
      const next = underOtherId.size > 0 && runs.find((run) => run.from === to);
      if (next && underOtherId.has(next)) continue;
      const byCrash = [...interrupted].filter((offset) => from <= offset && offset < to).length === to - from;
      ledger.skipped.push({ topic, partition, from, to, byReset: to <= resetTo, byCrash });
    }
  }
  const missing = countRecords(ledger.skipped.filter(({ byReset }) => !byReset));
  const silent = silentDestinations(destinations, missing / Math.max(1, passedRecords));
  return silent.length > 0 ? unknown(silent) : ledger;
}
