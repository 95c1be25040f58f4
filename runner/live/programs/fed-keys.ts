// The keys of the records that were produced to topics with `id: key`, and how to find them in a text.
import type { OffsetRange } from "../../../model/events.ts";
import { type RecordPosition, toRanges } from "../../../model/record-ids.ts";
import { PartitionTable } from "../../../protocol/partition-table.ts";

/** Each key costs about 200 bytes of memory. Later keys are not kept, and their records are undecided. */
const MAX_KEYS = 2_000_000;
/** A key this long does not occur by chance, so it counts even with letters next to it, as in Avro's binary form. */
const UNMISTAKABLE_CHARS = 16;
const WORD_CHARACTER = /[A-Za-z0-9]/;

/** A key such as `42` or `ok` would be found in amounts, times and ordinary words. */
function isDistinctive(key: string): boolean {
  return !key.includes("\uFFFD") && (key.length >= 8 || (key.length >= 3 && /\d/.test(key) && /[A-Za-z]/.test(key)));
}

export class FedKeys {
  /** Null for a key that several records have. */
  readonly #positions = new Map<string, RecordPosition | null>();
  /** The keys that identify their records, by offset. */
  readonly #keys = new PartitionTable<(string | undefined)[]>();
  readonly #firstCharacters = new Set<string>();
  /** Longest first. */
  #lengths: number[] = [];

  /** `keys[i]` is the key at offset `from + i`. */
  add({ topic, partition, from }: OffsetRange, keys: (string | null)[]): void {
    const byOffset = this.#keys.get(topic, partition) ?? this.#keys.set(topic, partition, []);
    for (const [index, key] of keys.entries()) {
      const offset = from + index;
      byOffset[offset] = undefined;
      if (key === null || !isDistinctive(key)) continue;
      const earlier = this.#positions.get(key);
      if (earlier !== undefined) {
        if (earlier) (this.#keys.get(earlier.topic, earlier.partition) ?? [])[earlier.offset] = undefined;
        this.#positions.set(key, null);
      } else if (this.#positions.size < MAX_KEYS) {
        byOffset[offset] = key;
        this.#positions.set(key, { topic, partition, offset });
        this.#firstCharacters.add(key.charAt(0));
        if (!this.#lengths.includes(key.length)) this.#lengths = [...this.#lengths, key.length].sort((a, b) => b - a);
      }
    }
  }

  /** Returns each record whose key is in the text, once. The longest key wins, so `order-12` is not `order-1`. */
  find(text: string): RecordPosition[] {
    const found = new Set<RecordPosition>();
    for (let start = 0; start < text.length && this.#lengths.length > 0; start++) {
      if (!this.#firstCharacters.has(text.charAt(start))) continue;
      const length = this.#lengths.find((each) => this.#isKeyAt(text, start, start + each));
      if (length === undefined) continue;
      const position = this.#positions.get(text.slice(start, start + length));
      if (position) found.add(position);
      start += length - 1;
    }
    return [...found];
  }

  /** Undefined if the record's key does not identify it. */
  keyOf({ topic, partition, offset }: RecordPosition): string | undefined {
    return this.#keys.get(topic, partition)?.[offset];
  }

  /** Those of the records that have no key of their own to be recognised by. */
  unusable(positions: RecordPosition[]): OffsetRange[] {
    return toRanges(positions.filter((position) => this.keyOf(position) === undefined));
  }

  #isKeyAt(text: string, start: number, end: number): boolean {
    if (end > text.length || !this.#positions.has(text.slice(start, end))) return false;
    return end - start >= UNMISTAKABLE_CHARS || !WORD_CHARACTER.test(text.charAt(start - 1) + text.charAt(end));
  }
}
