// Collects the evidence of which records the users' programs have finished, and says what is left open at the end.
import type { BatchProduced, MemberReport, MemberSpec } from "../../../model/control.ts";
import type { EventBody, LabEvent, OffsetRange, UndecidedReason } from "../../../model/events.ts";
import { cover, type Span, uncovered } from "../../../model/ranges.ts";
import { hasIds, positionsOf, type RecordPosition, toRanges } from "../../../model/record-ids.ts";
import type { TopicSpec } from "../../../model/scenario.ts";
import type { Clock } from "../../../ports/ports.ts";
import { PartitionTable } from "../../../protocol/partition-table.ts";
import { append, groupBy } from "../../../util/collections.ts";
import type { ProcessListener } from "../../play/cluster.ts";
import { DoneCounts } from "./done-counts.ts";
import { CATCH_UP_TIMEOUT_MS, InFlightRecords } from "./in-flight-records.ts";
import { type GroupWork, ProgramWork } from "./program-work.ts";
import { RecordFinder } from "./record-finder.ts";

/** A record's line may be printed this long before the record shows up in a topic. */
const LINE_LEAD_MS = 1_000;

/** What a batch in a done topic says about the records that it stands for. */
type Output = Pick<BatchProduced, "ids" | "texts">;

/** The topics that programs write on a real cluster. The lab reads them a little after they are written. */
export interface WrittenTopics {
  /** Resolves to true once all that is committed now has been passed to the loss check, or to false if that fails. */
  catchUp(): Promise<boolean>;
  /** The batches of the transactions that are still open. */
  uncommitted(): Output[];
}

export class LossCheck {
  readonly #groups = new Map<string, GroupWork>();
  /** Every process that had each name. */
  readonly #byName = new Map<string, ProgramWork[]>();
  readonly #finder: RecordFinder;
  /** The topics that each member has produced to. */
  readonly #producedTopics = new Map<string, string[]>();
  /** The topics that some group reads, and whether all of their records were committed at the end. */
  readonly #drained = new Map<string, boolean | null>();
  readonly #verified = new PartitionTable<OffsetRange[]>();
  /** The offsets that hold transaction markers or aborted records. */
  readonly #unused = new PartitionTable<OffsetRange[]>();
  #lastSequence = 0;

  constructor(
    runId: string,
    private readonly topics: TopicSpec[],
    private readonly clock: Clock,
  ) {
    this.#finder = new RecordFinder(runId, topics);
  }

  track(spec: MemberSpec, listener: Pick<ProcessListener<MemberReport>, "report">): ProgramWork {
    const id = spec.settings["group.id"];
    const group = this.#groups.get(id) ?? {
      id,
      topics: new Set(),
      inFlight: new InFlightRecords(),
      counts: new DoneCounts(),
      processes: [],
    };
    this.#groups.set(id, group);
    const work = new ProgramWork(spec, group, this.#finder, listener, this.clock);
    append(this.#byName, spec.name, work);
    return work;
  }

  get processes(): ProgramWork[] {
    return [...this.#byName.values()].flat();
  }

  topicsProducedBy(member: string): string[] {
    return [...new Set(this.#producedTopics.get(member))];
  }

  see(event: LabEvent): void {
    if (event.type === "delivered") {
      // Under the Streams protocol the lab sees no grants, and so logs no `fetch-started`.
      for (const { topic } of event.ranges) if (!this.#drained.has(topic)) this.#drained.set(topic, null);
      const work = this.#processAt(event.member, event.startMs);
      work?.group.inFlight.delivered(
        work.records,
        event.ranges.filter(({ topic }) => work.group.topics.has(topic)),
      );
    } else if (event.type === "produce-started") {
      append(this.#producedTopics, event.member, event.topic);
    } else if (event.type === "fetch-started") {
      for (const { topic } of event.positions) this.#drained.set(topic, null);
    } else if (event.type === "offsets-final") {
      const { topic, committed, end } = event;
      const drained = committed.every((offset, partition) => {
        const lag = { from: Math.max(0, offset), to: end[partition] ?? 0 };
        return lag.from >= lag.to || uncovered<Span>(this.#unused.get(topic, partition) ?? [], lag).length === 0;
      });
      if (this.#drained.has(topic)) this.#drained.set(topic, drained && this.#drained.get(topic) !== false);
      const group = this.#groups.get(event.group);
      if (group?.topics.has(topic)) group.inFlight.finalOffsets(event);
    }
  }

  produced(batch: BatchProduced, atMs: number): void {
    // A restarted coordinator repeats its last report.
    if (batch.sequence <= this.#lastSequence) return;
    this.#lastSequence = batch.sequence;
    const { keys } = this.#finder;
    const positions = this.#recordsIn(batch);
    if (batch.keys) keys.add(batch, batch.keys);
    const destination = { kind: "topic", topic: batch.topic } as const;
    const confirms = (work: ProgramWork): boolean => work.spec.done?.topics.includes(batch.topic) ?? false;
    const producer = this.#processAt(batch.member, atMs);
    const own = producer && confirms(producer) ? producer : undefined;
    for (const group of this.#groups.values()) {
      // A later stage of a pipeline may produce the record. What a group produces for its own records counts only for it.
      const work = own?.group === group ? own : group.processes.findLast(confirms);
      if (!work) continue;
      const counted = positions.filter(({ topic }) => work === own || !own?.group.topics.has(topic));
      work.finished(destination, counted, atMs);
      if (positions.length === 0) group.counts.addUnmatched(destination, batch.to - batch.from);
    }
  }

  unused(range: OffsetRange): void {
    const { topic, partition } = range;
    cover(this.#unused.get(topic, partition) ?? this.#unused.set(topic, partition, []), { ...range });
    for (const { inFlight } of this.#groups.values()) inFlight.unused(range);
  }

  keysKnownUntil(timeMs: number): void {
    this.#finder.keysKnownUntilMs = timeMs;
  }

  /** Whether a committed record is unfinished, and its output is in a transaction that may yet be committed. */
  awaitsTransaction(uncommitted: Output[]): boolean {
    return [...this.#groups.values()].some((group) => this.#inTransaction(group, uncommitted).length > 0);
  }

  /** Takes a line of the output of `--verify`. */
  verifiedLine(line: string): void {
    for (const { topic, partition, offset } of this.#finder.find(line)) {
      const ranges = this.#verified.get(topic, partition) ?? this.#verified.set(topic, partition, []);
      cover(ranges, { topic, partition, from: offset, to: offset + 1 });
    }
  }

  /** Whether a committed record is unfinished, and may be finished soon. The run ended at `endMs`. */
  isWorthWaiting(endMs: number, verifies: boolean): boolean {
    const isRecent = (timeMs: number): boolean => this.clock.nowMs() < Math.max(endMs, timeMs) + CATCH_UP_TIMEOUT_MS;
    return [...this.#groups.values()].some((group) => {
      const { inFlight, processes } = group;
      // Only `--verify` can confirm this group's records, and it runs once. So the work in flight gets its time first.
      if (!inFlight.hasFinishedAny) return verifies && isRecent(endMs) && processes.some(({ isAlive }) => isAlive);
      const isBehind = ({ records }: ProgramWork): boolean => inFlight.committedUnfinished(records).length > 0;
      if (this.#isForwarding(group))
        return processes.some(({ records }) => isRecent(records.caughtUpMs)) && processes.some(isBehind);
      return processes.some((work) => work.isAlive && isRecent(work.records.caughtUpMs) && isBehind(work));
    });
  }

  /**
   * `verify` is how `--verify` ended, or null if there is none. `uncommitted` is the output in open transactions, or null
   * if the lab could not read the done topics to their end.
   */
  finalEvents(
    endMs: number,
    verify: "succeeded" | "failed" | null,
    underFault: (member: string) => boolean,
    uncommitted: Output[] | null = [],
  ): EventBody[] {
    this.keysKnownUntil(Infinity);
    for (const work of this.processes) work.read();
    return [...this.#groups.values()].flatMap((group): EventBody[] => {
      const { id, topics, inFlight, counts, processes } = group;
      const ranges = this.#verified.values().flat();
      const verified = verify === "succeeded" ? ranges.filter(({ topic }) => topics.has(topic)) : null;
      inFlight.verified(verified ?? []);
      const unused = this.#unused.values().flatMap((ranges) => ranges.filter(({ topic }) => topics.has(topic)));
      return [
        ...(unused.length > 0 ? [{ type: "offsets-unused", group: id, ranges: unused } as const] : []),
        ...processes.flatMap((work) => this.#inFlightEvents(work, underFault(work.spec.name), endMs)),
        ...(verify ? [{ type: "verified", group: id, ranges: verified } as const] : []),
        ...this.#undecidedEvents(group, uncommitted),
        ...this.#keyEvents(group),
        { type: "done-counted", group: id, destinations: counts.totals(verified) },
      ];
    });
  }

  #recordsIn({ ids, texts = [] }: Output): RecordPosition[] {
    return [...positionsOf(ids), ...texts.flatMap((text) => this.#finder.keys.find(text))];
  }

  #inTransaction({ inFlight }: GroupWork, uncommitted: Output[]): OffsetRange[] {
    return inFlight.committedUnfinishedOf(toRanges(uncommitted.flatMap((output) => this.#recordsIn(output))));
  }

  #processAt(member: string, atMs: number): ProgramWork | undefined {
    return this.#byName.get(member)?.findLast(({ spec }) => spec.startAtMs <= atMs);
  }

  /** Whether records may be waiting in a topic that the programs both write and read, such as a repartition topic. */
  #isForwarding({ topics, processes }: GroupWork): boolean {
    // A retry topic may be under `subscribe`. Its records then carry the ids of the inputs, and have none of their own.
    const withIds = this.topics.filter((topic) => topics.has(topic.name) && hasIds(topic)).map(({ name }) => name);
    const inputs = withIds.length > 0 ? withIds : [...topics];
    // Kafka Streams reads each of its repartition topics, even if it has not got to one yet.
    const mayHaveLag = (topic: string): boolean =>
      (this.#drained.has(topic) || topic.endsWith("-repartition")) && !this.#drained.get(topic);
    return processes.some(({ spec }) =>
      this.topicsProducedBy(spec.name).some(
        (topic) => !inputs.includes(topic) && !spec.done?.topics.includes(topic) && mayHaveLag(topic),
      ),
    );
  }

  #inFlightEvents(work: ProgramWork, underFault: boolean, endMs: number): EventBody[] {
    const { spec, group, records, isAlive } = work;
    const undecided = isAlive ? group.inFlight.undecided(records, underFault, endMs, this.clock.nowMs()) : [];
    const finished = work.finishedAfterEnd ?? [];
    if (finished.length + undecided.length === 0) return [];
    return [{ type: "in-flight", member: spec.name, group: group.id, finished, undecided }];
  }

  /** Whether every record that was printed has also shown up elsewhere, so that a lost line would not hide a record. */
  #isOutputRedundant({ processes, counts }: GroupWork): boolean {
    const printed = processes.flatMap(({ printed, endMs }) => {
      const untilMs = Math.min(endMs, this.clock.nowMs()) - LINE_LEAD_MS;
      return printed.reads.flatMap(({ atMs, ranges }) => (atMs < untilMs ? ranges : []));
    });
    const isVerified = ({ topic, partition, offset }: RecordPosition): boolean =>
      uncovered<Span>(this.#verified.get(topic, partition) ?? [], { from: offset, to: offset + 1 }).length === 0;
    for (const position of positionsOf(printed)) {
      if (!counts.isShownBesidesOutput(position) && !isVerified(position)) return false;
    }
    return printed.length > 0;
  }

  #undecidedEvents(group: GroupWork, uncommitted: Output[] | null): EventBody[] {
    const { id, inFlight, processes } = group;
    const unflushed = processes.filter(({ spec, flushed }) => spec.done?.output && !flushed);
    const buffered = unflushed.flatMap(({ printed, records }) =>
      printed.possiblyBuffered(inFlight.unfinished(records)),
    );
    const open: [UndecidedReason, OffsetRange[]][] = [
      uncommitted
        ? ["open-transaction", this.#inTransaction(group, uncommitted)]
        : ["unread-output", [...group.topics].flatMap((topic) => inFlight.passedUnfinished(topic))],
      ["unusable-key", this.#finder.keys.unusable(this.#unfinishedFedRecords(group))],
      ["buffered-output", buffered.length > 0 && !this.#isOutputRedundant(group) ? buffered : []],
      ["forwarded", this.#isForwarding(group) ? processes.flatMap(({ records }) => inFlight.unfinished(records)) : []],
    ];
    return open.flatMap(([reason, ranges]) =>
      ranges.length > 0 ? [{ type: "records-undecided", group: id, reason, ranges }] : [],
    );
  }

  #unfinishedFedRecords({ topics, inFlight }: GroupWork): RecordPosition[] {
    const fed = this.topics.filter(({ name, id }) => id === "key" && topics.has(name));
    return [...positionsOf(fed.flatMap(({ name }) => inFlight.passedUnfinished(name)))];
  }

  #keyEvents(group: GroupWork): EventBody[] {
    const byPartition = groupBy(this.#unfinishedFedRecords(group), ({ topic, partition }) => `${partition} ${topic}`);
    return Array.from(byPartition.values(), (positions) => {
      const { topic, partition } = positions[0] as RecordPosition;
      const keys = positions.flatMap((position): [number, string][] => {
        const key = this.#finder.keys.keyOf(position);
        return key === undefined ? [] : [[position.offset, key]];
      });
      return { type: "record-keys", group: group.id, topic, partition, keys };
    });
  }
}
