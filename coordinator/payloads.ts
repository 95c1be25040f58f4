import type { ReplyBody } from "../protocol/messages.ts";
import type { Topics } from "./topics.ts";

type Respond = (reply: ReplyBody<"Fetch">) => void;

/** Kafka's default `fetch.max.bytes`. */
const FETCH_MAX_BYTES = 50 * 2 ** 20;

/**
 * The lab's members fetch ranges of offsets, which cost next to nothing to send. On a throttled link their size is what
 * matters, so there a reply also carries as many bytes as its records have, and the network does the rest.
 */
export class Payloads {
  /** The members whose data link is throttled. */
  readonly members = new Set<string>();
  #zeros = new Uint8Array(0);

  constructor(private readonly topics: Topics) {}

  /** A fetch that was parked before the throttle came goes without, so that all others cost nothing. */
  around(member: string, respond: Respond): Respond {
    return this.members.has(member) ? (reply) => respond(this.#fill(reply)) : respond;
  }

  #fill({ responses: whole }: ReplyBody<"Fetch">): ReplyBody<"Fetch"> {
    // Kafka lets partitions take turns at a full reply. Here each gives up the same share of its records.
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
