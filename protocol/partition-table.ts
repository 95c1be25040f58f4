import type { TopicPartitions } from "./partitions.ts";

/** A map from partition to value. */
export class PartitionTable<Value> {
  readonly #topics = new Map<string, Map<number, Value>>();
  /** The topic that was last looked up. Most tables have only one. */
  #lastTopic = "";
  #lastPartitions: Map<number, Value> | undefined;

  get(topic: string, partition: number): Value | undefined {
    if (topic !== this.#lastTopic || !this.#lastPartitions) {
      this.#lastTopic = topic;
      this.#lastPartitions = this.#topics.get(topic);
    }
    return this.#lastPartitions?.get(partition);
  }

  set(topic: string, partition: number, value: Value): Value {
    const partitions = this.#topics.get(topic);
    if (partitions) partitions.set(partition, value);
    else this.#topics.set(topic, new Map([[partition, value]]));
    return value;
  }

  delete(topic: string, partition: number): void {
    this.#topics.get(topic)?.delete(partition);
  }

  /** The values, grouped by topic. */
  values(): Value[] {
    return [...this.#topics.values()].flatMap((partitions) => [...partitions.values()]);
  }

  /** The values of these partitions. A missing value is made by `create`, or skipped if there is no `create`. */
  select(set: TopicPartitions, create?: (topic: string, partition: number) => Value): Value[] {
    const values: Value[] = [];
    for (const { topic, partitions } of set) {
      for (const partition of partitions) {
        const value = this.get(topic, partition) ?? (create && this.set(topic, partition, create(topic, partition)));
        if (value !== undefined) values.push(value);
      }
    }
    return values;
  }
}
