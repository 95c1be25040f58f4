import type { MemberSpec } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { Code } from "../../protocol/errors.ts";
import {
  EARLIEST_TIMESTAMP,
  FetchEpoch,
  LATEST_TIMESTAMP,
  type ReplyBody,
  type RequestBody,
  type TopicOffsets,
} from "../../protocol/messages.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { groupByTopic, type TopicPartitions } from "../../protocol/partitions.ts";
import { BrokerClient, type ThreadPorts } from "../broker-client.ts";
import type { Positions } from "../thread-messages.ts";
import { offsetsOf, type Position, PositionLedger } from "./position-ledger.ts";

type FetchRequest = RequestBody<"Fetch">;

type FetchState = "in-flight" | "answered" | "lost";

interface Slot extends Position {
  state: "assigned" | "awaiting-committed" | "needs-reset" | "awaiting-reset" | "fetching" | "stopped";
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
  readonly #ledger = new PositionLedger();
  /** The slots that the last reply named. Null when the next fetch must be a full one, which opens a new session. */
  #answered: Slot[] | null = null;
  /** Names nothing, since nothing came last time. */
  readonly #idleFetch: FetchRequest;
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
    this.#client = new BrokerClient("data", spec, ports, () => this.#endSession());
    this.#idleFetch = this.#requestFor([], FetchEpoch.INCREMENTAL);
  }

  add(set: TopicPartitions): void {
    this.#slots.select(set, (topic, partition) => ({
      topic,
      partition,
      state: "assigned",
      offset: -1,
      topicAt: -1,
      partitionAt: -1,
      moved: false,
      fetchedTo: -1,
    }));
    this.#unpositioned = true;
    this.#list = this.#slots.values();
  }

  /** The positions stay, for a last commit. */
  stop(set: TopicPartitions): void {
    for (const slot of this.#slots.select(set)) slot.state = "stopped";
    this.#endSession();
  }

  remove(set: TopicPartitions): void {
    this.stop(set);
    for (const { topic, partition } of this.#slots.select(set)) this.#slots.delete(topic, partition);
    this.#list = this.#slots.values();
    this.#ledger.relist();
  }

  positions(only?: TopicPartitions): TopicOffsets[] {
    return offsetsOf(only ? this.#slots.select(only) : this.#list);
  }

  /** For a commit of all positions. It must be posted, since the next one builds on it. */
  takePositions(): TopicOffsets[] | Positions {
    return this.#ledger.take(this.#list);
  }

  /** Hands out up to `max.poll.records`, one partition after another, and asks for what is missing. */
  poll(): OffsetRange[] {
    const ranges: OffsetRange[] = [];
    let room = this.spec.settings["max.poll.records"];
    for (let slot = this.#buffered[0]; slot && room > 0; slot = this.#buffered[0]) {
      if (slot.state === "fetching") {
        const to = Math.min(slot.fetchedTo, slot.offset + room);
        ranges.push({ topic: slot.topic, partition: slot.partition, from: slot.offset, to });
        room -= to - slot.offset;
        this.#ledger.move(slot, to);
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
    this.#buffered = this.#buffered.filter((slot) => slot.state === "fetching" && slot.offset < slot.fetchedTo);
    return this.#buffered.map(({ topic, partition, offset, fetchedTo }) => ({
      topic,
      partition,
      from: offset,
      to: fetchedTo,
    }));
  }

  advance(done: OffsetRange[]): void {
    for (const { topic, partition, to } of done) {
      const slot = this.#slots.get(topic, partition);
      if (slot) this.#ledger.move(slot, to);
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
        this.#ledger.seek(slot, committedOffset);
        if (committedOffset >= 0) found.push(slot);
        else this.#needReset(slot);
      }
    }
    this.#startFetching(found, false);
  }

  #needReset(slot: Slot): void {
    slot.state = "needs-reset";
    this.#endSession();
    this.#unpositioned = true;
  }

  #startFetching(slots: Slot[], wereReset: boolean): void {
    if (slots.length === 0) return;
    for (const slot of slots) slot.state = "fetching";
    this.#endSession();
    const reset = wereReset ? slots.map(({ topic, partition, offset }) => ({ topic, partition, offset })) : [];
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
        this.#ledger.seek(slot, reply?.topics[index]?.partitions[0]?.offset ?? -1);
        if (slot.offset < 0) this.#needReset(slot);
        return slot.offset >= 0;
      });
      this.#startFetching(found, true);
      this.owner.wake();
    });
  }

  #endSession(): void {
    this.#answered = null;
  }

  #fetch(): void {
    const named = this.#answered ?? this.#list.filter(({ state }) => state === "fetching");
    const epoch = this.#answered ? FetchEpoch.INCREMENTAL : FetchEpoch.FULL;
    if (named.length === 0 && epoch === FetchEpoch.FULL) return;
    if (named.length > 0) this.#answered = [];
    this.#lastFetch = "in-flight";
    this.#client.send("Fetch", named.length > 0 ? this.#requestFor(named, epoch) : this.#idleFetch, this.#fetched);
  }

  #requestFor(slots: Slot[], sessionEpoch: number): FetchRequest {
    const { settings } = this.spec;
    const partitionMaxBytes = settings["max.partition.fetch.bytes"];
    const topics: FetchRequest["topics"] = [];
    for (const { topic, partition, offset } of slots) {
      const asked = { partition, fetchOffset: offset, partitionMaxBytes };
      const last = topics.at(-1);
      if (last?.topic === topic) last.partitions.push(asked);
      else topics.push({ topic, partitions: [asked] });
    }
    return { maxWaitMs: settings["fetch.max.wait.ms"], sessionEpoch, topics };
  }

  readonly #fetched = (reply: ReplyBody<"Fetch"> | null): void => {
    this.#lastFetch = reply ? "answered" : "lost";
    for (const { topic, partitionIndex, errorCode, fetchOffset, nextOffset } of reply?.responses ?? []) {
      const slot = this.#slots.get(topic, partitionIndex);
      if (slot) this.#answered?.push(slot);
      if (slot?.state !== "fetching" || slot.offset !== fetchOffset) continue;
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
