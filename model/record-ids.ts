// The ids that replace `${id}` in generated records. An id encodes its record's place, so finding one needs no table.
import { hash } from "node:crypto";
import type { OffsetRange } from "./events.ts";
import type { RecordTemplate, TopicSpec } from "./scenario.ts";

export interface RecordPosition {
  topic: string;
  partition: number;
  offset: number;
}

/**
 * An id has the shape of a version 4 UUID: `cccccccc-cccc-4ttt-8ppp-ppoooooooooo`, in hexadecimal digits.
 * `p` is the partition, `o` the offset and `t` a hash of the topic. `c` is a 48-bit checksum over these and the run's
 * id, which another UUID matches only by a chance of 1 in 2^48.
 */
const ID_PATTERN = /[\da-f]{8}-[\da-f]{4}-4([\da-f]{3})-8([\da-f]{3})-([\da-f]{2})([\da-f]{10})/gi;

// biome-ignore lint/suspicious/noTemplateCurlyInString: This is what users write in a records file.
export const ID_PLACEHOLDER = "${id}";

export function hasIdPlaceholder({ key, value, headers }: RecordTemplate): boolean {
  return [key, value, ...headers.map(([, text]) => text)].some((text) => text?.includes(ID_PLACEHOLDER));
}

/** Whether the topic's records can be recognised in what a program writes. */
export function hasIds({ id, records = [] }: TopicSpec): boolean {
  return id === "key" || records.some(hasIdPlaceholder);
}

function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

function topicHash(topic: string): string {
  return hash("sha256", topic).slice(0, 3);
}

/** Makes and finds the record ids of one run. */
export class RecordIds {
  readonly #topicsByHash = new Map<string, string[]>();

  /** `find` looks for the ids of `topics` only. */
  constructor(
    private readonly runId: string,
    topics: string[],
  ) {
    for (const topic of new Set(topics)) {
      const key = topicHash(topic);
      this.#topicsByHash.set(key, [...(this.#topicsByHash.get(key) ?? []), topic]);
    }
  }

  idOf({ topic, partition, offset }: RecordPosition): string {
    const place = hex(partition, 5) + hex(offset, 10);
    const sum = hash("sha256", `${this.runId} ${topic} ${place}`);
    return `${sum.slice(0, 8)}-${sum.slice(8, 12)}-4${topicHash(topic)}-8${place.slice(0, 3)}-${place.slice(3)}`;
  }

  /** Returns each record whose id is in the text, in any letter case. An id that is repeated counts once. */
  find(text: string): RecordPosition[] {
    const found = new Map<string, RecordPosition>();
    for (const [match, hashed = "", high, low, offsetDigits = ""] of text.matchAll(ID_PATTERN)) {
      const id = match.toLowerCase();
      const partition = Number.parseInt(`${high}${low}`, 16);
      const offset = Number.parseInt(offsetDigits, 16);
      for (const topic of this.#topicsByHash.get(hashed.toLowerCase()) ?? []) {
        const position = { topic, partition, offset };
        if (this.idOf(position) === id) found.set(id, position);
      }
    }
    return [...found.values()];
  }
}

export function* positionsOf(ranges: OffsetRange[]): Generator<RecordPosition> {
  for (const { topic, partition, from, to } of ranges) {
    for (let offset = from; offset < to; offset++) yield { topic, partition, offset };
  }
}

/** Merges consecutive offsets into ranges. A position that is repeated is in as many ranges. */
export function toRanges(positions: RecordPosition[]): OffsetRange[] {
  const ranges: OffsetRange[] = [];
  const latest = new Map<string, OffsetRange>();
  for (const { topic, partition, offset } of positions) {
    const key = `${partition} ${topic}`;
    const range = latest.get(key);
    if (range?.to === offset) {
      range.to++;
    } else {
      const started = { topic, partition, from: offset, to: offset + 1 };
      ranges.push(started);
      latest.set(key, started);
    }
  }
  return ranges;
}
