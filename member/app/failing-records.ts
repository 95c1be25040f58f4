import type { OffsetRange } from "../../model/events.ts";
import { seededRandom } from "../../ports/random.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";

/** What is known of one partition. No record from `from` up to `to` fails. */
interface Scan {
  key: number;
  from: number;
  to: number;
}

/** Maps 32 bits to 32 bits that look random. These are the final steps of MurmurHash3. */
function scramble(bits: number): number {
  const first = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}

/** Picks the records that fail by their place and the seed alone, so a record fails for every member that reads it. */
export class FailingRecords {
  readonly #scans = new PartitionTable<Scan>();

  constructor(
    private readonly seed: number,
    private readonly share: number,
  ) {}

  /** How many of these records come before the first that fails, up to `limit`. */
  countBeforeFirst(ranges: OffsetRange[], limit: number): number {
    const threshold = this.share * 2 ** 32;
    let count = 0;
    for (const { topic, partition, from, to } of ranges) {
      const scan = this.#scanOf(topic, partition);
      if (from < scan.from || from > scan.to) scan.from = scan.to = from;
      const end = Math.min(to, from + limit - count);
      while (scan.to < end && scramble(scramble(scan.to) ^ scan.key) >= threshold) scan.to++;
      count += Math.min(scan.to, end) - from;
      if (scan.to < end || count === limit) break;
    }
    return count;
  }

  #scanOf(topic: string, partition: number): Scan {
    const known = this.#scans.get(topic, partition);
    if (known) return known;
    const key = Math.floor(seededRandom(this.seed, "failures", topic, partition)() * 2 ** 32);
    return this.#scans.set(topic, partition, { key, from: 0, to: 0 });
  }
}
