// Passes on what users' programs write to a real cluster, as a consumer with `isolation.level=read_committed` gets it.
// It follows the transaction markers itself. Such a consumer would also be held up by another producer's open
// transaction, and the time at which it got a record would then not be when that record was finished.
import { BatchInspector } from "../../coordinator/wire/batch-inspector.ts";
import type { BatchAppended, BatchProduced } from "../../model/control.ts";
import type { OffsetRange } from "../../model/events.ts";
import { RecordIds } from "../../model/record-ids.ts";
import type { TopicSpec } from "../../model/scenario.ts";
import type { Clock } from "../../ports/ports.ts";
import { commits, type FetchedBatch } from "../../protocol/wire/fetched-batches.ts";
import { append } from "../../util/collections.ts";

/** How long a batch waits for the gateway to say who wrote it. It never does for a Produce request with `acks=0`. */
const WRITER_TIMEOUT_MS = 200;

interface OutputListener {
  produced(batch: BatchProduced, atMs: number): void;
  /** These offsets hold a transaction marker or aborted records, so a program has nothing to do for them. */
  unused(range: OffsetRange): void;
}

interface Written extends OffsetRange {
  /** Null for a batch whose records do not matter. */
  content: Pick<BatchProduced, "ids" | "texts"> | null;
  producerId: number;
}

function placeOf(topic: string, partition: number, number: number): string {
  return `${number} ${partition} ${topic}`;
}

export class CommittedOutput {
  readonly #inspector: BatchInspector;
  /** The batches of each open transaction, by partition and producer id. */
  readonly #open = new Map<string, Written[]>();
  /** In the order in which they were committed. */
  readonly #held: { batch: Written; atMs: number }[] = [];
  /** The member that wrote each batch that has not been passed on yet, by partition and base offset. */
  readonly #writers = new Map<string, string>();
  readonly #writersByProducer = new Map<number, string>();
  #sequence = 0;

  constructor(
    topics: TopicSpec[],
    private readonly doneTopics: string[],
    runId: string,
    private readonly clock: Clock,
    private readonly listener: OutputListener,
  ) {
    const withIds = topics.flatMap(({ name, records }) => (records ? [name] : []));
    this.#inspector = new BatchInspector({ topics, doneTopics }, new RecordIds(runId, withIds));
  }

  appended({ member, topic, partition, baseOffset }: BatchAppended): void {
    this.#writers.set(placeOf(topic, partition, baseOffset), member);
  }

  /** Takes each partition's batches in the order of their offsets. */
  add(topic: string, partition: number, fetched: FetchedBatch): void {
    const range = { topic, partition, from: fetched.baseOffset, to: fetched.nextOffset };
    const transaction = placeOf(topic, partition, fetched.producerId);
    if (fetched.isControl) {
      const batches = this.#open.get(transaction) ?? [];
      this.#open.delete(transaction);
      const isCommit = commits(fetched);
      for (const batch of batches) isCommit ? this.#hold(batch) : this.#discard(batch);
      this.#markUnused(range);
      return;
    }
    const { keys, ...content } = this.#inspector.inspect({ name: topic }, fetched.bytes, fetched) ?? { ids: [] };
    // A program may read a record before its transaction is committed, so its key must be known at once.
    if (keys) this.listener.produced(this.#report(range, "", { ids: [], keys }), this.clock.nowMs());
    const batch = {
      ...range,
      content: this.doneTopics.includes(topic) ? content : null,
      producerId: fetched.producerId,
    };
    if (fetched.isTransactional) append(this.#open, transaction, batch);
    else this.#hold(batch);
  }

  /** Passes on the batches that were committed by then. The keys of the records that they name are known by now. */
  releaseUntil(timeMs: number): void {
    const isReady = ({ batch, atMs }: { batch: Written; atMs: number }): boolean =>
      atMs <= timeMs && (this.#writerOf(batch) !== undefined || atMs + WRITER_TIMEOUT_MS <= timeMs);
    const firstWaiting = this.#held.findIndex((each) => !isReady(each));
    for (const { batch, atMs } of this.#held.splice(0, firstWaiting < 0 ? Infinity : firstWaiting)) {
      const { topic, partition, from, to, content, producerId } = batch;
      const member = this.#writerOf(batch) ?? "";
      this.#writers.delete(placeOf(topic, partition, from));
      if (producerId >= 0 && member !== "") this.#writersByProducer.set(producerId, member);
      if (content) this.listener.produced(this.#report({ topic, partition, from, to }, member, content), atMs);
    }
  }

  /** Whether a batch that was committed by then is still held back. */
  holdsFrom(timeMs: number): boolean {
    return (this.#held[0]?.atMs ?? Infinity) <= timeMs;
  }

  /** What the transactions that are still open have written to the done topics. */
  uncommitted(): Pick<BatchProduced, "ids" | "texts">[] {
    return [...this.#open.values()].flat().flatMap(({ content }) => content ?? []);
  }

  #writerOf({ topic, partition, from, producerId }: Written): string | undefined {
    return this.#writers.get(placeOf(topic, partition, from)) ?? this.#writersByProducer.get(producerId);
  }

  #hold(batch: Written): void {
    if (batch.content) this.#held.push({ batch, atMs: this.clock.nowMs() });
  }

  #discard({ topic, partition, from, to }: Written): void {
    this.#writers.delete(placeOf(topic, partition, from));
    this.#markUnused({ topic, partition, from, to });
  }

  #markUnused(range: OffsetRange): void {
    if (!this.doneTopics.includes(range.topic)) this.listener.unused(range);
  }

  #report(range: OffsetRange, member: string, content: Pick<BatchProduced, "ids" | "keys" | "texts">): BatchProduced {
    return { type: "batch-produced", sequence: ++this.#sequence, member, ...range, ...content };
  }
}
