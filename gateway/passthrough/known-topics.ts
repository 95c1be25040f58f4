import type { TopicSpec } from "../../model/scenario.ts";
import { NO_TOPIC_ID } from "../../protocol/messages.ts";

/** The topics' ids, as replies have shown them, and the rates at which the lab feeds the scenario's topics. */
export class KnownTopics {
  readonly #names = new Map<string, string>();
  readonly #rates = new Map<string, number>();

  constructor(topics: TopicSpec[]) {
    for (const { name, rate, backlog } of topics) if (rate > 0 || backlog > 0) this.#rates.set(name, rate);
  }

  learn(topics: { name: string | null; topicId: string }[]): void {
    for (const { name, topicId } of topics) if (name && topicId !== NO_TOPIC_ID) this.#names.set(topicId, name);
  }

  nameOf(topicId: string): string | undefined {
    return this.#names.get(topicId);
  }

  setRate(name: string, rate: number): void {
    if (rate > 0 || this.isFed(name)) this.#rates.set(name, rate);
  }

  rateOf(name: string): number {
    return this.#rates.get(name) ?? 0;
  }

  /** Whether the lab writes, or has written, this topic's records. */
  isFed(name: string): boolean {
    return this.#rates.has(name);
  }
}
