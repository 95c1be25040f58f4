import { isAbsolute, join } from "node:path";
import { emptyTopic, type TopicSpec } from "../../model/scenario.ts";
import { isKafkaName } from "../../protocol/partitions.ts";
import { sum } from "../../util/collections.ts";
import { LIMITS } from "../limits.ts";
import { parseRecords, recordBytes } from "../records-file.ts";
import { readMentioned } from "../text-file.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { overLimit, quote, unknownName } from "../wording.ts";
import { present, presentEntries, read } from "./read.ts";
import { topicSchema, weightSchema } from "./schema.ts";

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
  readonly #weighted: { topic: string; partition: number; written: Tree }[] = [];

  /** Paths of records files are relative to `folder`. */
  constructor(section: Tree, folder: string) {
    this.specs = namedEntries(section, "topic").map(([name, entry]) => {
      const {
        batchEvery,
        records: file,
        recordBytes,
        id,
        weights: _,
        ...topic
      } = read(topicSchema, entry, `topic ${name}`);
      this.#resize(name, topic.partitions, at(entry, "partitions"));
      const spec: TopicSpec = {
        ...emptyTopic(name, topic.partitions),
        ...topic,
        batchEveryMs: batchEvery,
        ...this.#readWeights(name, entry, topic.partitions),
      };
      if (id && (file !== undefined || topic.rate + topic.backlog > 0))
        refuse(at(entry, "id"), "id: key is for a topic that --feed produces to, without records, rate or backlog");
      if (file === undefined) return { ...spec, ...(recordBytes && { recordBytes }), ...(id && { id }) };
      if (recordBytes) refuse(at(entry, "recordBytes"), "recordBytes cannot be set together with records");
      return { ...spec, ...this.#readRecords(isAbsolute(file) ? file : join(folder, file), at(entry, "records")) };
    });
  }

  #readWeights(topic: string, entry: Tree, partitions: number): Pick<TopicSpec, "weights"> {
    const weights: Record<number, number> = {};
    for (const [key, written] of presentEntries(present(entry, "weights"))) {
      if (!/^(0|[1-9]\d*)$/.test(key))
        refuse(written, `the keys of weights are partition numbers, counted from 0, and ${quote(key)} is none`);
      weights[Number(key)] = read(weightSchema, written, `the weight of partition ${key}`);
      this.#weighted.push({ topic, partition: Number(key), written });
    }
    if (Object.keys(weights).length === 0) return {};
    if (Array.from({ length: partitions }).every((_, partition) => weights[partition] === 0))
      refuse(at(entry, "weights"), `at least one of the first partitions of ${topic} needs a weight above 0`);
    return { weights };
  }

  /** A weight may be for a partition that a step adds, so this is called after the timeline has been read. */
  checkWeights(): void {
    for (const { topic, partition, written } of this.#weighted) {
      const partitions = this.partitionsOf(topic, written);
      if (partition >= partitions)
        refuse(
          written,
          `there is no partition ${partition} to weigh: ${topic} has only partitions 0 to ${partitions - 1}`,
        );
    }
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
