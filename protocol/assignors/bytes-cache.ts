import type { Reader } from "../wire/bytes.ts";

interface Entry<V> {
  view: DataView;
  start: number;
  length: number;
  value: V;
  next: Entry<V> | undefined;
}

/** Decodes equal runs of bytes once. Making a string of each topic name would cost more than the assignment. */
export class BytesCache<V> {
  readonly #byHash = new Map<number, Entry<V>>();

  constructor(private readonly decode: (reader: Reader) => V) {}

  /** Consumes `length` bytes. */
  read(reader: Reader, length: number): V {
    const { view } = reader;
    const start = reader.skip(length);
    const hash = hashOf(view, start, length);
    const first = this.#byHash.get(hash);
    for (let entry = first; entry; entry = entry.next) {
      if (entry.length === length && matches(entry, view, start)) return entry.value;
    }
    const value = this.decode(reader.since(start));
    this.#byHash.set(hash, { view, start, length, value, next: first });
    return value;
  }
}

const FNV_PRIME = 0x01000193;

function hashOf(view: DataView, start: number, length: number): number {
  let hash = length;
  let i = 0;
  for (; i + 4 <= length; i += 4) hash = Math.imul(hash ^ view.getInt32(start + i), FNV_PRIME) ^ (hash >>> 15);
  for (; i < length; i++) hash = Math.imul(hash ^ view.getUint8(start + i), FNV_PRIME);
  return hash;
}

function matches(entry: Entry<unknown>, view: DataView, start: number): boolean {
  let i = 0;
  for (; i + 4 <= entry.length; i += 4) {
    if (entry.view.getInt32(entry.start + i) !== view.getInt32(start + i)) return false;
  }
  for (; i < entry.length; i++) if (entry.view.getUint8(entry.start + i) !== view.getUint8(start + i)) return false;
  return true;
}
