import type { ReplyBody } from "../protocol/messages.ts";
import type { Topics } from "./topics.ts";

type Respond = (reply: ReplyBody<"Fetch">) => void;

/** Kafka's default `fetch.max.bytes`. */
const FETCH_MAX_BYTES = 50 * 2 ** 20;

/**
 * The lab's members fetch ranges of offsets, which take only a few bytes. On a throttled link size matters, so there
 * each reply is padded to the size of its records.
 */
export class FetchPayloads {
  /** The members whose data link is throttled. */
  readonly members = new Set<string>();
  /**
   * All replies share this buffer. With a new one for each, `run --sim` takes 5.2 s of CPU time instead of 0.7 s for
   * five minutes of 6 members that read 80 MB/s of records through links of 10 MB/s.
   */
  #zeros = new Uint8Array(0);

  constructor(private readonly topics: Topics) {}

  /** Pads the reply if the member's link is throttled now. A fetch that is already parked stays unpadded. */
  wrap(member: string, respond: Respond): Respond {
    return this.members.has(member) ? (reply) => respond(this.#fill(reply)) : respond;
  }

  #fill({ responses: whole }: ReplyBody<"Fetch">): ReplyBody<"Fetch"> {
    // When a reply is full, Kafka rotates through the partitions. Here each is cut by the same share.
    const share = Math.min(1, FETCH_MAX_BYTES / this.#bytesOf(whole));
    const responses = whole.map((each) => ({
      ...each,
      nextOffset: each.fetchOffset + Math.ceil(share * (each.nextOffset - each.fetchOffset)),
    }));
    const bytes = Math.min(this.#bytesOf(responses), FETCH_MAX_BYTES);
    if (bytes > this.#zeros.length) this.#zeros = new Uint8Array(Math.min(2 * bytes, FETCH_MAX_BYTES));
    return { responses, payload: this.#zeros.subarray(0, bytes) };
  }

  #bytesOf(responses: ReplyBody<"Fetch">["responses"]): number {
    let bytes = 0;
    for (const { topic, fetchOffset, nextOffset } of responses)
      bytes += (nextOffset - fetchOffset) * (this.topics.named(topic)?.spec.recordBytes ?? 0);
    return bytes;
  }
}
