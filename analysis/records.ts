import type { EventOf, LabEvent, OffsetRange } from "../protocol/events.ts";
import { PartitionTable } from "../protocol/partition-table.ts";
import { type Lives, ofType } from "./lives.ts";

export interface Duplicates {
  member: string;
  topic: string;
  partition: number;
  /** When the second pass over them began. */
  atMs: number;
  count: number;
  /** Who had processed them before, and when that pass began. */
  before: { member: string; startMs: number };
}

export interface Skipped extends OffsetRange {
  /** Whether `auto.offset.reset` jumped over them. */
  byReset: boolean;
  /** Whether each was in the hands of a member that died after its client had committed it. */
  inHand: boolean;
}

/** What became of one group's records. */
export interface RecordLedger {
  duplicates: Duplicates[];
  skipped: Skipped[];
  /** Work on records that the log does not hold. */
  beyondEnd: OffsetRange[];
}

interface PartitionWork {
  topic: string;
  partition: number;
  runs: EventOf<"processed">[];
  committed: number;
  end: number;
  resetTo: number;
  diedWith: Set<number>;
  /** Still being worked on when the run ended. */
  pending: number[];
}

/** Adds a run to sorted, disjoint ranges, and returns how many of its records they held already. */
function cover(covered: { from: number; to: number }[], { from, to }: OffsetRange): number {
  let last = covered.length;
  while (last > 0 && (covered[last - 1]?.from ?? 0) > to) last--;
  let first = last;
  while (first > 0 && (covered[first - 1]?.to ?? 0) >= from) first--;
  const touched = covered.slice(first, last);
  covered.splice(first, last - first, {
    from: Math.min(from, touched[0]?.from ?? from),
    to: Math.max(to, touched.at(-1)?.to ?? to),
  });
  return touched.reduce((sum, range) => sum + Math.min(to, range.to) - Math.max(from, range.from), 0);
}

export function accountRecords(events: LabEvent[], lives: Lives): RecordLedger {
  const table = new PartitionTable<PartitionWork>();
  const workOn = (topic: string, partition: number): PartitionWork =>
    table.get(topic, partition) ??
    table.set(topic, partition, {
      topic,
      partition,
      runs: [],
      committed: 0,
      end: Infinity,
      resetTo: 0,
      diedWith: new Set(),
      pending: [],
    });
  for (const run of ofType(events, "processed")) workOn(run.topic, run.partition).runs.push(run);
  for (const { topic, partition, offset } of ofType(events, "positioned").flatMap(({ reset }) => reset)) {
    const work = workOn(topic, partition);
    work.resetTo = Math.max(work.resetTo, offset);
  }
  for (const { member, atMs, topic, partition, offset } of ofType(events, "left-in-hand")) {
    const work = workOn(topic, partition);
    if (lives.at(member, atMs)?.endMs === Infinity) work.pending.push(offset);
    else work.diedWith.add(offset);
  }
  for (const { topic, committed, end } of ofType(events, "offsets-final")) {
    committed.forEach((offset, partition) => {
      Object.assign(workOn(topic, partition), { committed: offset, end: end[partition] });
    });
  }

  const ledger: RecordLedger = { duplicates: [], skipped: [], beyondEnd: [] };
  for (const { topic, partition, runs, committed, end, resetTo, diedWith, pending } of table.values()) {
    const covered: { from: number; to: number }[] = [];
    const earlier: typeof runs = [];
    for (const run of runs.sort((a, b) => a.startMs - b.startMs)) {
      const count = cover(covered, run);
      const before = count > 0 && earlier.findLast(({ from, to }) => from < run.to && to > run.from);
      if (before) ledger.duplicates.push({ member: run.member, topic, partition, atMs: run.startMs, count, before });
      earlier.push(run);
    }
    const highest = covered.at(-1)?.to ?? 0;
    if (highest > end) ledger.beyondEnd.push({ topic, partition, from: end, to: highest });
    for (const from of pending.filter((offset) => offset < committed))
      cover(covered, { topic, partition, from, to: from + 1 });
    const frontier = Math.max(committed, resetTo);
    let from = 0;
    for (const range of [...covered, { from: frontier, to: frontier }]) {
      const to = range.from;
      if (to > from) {
        const inHand = [...diedWith].filter((offset) => from <= offset && offset < to).length === to - from;
        ledger.skipped.push({ topic, partition, from, to, byReset: to <= resetTo, inHand });
      }
      from = Math.max(from, range.to);
    }
  }
  return ledger;
}
