import type { TopicSpec } from "../../model/scenario.ts";
import { isKafkaName } from "../../protocol/partitions.ts";
import { LIMITS } from "../limits.ts";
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

  constructor(section: Tree) {
    this.specs = namedEntries(section, "topic").map(([name, entry]) => {
      const { batchEvery, ...topic } = read(topicSchema, entry, `topic ${name}`);
      this.#resize(name, topic.partitions, at(entry, "partitions"));
      return { name, ...topic, batchEveryMs: batchEvery };
    });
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
