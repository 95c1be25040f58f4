import type { BatchProduced, CoordinatorSpec } from "../../model/control.ts";
import { type RecordIds, type RecordPosition, toRanges } from "../../model/record-ids.ts";
import type { TopicSpec } from "../../model/scenario.ts";
import { readRecords } from "../../protocol/wire/batch-records.ts";
import type { BatchHeader } from "../../protocol/wire/record-batch.ts";

export type BatchContent = Pick<BatchProduced, "ids" | "keys" | "texts">;

/** Reads from a produced batch what the runner needs in order to tell which records a program has finished. */
export class BatchInspector {
  readonly #doneTopics: Set<string>;
  readonly #keyedTopics: Set<string>;

  constructor(
    spec: Pick<CoordinatorSpec, "topics" | "doneTopics">,
    private readonly ids: RecordIds,
  ) {
    this.#doneTopics = new Set(spec.doneTopics);
    this.#keyedTopics = new Set(spec.topics.filter(({ id }) => id === "key").map(({ name }) => name));
  }

  /** Returns null for a topic whose records do not matter to the runner. Throws `BadFrame` for an unreadable batch. */
  inspect({ name }: Pick<TopicSpec, "name">, batch: Buffer, header: BatchHeader): BatchContent | null {
    const isDoneTopic = this.#doneTopics.has(name);
    const keys: BatchContent["keys"] = this.#keyedTopics.has(name) ? [] : undefined;
    const texts: BatchContent["texts"] = isDoneTopic && this.#keyedTopics.size > 0 ? [] : undefined;
    if (!isDoneTopic && !keys) return null;

    const found: RecordPosition[] = [];
    for (const { key, value, headerValues } of readRecords(batch, header)) {
      keys?.push(key?.toString() ?? null);
      if (!isDoneTopic) continue;
      const text = [key, value, ...headerValues].join("\n");
      texts?.push(text);
      for (const position of this.ids.find(text)) found.push(position);
    }
    return { ids: toRanges(found), ...(keys && { keys }), ...(texts && { texts }) };
  }
}
