import type { EventOf, LabEvent, OffsetRange } from "../../model/events.ts";
import { countRecords, cover, type Span, uncovered } from "../../model/ranges.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { type MemberProcess, ofType, type ProcessIndex } from "./processes.ts";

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
  byKin: boolean;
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
  /** False if a real client took part and none wrote an ack. Only `redelivered` means anything then. */
  known: boolean;
  /** Records that the Kafka listener sent to the group once more. */
  redelivered: { atMs: number; count: number }[];
  /** Committed and unfinished at the end, in the hands of a program that may still have been working on them. */
  undecided: number;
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
  pending: Span[];
  delivered: Span[];
  /** How far each process has been sent it. */
  sentTo: Map<MemberProcess | null, number>;
}

/** `kinsWork` is what the same application processed under another group id: not lost, and a duplicate if done again. */
export function accountRecords(
  events: LabEvent[],
  processes: ProcessIndex,
  userClient: boolean,
  kinsWork: EventOf<"processed">[] = [],
): RecordLedger {
  const known =
    !userClient || ofType(events, "processed").some((run) => processes.at(run.member, run.startMs)?.client === "app");
  const ledger: RecordLedger = { duplicates: [], skipped: [], beyondEnd: [], known, redelivered: [], undecided: 0 };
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
      delivered: [],
      sentTo: new Map(),
    });
  const ofKin = new Set(kinsWork);
  for (const run of [...ofType(events, "processed"), ...kinsWork]) workOn(run.topic, run.partition).runs.push(run);
  for (const { topic, partition, offset } of ofType(events, "positioned").flatMap(({ reset }) => reset)) {
    const work = workOn(topic, partition);
    work.resetTo = Math.max(work.resetTo, offset);
  }
  for (const { member, atMs, topic, partition, offset } of ofType(events, "left-in-hand")) {
    const work = workOn(topic, partition);
    if (processes.at(member, atMs)?.endMs === Infinity) work.pending.push({ from: offset, to: offset + 1 });
    else work.diedWith.add(offset);
  }
  for (const { finished, undecided } of ofType(events, "in-flight")) {
    for (const range of [...finished, ...undecided]) workOn(range.topic, range.partition).pending.push(range);
    ledger.undecided += countRecords(undecided);
  }
  for (const event of events) {
    if (event.type === "delivered") {
      const proc = processes.at(event.member, event.startMs);
      for (const range of event.ranges) {
        const { delivered, sentTo } = workOn(range.topic, range.partition);
        const count = cover(delivered, range);
        if (count > 0) ledger.redelivered.push({ atMs: event.atMs, count });
        sentTo.set(proc, Math.max(sentTo.get(proc) ?? 0, range.to));
      }
    }
    if (event.type !== "fetch-started") continue;
    // With no offset to go by, a real client that asks for more than it was ever sent itself has reset to the end.
    const proc = processes.at(event.member, event.atMs);
    for (const { topic, partition, from, committed } of event.positions) {
      const work = workOn(topic, partition);
      if (committed < 0 && from > (work.sentTo.get(proc) ?? 0)) work.resetTo = Math.max(work.resetTo, from);
    }
  }
  for (const { topic, committed, end } of ofType(events, "offsets-final")) {
    committed.forEach((offset, partition) => {
      Object.assign(workOn(topic, partition), { committed: offset, end: end[partition] });
    });
  }

  if (!known) return ledger;
  for (const { topic, partition, runs, committed, end, resetTo, diedWith, pending } of table.values()) {
    const covered: Span[] = [];
    const earlier: typeof runs = [];
    let reached = 0;
    for (const run of runs.sort((a, b) => a.startMs - b.startMs)) {
      const count = cover(covered, { from: run.from, to: run.to });
      const own = !ofKin.has(run);
      if (own) reached = Math.max(reached, run.to);
      const before = own && count > 0 && earlier.findLast(({ from, to }) => from < run.to && to > run.from);
      if (before) {
        const byKin = ofKin.has(before);
        ledger.duplicates.push({ member: run.member, topic, partition, atMs: run.startMs, count, before, byKin });
      }
      earlier.push(run);
    }
    for (const { from, to } of covered.filter((span) => span.to > end))
      ledger.beyondEnd.push({ topic, partition, from: Math.max(from, end), to });
    // A real client may work out of order, and what it has not committed comes again.
    const frontier = Math.max(committed, resetTo, userClient ? 0 : reached);
    for (const span of pending) cover(covered, span);
    for (const { from, to } of uncovered(covered, { from: 0, to: frontier })) {
      // A gap is told once, by the group that went on behind it.
      const next = ofKin.size > 0 && runs.find((run) => run.from === to);
      if (next && ofKin.has(next)) continue;
      const inHand = [...diedWith].filter((offset) => from <= offset && offset < to).length === to - from;
      ledger.skipped.push({ topic, partition, from, to, byReset: to <= resetTo, inHand });
    }
  }
  return ledger;
}
