import { closeSync, openSync, readSync } from "node:fs";
import type { OffsetRange } from "../../../model/events.ts";
import type { RecordPosition } from "../../../model/record-ids.ts";
import { compareStrings } from "../../../protocol/partitions.ts";

/** Only the end of a longer line is kept. */
const MAX_LINE_CHARS = 65_536;
const chunk = Buffer.allocUnsafe(65_536);

/** Accepts strings too, because KafkaJS gives offsets as strings. */
function wholeNumber(value: unknown): number | null {
  const number = typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
  return typeof number === "number" && Number.isSafeInteger(number) && number >= 0 ? number : null;
}

function parse(text: string): RecordPosition | null {
  try {
    const value = JSON.parse(text);
    const [partition, offset] = [wholeNumber(value.partition), wholeNumber(value.offset)];
    return typeof value.topic === "string" && partition !== null && offset !== null
      ? { topic: value.topic, partition, offset }
      : null;
  } catch {
    return null;
  }
}

/** Follows the file to which one process appends a line for each record that it has finished. */
export class AcksFile {
  /** The number of complete lines that were not acks, and the first of them. */
  readonly ignored = { lines: 0, first: "" };
  #file: number | null;
  #unfinished = "";

  constructor(readonly path: string) {
    this.#file = openSync(path, "a+");
  }

  /** Returns the acks written since the previous call. `last` also closes the file, and later calls return none. */
  read(last = false): RecordPosition[] {
    const acks: RecordPosition[] = [];
    if (this.#file === null) return acks;
    for (let bytes = readSync(this.#file, chunk); bytes > 0; bytes = readSync(this.#file, chunk)) {
      // A topic's name is ASCII, so a character that is split between chunks does no harm.
      const lines = (this.#unfinished + chunk.toString("utf8", 0, bytes)).split("\n");
      this.#unfinished = (lines.pop() as string).slice(-MAX_LINE_CHARS);
      for (const line of lines) {
        // A child process that died while writing leaves part of a line in front of the next writer's line.
        const ack = parse(line) ?? parse(line.slice(line.lastIndexOf("{")));
        if (ack) acks.push(ack);
        else if (line.trim() !== "" && this.ignored.lines++ === 0) this.ignored.first = line.slice(0, 100);
      }
    }
    if (!last) return acks;
    closeSync(this.#file);
    this.#file = null;
    return acks.concat(parse(this.#unfinished) ?? []);
  }
}

/** Returns one range for each run of consecutive offsets. A record that was finished twice is in two ranges. */
export function rangesOf(acks: RecordPosition[]): OffsetRange[] {
  const ranges: OffsetRange[] = [];
  const sorted = acks.toSorted(
    (a, b) => compareStrings(a.topic, b.topic) || a.partition - b.partition || a.offset - b.offset,
  );
  for (const { topic, partition, offset } of sorted) {
    const last = ranges.at(-1);
    if (last?.topic === topic && last.partition === partition && last.to === offset) last.to++;
    else ranges.push({ topic, partition, from: offset, to: offset + 1 });
  }
  return ranges;
}
