// The content of the records that the lab generates.
import type { RecordIds } from "../../model/record-ids.ts";
import type { RecordTemplate, TopicSpec } from "../../model/scenario.ts";
import type { TopicLog } from "../topic-log.ts";

const PLACEHOLDERS = /\$\{(id|n)\}/g;

/** A key that is the same in every cycle. */
function fixedKey({ key }: RecordTemplate): string | null {
  return key === null || key.search(PLACEHOLDERS) >= 0 ? null : key;
}

/**
 * The templates that one partition repeats, in the file's order. The fixed keys are sorted and dealt out to the
 * partitions that the topic starts with, so that each stays in one. All other templates are in every partition.
 */
function cycleOf(templates: RecordTemplate[], { partitions }: TopicSpec, partition: number): RecordTemplate[] {
  const keys = [...new Set(templates.flatMap((template) => fixedKey(template) ?? []))].sort();
  const ownKeys = new Set([null, ...keys.filter((_, index) => index % partitions === partition)]);
  const cycle = templates.filter((template) => ownKeys.has(fixedKey(template)));
  // Every partition must have records, so one without any has to share a key with another partition.
  return cycle.length > 0 ? cycle : templates.filter(({ key }) => key === keys[partition % keys.length]);
}

/** What a topic without `records` serves. A header of spaces brings the record up to `recordBytes`. */
function defaultRecord({ name, recordBytes }: TopicSpec, partition: number, offset: number): RecordTemplate {
  const value = JSON.stringify({ topic: name, partition, offset });
  return { key: null, value, headers: [["padding", " ".repeat(Math.max(0, recordBytes - value.length))]] };
}

/** A record's content depends only on the run and its place, so it is the same on every fetch and after a restart. */
export class GeneratedRecords {
  /** Each topic's cycles, by partition. */
  readonly #cycles = new WeakMap<TopicLog, RecordTemplate[][]>();

  constructor(private readonly ids: RecordIds) {}

  at(log: TopicLog, partition: number, offset: number): RecordTemplate {
    const { spec } = log;
    if (!spec.records) return defaultRecord(spec, partition, offset);
    const cycles = this.#cycles.get(log) ?? [];
    this.#cycles.set(log, cycles);
    cycles[partition] ??= cycleOf(spec.records, spec, partition);
    const cycle = cycles[partition];
    // Partitions start at different places, so that a short run uses more of a long file.
    const start = Math.floor((partition * cycle.length) / spec.partitions);
    const { key, value, headers } = cycle[(start + offset) % cycle.length] as RecordTemplate;

    const id = this.ids.idOf({ topic: spec.name, partition, offset });
    const number = String(log.recordNumber(partition, offset));
    const fill = (text: string | null): string | null =>
      text?.replace(PLACEHOLDERS, (_, name) => (name === "id" ? id : number)) ?? null;
    return { key: fill(key), value: fill(value), headers: headers.map(([name, text]) => [name, fill(text)]) };
  }
}
