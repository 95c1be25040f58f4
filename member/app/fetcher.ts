import type { MemberSpec } from "../../protocol/control.ts";
import { Code } from "../../protocol/errors.ts";
import type { OffsetRange } from "../../protocol/events.ts";
import {
  EARLIEST_TIMESTAMP,
  LATEST_TIMESTAMP,
  type ReplyBody,
  type RequestBody,
  type TopicOffsets,
} from "../../protocol/messages.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { groupByTopic, type TopicPartitions } from "../../protocol/partitions.ts";
import { BrokerClient, type ThreadPorts } from "../broker-client.ts";

type FetchRequest = RequestBody<"Fetch">;
type Cursor = FetchRequest["topics"][number]["partitions"][number];

type FetchState = "in-flight" | "answered" | "lost";

interface Slot {
  topic: string;
  partition: number;
  state: "assigned" | "awaiting-committed" | "needs-reset" | "awaiting-reset" | "fetching" | "stopped";
  /**
   * Its `fetchOffset` is the position: the next offset to hand out, or -1 until that is known. Every fetch carries
   * this same object, which is safe because a position moves only while no fetch is out.
   */
  cursor: Cursor;
  /** Records up to here are in memory. */
  fetchedTo: number;
}

/** The partitions that this member believes it owns, their positions, and the records fetched for them. */
export class Fetcher {
  readonly #client: BrokerClient;
  readonly #slots = new PartitionTable<Slot>();
  /** The same slots, with each topic's together. */
  #list: Slot[] = [];
  /** Those with records in memory, in the order in which they came. */
  #buffered: Slot[] = [];
  /** Null once the set of fetching partitions has changed. */
  #request: FetchRequest | null = null;
  #lastFetch: FetchState = "answered";
  #unpositioned = false;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ThreadPorts,
    private readonly owner: {
      wake(): void;
      onlyWaits(): boolean;
      fetchCommitted(partitions: TopicPartitions): void;
      fail(error: string): void;
    },
  ) {
    this.#client = new BrokerClient("data", spec, ports);
  }

  add(set: TopicPartitions): void {
    const partitionMaxBytes = this.spec.settings["max.partition.fetch.bytes"];
    this.#slots.select(set, (topic, partition) => ({
      topic,
      partition,
      state: "assigned",
      cursor: { partition, fetchOffset: -1, partitionMaxBytes },
      fetchedTo: -1,
    }));
    this.#unpositioned = true;
    this.#list = this.#slots.values();
  }

  /** The positions stay, for a last commit. */
  stop(set: TopicPartitions): void {
    for (const slot of this.#slots.select(set)) slot.state = "stopped";
    this.#request = null;
  }

  remove(set: TopicPartitions): void {
    this.stop(set);
    for (const { topic, partition } of this.#slots.select(set)) this.#slots.delete(topic, partition);
    this.#list = this.#slots.values();
  }

  positions(only?: TopicPartitions): TopicOffsets[] {
    const topics: TopicOffsets[] = [];
    let last: TopicOffsets | undefined;
    for (const { topic, partition, cursor } of only ? this.#slots.select(only) : this.#list) {
      if (cursor.fetchOffset < 0) continue;
      if (last?.name !== topic) {
        last = { name: topic, partitions: [] };
        topics.push(last);
      }
      last.partitions.push({ partitionIndex: partition, committedOffset: cursor.fetchOffset });
    }
    return topics;
  }

  /** Hands out up to `max.poll.records`, one partition after another, and asks for what is missing. */
  poll(): OffsetRange[] {
    const ranges: OffsetRange[] = [];
    let room = this.spec.settings["max.poll.records"];
    for (let slot = this.#buffered[0]; slot && room > 0; slot = this.#buffered[0]) {
      if (slot.state === "fetching") {
        const to = Math.min(slot.fetchedTo, slot.cursor.fetchOffset + room);
        ranges.push({ topic: slot.topic, partition: slot.partition, from: slot.cursor.fetchOffset, to });
        room -= to - slot.cursor.fetchOffset;
        slot.cursor.fetchOffset = to;
        if (to < slot.fetchedTo) break;
      }
      this.#buffered.shift();
    }
    this.refill();
    return ranges;
  }

  get lastFetch(): FetchState {
    return this.#lastFetch;
  }

  /** The Java client and KafkaJS ask a broker for more only once they hold nothing from it. */
  refill(): void {
    if (this.#unpositioned) this.#findPositions();
    if (this.#lastFetch !== "in-flight" && this.#buffered.length === 0) this.#fetch();
  }

  /** All records in memory, a range a partition. They stay there until `advance` or `discard`. */
  peek(): OffsetRange[] {
    this.#buffered = this.#buffered.filter(
      (slot) => slot.state === "fetching" && slot.cursor.fetchOffset < slot.fetchedTo,
    );
    return this.#buffered.map(({ topic, partition, cursor, fetchedTo }) => ({
      topic,
      partition,
      from: cursor.fetchOffset,
      to: fetchedTo,
    }));
  }

  advance(done: OffsetRange[]): void {
    for (const { topic, partition, to } of done) {
      const slot = this.#slots.get(topic, partition);
      if (slot) slot.cursor.fetchOffset = to;
    }
  }

  discard(): void {
    this.#buffered = [];
  }

  takeCommitted(topics: TopicOffsets[]): void {
    const found: Slot[] = [];
    for (const { name, partitions } of topics) {
      for (const { partitionIndex, committedOffset } of partitions) {
        const slot = this.#slots.get(name, partitionIndex);
        if (slot?.state !== "awaiting-committed") continue;
        slot.cursor.fetchOffset = committedOffset;
        if (committedOffset >= 0) found.push(slot);
        else this.#needReset(slot);
      }
    }
    this.#startFetching(found, false);
  }

  #needReset(slot: Slot): void {
    slot.state = "needs-reset";
    this.#request = null;
    this.#unpositioned = true;
  }

  #startFetching(slots: Slot[], wereReset: boolean): void {
    if (slots.length === 0) return;
    for (const slot of slots) slot.state = "fetching";
    this.#request = null;
    const reset = wereReset
      ? slots.map(({ topic, partition, cursor }) => ({ topic, partition, offset: cursor.fetchOffset }))
      : [];
    this.ports.report({ type: "positioned", partitions: groupByTopic(slots), reset });
  }

  #findPositions(): void {
    this.#unpositioned = false;
    const fresh = this.#list.filter(({ state }) => state === "assigned");
    for (const slot of fresh) slot.state = "awaiting-committed";
    if (fresh.length > 0) this.owner.fetchCommitted(groupByTopic(fresh));

    const lacking = this.#list.filter(({ state }) => state === "needs-reset");
    if (lacking.length === 0) return;
    const policy = this.spec.settings["auto.offset.reset"];
    if (policy === "none") {
      this.owner.fail("NoOffsetForPartitionException");
      return;
    }
    for (const slot of lacking) slot.state = "awaiting-reset";
    const timestamp = policy === "earliest" ? EARLIEST_TIMESTAMP : LATEST_TIMESTAMP;
    const topics = lacking.map(({ topic, partition }) => ({
      name: topic,
      partitions: [{ partitionIndex: partition, timestamp }],
    }));
    this.#client.send("ListOffsets", { topics }, (reply) => {
      const found = lacking.filter((slot, index) => {
        if (slot.state !== "awaiting-reset") return false;
        slot.cursor.fetchOffset = reply?.topics[index]?.partitions[0]?.offset ?? -1;
        if (slot.cursor.fetchOffset < 0) this.#needReset(slot);
        return slot.cursor.fetchOffset >= 0;
      });
      this.#startFetching(found, true);
      this.owner.wake();
    });
  }

  #fetch(): void {
    this.#request ??= {
      maxWaitMs: this.spec.settings["fetch.max.wait.ms"],
      topics: groupByTopic(this.#list.filter(({ state }) => state === "fetching")).map((set) => ({
        topic: set.topic,
        partitions: this.#slots.select([set]).map(({ cursor }) => cursor),
      })),
    };
    if (this.#request.topics.length === 0) return;
    this.#lastFetch = "in-flight";
    this.#client.send("Fetch", this.#request, this.#fetched);
  }

  readonly #fetched = (reply: ReplyBody<"Fetch"> | null): void => {
    this.#lastFetch = reply ? "answered" : "lost";
    for (const { topic, partitionIndex, errorCode, fetchOffset, nextOffset } of reply?.responses ?? []) {
      const slot = this.#slots.get(topic, partitionIndex);
      if (slot?.state !== "fetching" || slot.cursor.fetchOffset !== fetchOffset) continue;
      if (errorCode === Code.OFFSET_OUT_OF_RANGE) this.#needReset(slot);
      if (errorCode !== Code.NONE) continue;
      slot.fetchedTo = nextOffset;
      this.#buffered.push(slot);
    }
    // A poll that is only waiting would do nothing else, and most fetches of a large group come back empty.
    if (reply?.responses.length === 0 && this.owner.onlyWaits()) this.refill();
    else this.owner.wake();
  };
}
