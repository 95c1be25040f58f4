import { RecordIds, type RecordPosition } from "../../../model/record-ids.ts";
import type { TopicSpec } from "../../../model/scenario.ts";
import { FedKeys } from "./fed-keys.ts";

/** Finds the records that a text names: by their ids or, for a topic with `id: key`, by their keys. */
export class RecordFinder {
  readonly keys = new FedKeys();
  /** The keys of all records that were produced by this time are known. On a real cluster, the lab reads them later. */
  keysKnownUntilMs = Infinity;
  readonly #ids: RecordIds;

  constructor(runId: string, topics: TopicSpec[]) {
    this.#ids = new RecordIds(
      runId,
      topics.flatMap(({ name, records }) => (records ? [name] : [])),
    );
  }

  find(text: string): RecordPosition[] {
    return [...this.#ids.find(text), ...this.keys.find(text)];
  }
}
