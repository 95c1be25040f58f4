import { distance } from "fastest-levenshtein";
import { CONSUMER_KEYS, isUnmodelled, UNMODELLED_KEYS } from "../setting-values.ts";
import { nearest } from "../wording.ts";
import type { Entry } from "./entry.ts";

const NAME_PART = /^(\d{0,3}|[a-z]{1,24}\d{0,2}|[A-Z]{1,24}\d{0,2}|[a-z]*([A-Z][a-z]{1,16}){1,6}(JS|ID)?)$/;
const TYPO_EDITS = 2;

/** A line of a private key or a wrapped password also parses as a key, but has no value or is not made of words. */
function isSafeToShow({ key, value }: Entry): boolean {
  const hasValue = /[^=\s]/.test(value) || UNMODELLED_KEYS.includes(key) || CONSUMER_KEYS.some((name) => name === key);
  return key !== "" && key.length <= 200 && hasValue && key.split(/[-._[\]]/).every((part) => NAME_PART.test(part));
}

/** The names of the keys that the lab does not use, with a warning for likely typos. */
export function nameIgnored(entries: Entry[], warnings: string[]): string[] {
  const shown = entries.filter(isSafeToShow);
  for (const { key, where } of shown) {
    const typed = key.replace(/^.*\b(consumer|properties)\./, "");
    const meant = isUnmodelled(typed) ? undefined : nearest(typed, CONSUMER_KEYS);
    if (meant !== undefined && meant !== typed && typed.includes(".") && distance(typed, meant) <= TYPO_EDITS) {
      warnings.push(`${where}: Kafka has no setting ${typed}; did you mean ${meant}?`);
    }
  }
  const [hidden, ...more] = entries.filter((entry) => entry.value !== "" && !isSafeToShow(entry));
  if (hidden !== undefined) {
    const others = more.length > 0 ? ` and ${more.length} more` : "";
    warnings.push(`${hidden.where}: ignored this line${others}, not named here in case it is part of a secret`);
  }
  return [...new Set(shown.map((entry) => entry.key))];
}

const MOST_LISTED = 12;

/** A short list for display. Keys with a common start become one item, such as `sasl.* (24 keys)`. */
export function foldKeys(keys: string[]): string[] {
  let folded = keys;
  for (let depth = 3; depth > 0 && folded.length > MOST_LISTED; depth--) {
    const start = new RegExp(`^([^._]+[._]+){${depth}}`);
    const families = new Map<string, string[]>();
    for (const key of keys) {
      const family = start.exec(key)?.[0] ?? key;
      if (!families.get(family)?.push(key)) families.set(family, [key]);
    }
    folded = [...families].flatMap(([family, members]) =>
      members.length > 1 ? `${family}* (${members.length} keys)` : members,
    );
  }
  const more = folded.length - MOST_LISTED;
  return more > 1 ? [...folded.slice(0, MOST_LISTED), `and ${more} more`] : folded;
}
