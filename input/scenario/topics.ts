import { isAbsolute, join } from "node:path";
import { emptyTopic, type TopicSpec } from "../../model/scenario.ts";
import { isKafkaName } from "../../protocol/partitions.ts";
import { sum } from "../../util/collections.ts";
import { LIMITS } from "../limits.ts";
import { parseRecords, recordBytes } from "../records-file.ts";
import { readMentioned } from "../text-file.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { overLimit, quote, unknownName } from "../wording.ts";
import { presentEntries, read } from "./read.ts";
import { topicSchema } from "./schema.ts";

/** The topics or the pools of a file, which both go by Kafka's rule for names. */
export function namedEntries(section: Tree, what: "topic" | "pool"): [string, Tree][] {
  const entries = presentEntries(section);
  if (entries.length === 0) refuse(section, `a scenario needs at least one ${what}`);
  const limit = LIMITS[`${what}s`];
  if (entries.length > limit) refuse(section, overLimit(`${what}s`, limit));
  for (const [name, entry] of entries) {
    if (isKafkaName(name)) continue;
    refuse(entry, `the ${what} name ${quote(name)} must hold only letters, digits, '.', '_' and '-', 249 at most`);
  }
  return entries;
}

/** The scenario's topics, and how far its timeline grows them. */
export class Topics {
  readonly specs: TopicSpec[];
  readonly #partitions = new Map<string, number>();
  #total = 0;
  #recordsFilesBytes = 0;

  /** Paths of records files are relative to `folder`. */
  constructor(section: Tree, folder: string) {
    this.specs = namedEntries(section, "topic").map(([name, entry]) => {
      const { batchEvery, records: file, recordBytes, id, ...topic } = read(topicSchema, entry, `topic ${name}`);
      this.#resize(name, topic.partitions, at(entry, "partitions"));
      const spec: TopicSpec = { ...emptyTopic(name, topic.partitions), ...topic, batchEveryMs: batchEvery };
      if (id && (file !== undefined || topic.rate + topic.backlog > 0))
        refuse(at(entry, "id"), "id: key is for a topic that --feed produces to, without records, rate or backlog");
      if (file === undefined) return { ...spec, ...(recordBytes && { recordBytes }), ...(id && { id }) };
      if (recordBytes) refuse(at(entry, "recordBytes"), "recordBytes cannot be set together with records");
      return { ...spec, ...this.#readRecords(isAbsolute(file) ? file : join(folder, file), at(entry, "records")) };
    });
  }

  #readRecords(path: string, mention: Tree): Pick<TopicSpec, "records" | "recordBytes"> {
    const text = readMentioned(path, mention);
    this.#recordsFilesBytes += Buffer.byteLength(text);
    if (this.#recordsFilesBytes > LIMITS.recordsFilesBytes)
      refuse(mention, `the records files together are larger than ${LIMITS.recordsFilesBytes / 2 ** 20} MiB`);
    const records = parseRecords(text, path);
    return { records, recordBytes: Math.max(1, Math.round(sum(records.map(recordBytes)) / records.length)) };
  }

  /** Its size after the steps read so far. An unknown topic is refused. */
  partitionsOf(name: string, written: Tree): number {
    return this.#partitions.get(name) ?? refuse(written, unknownName("topic", name, this.#partitions.keys()));
  }

  grow(name: string, to: number, step: Tree): void {
    const partitions = this.partitionsOf(name, at(step, "topic"));
    if (to <= partitions)
      refuse(at(step, "to"), `a topic can only grow, and ${name} has ${partitions} partitions by then`);
    this.#resize(name, to, at(step, "to"));
  }

  #resize(name: string, partitions: number, written: Tree): void {
    this.#total += partitions - (this.#partitions.get(name) ?? 0);
    this.#partitions.set(name, partitions);
    if (this.#total > LIMITS.partitions) refuse(written, overLimit("partitions", LIMITS.partitions));
  }
}
