import type { MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { Code } from "../../protocol/errors.ts";
import {
  EARLIEST_TIMESTAMP,
  FetchEpoch,
  type FetchedPartition,
  LATEST_TIMESTAMP,
  type RequestBody,
  type TopicOffsets,
} from "../../protocol/messages.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { groupByTopic, type TopicPartitions } from "../../protocol/partitions.ts";
import { BrokerClient, type ThreadPorts } from "../broker-client.ts";

type FetchRequest = RequestBody<"Fetch">;

type FetchState = "in-flight" | "answered" | "lost";

interface PartitionState {
  readonly topic: string;
  readonly partition: number;
  /** The next offset to hand out, or -1 until that is known. */
  offset: number;
  state: "assigned" | "awaiting-committed" | "needs-reset" | "awaiting-reset" | "fetching" | "stopped";
  /** Records up to here are in memory. */
  fetchedTo: number;
  /** A list of just this partition. */
  alone: PartitionState[];
}

/** No list of partitions is changed while it has fewer than two, so that this one and `alone` can be shared. */
const NONE: PartitionState[] = [];

/** Appends the entry. Most replies hold one partition, and then need no new list. */
function withLast(list: PartitionState[], entry: PartitionState): PartitionState[] {
  if (list.length === 0) return entry.alone;
  if (list.length === 1) return [list[0] as PartitionState, entry];
  list.push(entry);
  return list;
}

/** The partitions that this member believes it owns, their positions, and the records fetched for them. */
export class Fetcher {
  readonly #client: BrokerClient;
  readonly #partitions = new PartitionTable<PartitionState>();
  /** The values of `#partitions`, in which the partitions of each topic are adjacent. */
  #list: PartitionState[] = [];
  /** The partitions that have records in memory, in the order of their arrival. */
  #buffered: PartitionState[] = [];
  /** The partitions in the last reply. Null when the next fetch must be a full one, which opens a new session. */
  #answered: PartitionState[] | null = null;
  #lastFetch: FetchState = "answered";
  #needsPositions = false;
  readonly #maxPollRecords: number;
  readonly #direct = {
    moved: [] as PartitionState[],
    answered: (responses: FetchedPartition[]) => this.#fetched(responses),
    send: () => this.#send([], FetchEpoch.INCREMENTAL),
  };

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly owner: {
      wake(): void;
      fetchCommitted(partitions: TopicPartitions): void;
      fail(error: string): void;
    },
  ) {
    this.#maxPollRecords = spec.settings["max.poll.records"];
    this.#client = new BrokerClient("data", spec, ports, () => this.#endSession());
  }

  add(set: TopicPartitions): void {
    this.#partitions.select(set, (topic, partition) => {
      const entry: PartitionState = { topic, partition, state: "assigned", offset: -1, fetchedTo: -1, alone: NONE };
      entry.alone = [entry];
      return entry;
    });
    this.#needsPositions = true;
    this.#list = this.#partitions.values();
  }

  /** Stops fetching these partitions. Their positions are kept for a last commit. */
  stop(set: TopicPartitions): void {
    for (const entry of this.#partitions.select(set)) entry.state = "stopped";
    this.#endSession();
  }

  remove(set: TopicPartitions): void {
    this.stop(set);
    for (const { topic, partition } of this.#partitions.select(set)) this.#partitions.delete(topic, partition);
    this.#list = this.#partitions.values();
  }

  /** Lists the positions that are known. */
  positions(only?: TopicPartitions): TopicOffsets[] {
    const topics: TopicOffsets[] = [];
    for (const { topic, partition, offset } of only ? this.#partitions.select(only) : this.#list) {
      if (offset < 0) continue;
      const position = { partitionIndex: partition, committedOffset: offset };
      const last = topics.at(-1);
      if (last?.name === topic) last.partitions.push(position);
      else topics.push({ name: topic, partitions: [position] });
    }
    return topics;
  }

  /** Returns up to `limit` records, one partition after another, and fetches more if none are left. */
  poll(limit = this.#maxPollRecords): OffsetRange[] {
    const buffered = this.#buffered;
    let ranges: OffsetRange[] | null = null;
    let room = limit;
    let emptied = 0;
    for (; emptied < buffered.length && room > 0; emptied++) {
      const entry = buffered[emptied] as PartitionState;
      if (entry.state !== "fetching") continue;
      const to = Math.min(entry.fetchedTo, entry.offset + room);
      const range = { topic: entry.topic, partition: entry.partition, from: entry.offset, to };
      if (ranges) ranges.push(range);
      else ranges = [range];
      room -= to - entry.offset;
      entry.offset = to;
      if (to < entry.fetchedTo) break;
    }
    if (emptied > 0) this.#buffered = emptied === buffered.length ? NONE : buffered.slice(emptied);
    this.refill();
    return ranges ?? [];
  }

  get hasRecords(): boolean {
    return this.#buffered.length > 0;
  }

  /** Whether the next fetch continues the session, and no other request is needed. */
  get isSteady(): boolean {
    return this.#answered !== null && !this.#needsPositions;
  }

  get lastFetch(): FetchState {
    return this.#lastFetch;
  }

  /** The Java client and KafkaJS send a broker the next fetch only when they have no records from it left. */
  refill(): void {
    if (this.#needsPositions) this.#findPositions();
    if (this.#lastFetch !== "in-flight" && this.#buffered.length === 0) this.#fetch();
  }

  /** Returns all records in memory, as one range for each partition. They stay until `advance` or `discard`. */
  peek(): OffsetRange[] {
    this.#buffered = this.#buffered.filter((entry) => entry.state === "fetching" && entry.offset < entry.fetchedTo);
    return this.#buffered.map(({ topic, partition, offset, fetchedTo }) => ({
      topic,
      partition,
      from: offset,
      to: fetchedTo,
    }));
  }

  advance(done: OffsetRange[]): void {
    for (const { topic, partition, to } of done) {
      const entry = this.#partitions.get(topic, partition);
      if (entry) entry.offset = to;
    }
  }

  discard(): void {
    this.#buffered = [];
  }

  takeCommitted(topics: TopicOffsets[]): void {
    const found: PartitionState[] = [];
    for (const { name, partitions } of topics) {
      for (const { partitionIndex, committedOffset } of partitions) {
        const entry = this.#partitions.get(name, partitionIndex);
        if (entry?.state !== "awaiting-committed") continue;
        entry.offset = committedOffset;
        if (committedOffset >= 0) found.push(entry);
        else this.#needReset(entry);
      }
    }
    this.#startFetching(found, false);
  }

  #needReset(entry: PartitionState): void {
    entry.state = "needs-reset";
    this.#endSession();
    this.#needsPositions = true;
  }

  #startFetching(entries: PartitionState[], wereReset: boolean): void {
    if (entries.length === 0) return;
    for (const entry of entries) entry.state = "fetching";
    this.#endSession();
    const reset = wereReset ? entries.map(({ topic, partition, offset }) => ({ topic, partition, offset })) : [];
    this.ports.report({ type: "positioned", partitions: groupByTopic(entries), reset });
  }

  #findPositions(): void {
    this.#needsPositions = false;
    const fresh = this.#list.filter(({ state }) => state === "assigned");
    for (const entry of fresh) entry.state = "awaiting-committed";
    if (fresh.length > 0) this.owner.fetchCommitted(groupByTopic(fresh));

    const lacking = this.#list.filter(({ state }) => state === "needs-reset");
    if (lacking.length === 0) return;
    const policy = this.spec.settings["auto.offset.reset"];
    if (policy === "none") {
      this.owner.fail("NoOffsetForPartitionException");
      return;
    }
    for (const entry of lacking) entry.state = "awaiting-reset";
    const timestamp = policy === "earliest" ? EARLIEST_TIMESTAMP : LATEST_TIMESTAMP;
    const topics = lacking.map(({ topic, partition }) => ({
      name: topic,
      partitions: [{ partitionIndex: partition, timestamp }],
    }));
    this.#client.send("ListOffsets", { topics }, (reply) => {
      const found = lacking.filter((entry, index) => {
        if (entry.state !== "awaiting-reset") return false;
        entry.offset = reply?.topics[index]?.partitions[0]?.offset ?? -1;
        if (entry.offset < 0) this.#needReset(entry);
        return entry.offset >= 0;
      });
      this.#startFetching(found, true);
      this.owner.wake();
    });
  }

  #endSession(): void {
    this.#answered = null;
  }

  #fetch(): void {
    if (this.#answered && this.#sendsDirectly(this.#answered)) return;
    const named = this.#answered ?? this.#list.filter(({ state }) => state === "fetching");
    const epoch = this.#answered ? FetchEpoch.INCREMENTAL : FetchEpoch.FULL;
    if (named.length === 0 && epoch === FetchEpoch.FULL) return;
    this.#answered = NONE;
    this.#send(named, epoch);
  }

  #send(named: PartitionState[], sessionEpoch: number): void {
    this.#lastFetch = "in-flight";
    this.#client.send("Fetch", this.#requestFor(named, sessionEpoch), (reply) => this.#fetched(reply?.responses));
  }

  #sendsDirectly(moved: PartitionState[]): boolean {
    this.#direct.moved = moved;
    if (!this.ports.shortcuts?.fetch(this.#direct)) return false;
    this.#lastFetch = "in-flight";
    return true;
  }

  #requestFor(entries: PartitionState[], sessionEpoch: number): FetchRequest {
    const { settings } = this.spec;
    const partitionMaxBytes = settings["max.partition.fetch.bytes"];
    const topics: FetchRequest["topics"] = [];
    for (const { topic, partition, offset } of entries) {
      const asked = { partition, fetchOffset: offset, partitionMaxBytes };
      const last = topics.at(-1);
      if (last?.topic === topic) last.partitions.push(asked);
      else topics.push({ topic, partitions: [asked] });
    }
    return { maxWaitMs: settings["fetch.max.wait.ms"], sessionEpoch, topics };
  }

  /** `responses` is undefined if the connection was lost. */
  #fetched(responses: FetchedPartition[] | undefined): void {
    this.#lastFetch = responses ? "answered" : "lost";
    if (this.#answered) this.#answered = NONE;
    for (const { topic, partitionIndex, errorCode, fetchOffset, nextOffset } of responses ?? []) {
      const entry = this.#partitions.get(topic, partitionIndex);
      if (entry && this.#answered) this.#answered = withLast(this.#answered, entry);
      if (entry?.state !== "fetching" || entry.offset !== fetchOffset) continue;
      if (errorCode === Code.OFFSET_OUT_OF_RANGE) this.#needReset(entry);
      if (errorCode !== Code.NONE) continue;
      entry.fetchedTo = nextOffset;
      this.#buffered = withLast(this.#buffered, entry);
    }
    this.owner.wake();
  }
}
