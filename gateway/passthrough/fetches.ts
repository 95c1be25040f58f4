import type { OffsetRange } from "../../model/events.ts";
import { unlessMalformed } from "../../protocol/consumer-protocol.ts";
import type { WireReplyBody, WireRequestBody } from "../../protocol/wire/apis.ts";
import { fetchedBatches } from "../../protocol/wire/fetched-batches.ts";
import type { KnownTopics } from "./known-topics.ts";

/** Follows the fetches of one connection. In a fetch session, a request names only the partitions that have changed. */
export class Fetches {
  /** Each topic's fetch offsets, by partition. */
  readonly #positions = new Map<string, Map<number, number>>();

  constructor(private readonly topics: KnownTopics) {}

  requested({ sessionEpoch, topics, forgottenTopicsData }: WireRequestBody<"Fetch">): void {
    if (sessionEpoch <= 0) this.#positions.clear();
    for (const forgotten of forgottenTopicsData) {
      for (const partition of forgotten.partitions) this.#positions.get(this.#nameOf(forgotten))?.delete(partition);
    }
    for (const fetched of topics) {
      const positions = this.#positions.get(this.#nameOf(fetched)) ?? new Map();
      this.#positions.set(this.#nameOf(fetched), positions);
      for (const { partition, fetchOffset } of fetched.partitions) positions.set(partition, fetchOffset);
    }
  }

  /** All that the last request asked for, with or without naming it. */
  positions(): { topic: string; partitions: { partition: number; fetchOffset: number }[] }[] {
    return Array.from(this.#positions, ([topic, offsets]) => ({
      topic,
      partitions: Array.from(offsets, ([partition, fetchOffset]) => ({ partition, fetchOffset })),
    }));
  }

  deliveredBy({ responses }: WireReplyBody<"Fetch">): OffsetRange[] {
    return responses.flatMap((response) => {
      const topic = this.#nameOf(response);
      return response.partitions.flatMap(({ partitionIndex: partition, records }) => {
        // Records in an older format pass too, but are not reported.
        const batches = records && unlessMalformed(() => [...fetchedBatches(records)]);
        const [first, last] = [batches?.[0], batches?.at(-1)];
        if (!first || !last) return [];
        // The broker sends whole batches, and the client skips the records before its position.
        const from = this.#positions.get(topic)?.get(partition) ?? first.baseOffset;
        return from < last.nextOffset ? { topic, partition, from, to: last.nextOffset } : [];
      });
    });
  }

  #nameOf({ topic, topicId }: { topic: string; topicId: string }): string {
    return topic || (this.topics.nameOf(topicId) ?? topicId);
  }
}
