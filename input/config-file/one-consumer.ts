// Settles which value each setting has, and refuses a paste that describes more than one consumer.
import { isDeepStrictEqual } from "node:util";
import { refuse } from "../tree.ts";
import { quote } from "../wording.ts";
import type { Format } from "./formats.ts";
import type { Match, SettingKey } from "./names.ts";

export interface Reading extends Match {
  value: unknown;
}

const KEEP_ONE = "keep only the one to study";

/** Where `layered`, later readings override earlier ones by design. */
export function oneConsumer(
  readings: Reading[],
  format: Format,
  layered: boolean,
  warnings: string[],
): Map<SettingKey, Reading> {
  const [first, ...scoped] = readings.filter(({ scope }) => scope !== "");
  const other = scoped.find(({ scope }) => scope !== first?.scope);
  const settled = new Map<SettingKey, Reading>();
  // Group ids come first, since they name the consumers best.
  for (const reading of readings.toSorted(
    (a, b) => Number(b.setting === "group.id") - Number(a.setting === "group.id"),
  )) {
    const { setting, entry } = reading;
    const earlier = settled.get(setting);
    settled.set(setting, reading);
    // The threads of one application differ in their client ids.
    if (earlier === undefined || setting === "client.id" || isDeepStrictEqual(earlier.value, reading.value)) continue;
    const isRepeat = earlier.entry.key === entry.key && earlier.entry.document === entry.document;
    if (layered && !isRepeat) continue;
    if (!isRepeat || setting === "group.id" || format === "java-log") {
      refuse(
        entry,
        `several different consumers: ${describe(reading)} here, ${describe(earlier)} at ${earlier.entry.where}; ${KEEP_ONE}`,
      );
    }
    warnings.push(`${entry.where}: ${quote(entry.key)} is also set at ${earlier.entry.where}; the last one counts`);
  }
  if (first !== undefined && other !== undefined) {
    refuse(other.entry, `several consumers: ${quote(first.entry.key)} and ${quote(other.entry.key)}; ${KEEP_ONE}`);
  }
  return settled;
}

function describe({ entry, value }: Reading): string {
  return `${quote(entry.key)} is ${value === undefined ? "unset" : quote(String(value))}`;
}
