// Settles which value each setting has, and refuses a paste that describes more than one consumer.
import { isDeepStrictEqual } from "node:util";
import type { SettingKey } from "../../model/spelling.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import { refuse } from "../tree.ts";
import { quote } from "../wording.ts";
import { type Entry, isVariable } from "./entry.ts";
import type { Framework } from "./frameworks/framework.ts";
import type { Match } from "./names.ts";

export interface Reading extends Match {
  value: unknown;
}

/** In a file of single lines the last one counts. A log or code that repeats a key builds another consumer. */
function overrides(later: Entry, earlier: Entry, setting: SettingKey): boolean {
  if (later.key !== earlier.key) return false;
  if (later.section !== earlier.section)
    return isVariable(later) && later.section.title?.startsWith("container") === true;
  return setting !== "group.id" && later.section.syntax !== "java-log" && later.section.syntax !== "code";
}

export function oneConsumer({ matches, isLayered, values }: Framework): Map<SettingKey, Reading> {
  const settled = new Map<SettingKey, Reading>();
  // group.id comes first, which names the consumers best in a refusal.
  for (const setting of CONSUMER_KEYS) {
    const givers = matches.filter((match) => match.setting === setting);
    const last = givers.at(-1);
    if (last === undefined) continue;
    const reading = { ...last, value: values.setting(last) };
    settled.set(setting, reading);
    for (const earlier of givers.slice(0, -1)) {
      const { entry } = earlier;
      values.used.add(entry);
      // The threads of one application differ in their client ids.
      if (entry.value === last.entry.value || setting === "client.id") continue;
      const isRepeat = entry.section === last.entry.section && entry.path.join() === last.entry.path.join();
      if (overrides(last.entry, entry, setting) || (isLayered && !isRepeat)) {
        if (isRepeat) values.warn(last.entry, `is also set at ${entry.where}; the last one counts`);
        continue;
      }
      const other = { ...earlier, value: values.setting(earlier) };
      if (isDeepStrictEqual(other.value, reading.value) && !(setting === "group.id" && entry.unknown)) continue;
      refuse(
        last.entry,
        `several different consumers: ${describe(reading)} here, ${describe(other)} at ${entry.where}; keep only the one to study`,
      );
    }
  }
  return settled;
}

function describe({ entry, value }: Reading): string {
  return `${quote(entry.key)} is ${value === undefined ? "not spelled out" : quote(String(value))}`;
}
