// Puts together the delay of every record: those that the recorder counted, and those that still waited at the end.
import type { DelaySample, EventOf, LabEvent } from "../../model/events.ts";
import type { Producer } from "../../model/producer.ts";
import { cover, type Span, uncovered } from "../../model/ranges.ts";
import type { Scenario } from "../../model/scenario.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { groupBy, sum } from "../../util/collections.ts";
import { firstArrivals } from "./arrivals.ts";
import { SlicedDelays } from "./delay-counter.ts";
import type { ObservedGroup } from "./group.ts";
import { ofType } from "./processes.ts";
import { Producers } from "./producers.ts";
import type { Window } from "./window.ts";

export interface TopicDelays {
  group: string;
  topic: string;
  /** For each slice, the delays of the records that reached the log in it. Null if they cannot be known. */
  slices: DelaySample[][] | null;
  /** The partitions with records that nobody had processed when the run ended. It is empty if `slices` is null. */
  waiting: WaitingRecords[];
}

interface WaitingRecords {
  partition: number;
  count: number;
  /** When the oldest of them reached the log. */
  sinceMs: number;
}

export interface RunDelays {
  sliceStartsMs: number[];
  topics: TopicDelays[];
}

/** The coordinator reads its final offsets at about the time at which the run ends. */
const FINAL_OFFSETS_WITHIN_MS = 50;

/** Counts each of these records with its age at the end. No count reaches across one of `edgesMs`. */
function countWaiting(
  producer: Producer,
  partition: number,
  { from, to }: Span,
  { delays, edgesMs, endMs }: { delays: SlicedDelays; edgesMs: number[]; endMs: number },
): void {
  for (let offset = from; offset < to; ) {
    const arrivals = firstArrivals(producer, partition, { from: offset, to }, endMs, edgesMs);
    if (!arrivals) return;
    const { firstMs, lastMs } = arrivals;
    const count = arrivals.to - offset;
    delays.at(firstMs).add(Math.max(0, endMs - lastMs), count, (lastMs - firstMs) / Math.max(1, count - 1));
    offset = arrivals.to;
  }
}

/** The records that wait no longer, because one of these groups processed or lost them. */
function settledRecords(groups: ObservedGroup[]): PartitionTable<Span[]> {
  const table = new PartitionTable<Span[]>();
  for (const { events, records } of groups) {
    // An undecided record is not known to be waiting, unless a process is still working on it.
    const undecided = records.undecided.filter(({ reason }) => reason !== "in-flight" && reason !== "forwarded");
    for (const { topic, partition, from, to } of [...ofType(events, "processed"), ...records.skipped, ...undecided])
      cover(table.get(topic, partition) ?? table.set(topic, partition, []), { from, to });
  }
  return table;
}

/**
 * Whether the log holds just the records that the lab produced. For those of a client, no time is known. On a real
 * cluster the lab stops writing before it reads the final offsets, so the last records that were due may be missing.
 */
function matchesLog(producer: Producer, finals: EventOf<"offsets-final">[], isRealCluster: boolean): boolean {
  return finals.every(({ atMs, end }) =>
    end.every(
      (offset, partition) =>
        partition < producer.partitionCount &&
        (isRealCluster || offset >= producer.arrivedBy(partition, Math.max(0, atMs - FINAL_OFFSETS_WITHIN_MS))) &&
        offset <= producer.arrivedBy(partition, atMs + FINAL_OFFSETS_WITHIN_MS),
    ),
  );
}

function knowsEachRecord({ records, source, events }: ObservedGroup): boolean {
  // A program's lost records are told from its waiting ones by the final offsets.
  return records.timesKnown && (source.seesAllProcessing || ofType(events, "offsets-final").length > 0);
}

function waitingDelays(
  producer: Producer,
  settled: (partition: number) => Span[],
  sliceStartsMs: number[],
  { deadlineMs }: Scenario,
  endMs: number,
): { samples: (DelaySample | null)[]; waiting: WaitingRecords[] } {
  const delays = new SlicedDelays(sliceStartsMs, deadlineMs);
  const edgesMs = [...sliceStartsMs, endMs - (deadlineMs ?? 0)];
  const waiting: WaitingRecords[] = [];
  for (let partition = 0; partition < producer.partitionCount; partition++) {
    const spans = uncovered(settled(partition), { from: 0, to: producer.arrivedBy(partition, endMs) });
    for (const span of spans) countWaiting(producer, partition, span, { delays, edgesMs, endMs });
    const oldest = spans[0] && producer.batchOf(partition, spans[0].from);
    if (oldest)
      waiting.push({ partition, count: sum(spans.map(({ from, to }) => to - from)), sinceMs: oldest.arrivalMs });
  }
  return { samples: delays.samples(), waiting };
}

/** Null for a log that was cut short, or that a release without message delay wrote. */
export function observeDelays(
  start: EventOf<"run-started">,
  events: LabEvent[],
  groups: ObservedGroup[],
  window: Window,
): RunDelays | null {
  const [counted] = ofType(events, "delays-counted");
  if (!counted || !window.whole) return null;
  const { sliceStartsMs, sharedIds } = counted;
  const producers = new Producers(start.scenario.topics, start.seed);
  for (const event of events) producers.see(event);
  const countedByGroup = groupBy(counted.topics, ({ group }) => group);
  const byId = new Map(groups.map((group) => [group.group, group]));

  const topics = groups.flatMap((own): TopicDelays[] => {
    const { group } = own;
    const application = (sharedIds.find((ids) => ids.includes(group)) ?? [group]).flatMap((id) => byId.get(id) ?? []);
    // The recorder took the ids of one application from the scenario. The run may have gone otherwise.
    const sharedAsPlayed =
      application.length === own.otherIds.length + 1 &&
      own.otherIds.every((id) => application.some((each) => each.group === id));
    const known = sharedAsPlayed && application.every(knowsEachRecord);
    const processed = new Map(countedByGroup.get(group)?.map(({ topic, slices }) => [topic, slices]));
    const settled = settledRecords(application);
    const finals = groupBy(ofType(own.events, "offsets-final"), ({ topic }) => topic);
    return Array.from(new Set([...own.topics, ...processed.keys()]), (topic) => {
      const producer = producers.of(topic);
      const done = processed.get(topic);
      const ends = finals.get(topic) ?? [];
      if (!known || !producer || done === null || !matchesLog(producer, ends, start.kafka !== undefined))
        return { group, topic, slices: null, waiting: [] };
      // While a rollout is moving to another id, the waiting records count for the newer one.
      const waitsHere = application.findLast((each) => each.topics.has(topic)) === own;
      const settledIn = (partition: number): Span[] => {
        const spans = [...(settled.get(topic, partition) ?? [])];
        const end = start.kafka && ends.at(-1)?.end[partition];
        // A record that never reached the log is not waiting.
        if (end !== undefined) cover(spans, { from: end, to: Infinity });
        return spans;
      };
      const { samples, waiting } = waitsHere
        ? waitingDelays(producer, settledIn, sliceStartsMs, start.scenario, window.toMs)
        : { samples: [], waiting: [] };
      const slices = sliceStartsMs.map((_, slice) => [done?.[slice] ?? [], samples[slice] ?? []].flat());
      return { group, topic, slices, waiting };
    });
  });
  return { sliceStartsMs, topics };
}
