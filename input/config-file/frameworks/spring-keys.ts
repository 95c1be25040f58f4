// How Spring Boot binds keys and variables to its properties.
import { CONSUMER_KEYS } from "../../setting-values.ts";
import { quote } from "../../wording.ts";
import { type Entry, isVariable, variableName } from "../entry.ts";
import { type Match, matchOf, matchSettings } from "../names.ts";

/** Spring drops a name's dashes in a variable. */
export function springVariable(key: string): string {
  return variableName(key.replaceAll("-", ""));
}

/** `properties[session.timeout.ms]` is `properties.session.timeout.ms`. */
export function withoutBrackets(key: string): string {
  return key.replace(/\.?\[/g, ".").replaceAll("]", "");
}

/** In a file, case, dashes and underscores do not count. */
function relaxed(key: string): string {
  return withoutBrackets(key).toLowerCase().replace(/[-_]/g, "");
}

function letters(key: string): string {
  return key.toLowerCase().replace(/[^a-z\d]/g, "");
}

export class SpringKeys {
  readonly #byLetters = new Map<string, Entry[]>();

  /** The entries are those in force, and those that give way come first. */
  constructor(readonly entries: Entry[]) {
    for (const entry of entries) {
      if (!this.#byLetters.get(letters(entry.key))?.push(entry)) this.#byLetters.set(letters(entry.key), [entry]);
    }
  }

  /** The entries that give a property. A variable may also have underscores for its dashes, but then gives way. */
  find(name: string): Entry[] {
    const similar = this.#byLetters.get(letters(name)) ?? [];
    const variables = (wanted: string): Entry[] =>
      similar.filter((entry) => isVariable(entry) && variableName(entry.key) === wanted);
    const inFiles = similar.filter((entry) => !isVariable(entry) && relaxed(entry.key) === relaxed(name));
    return [...new Set([...inFiles, ...variables(variableName(name)), ...variables(springVariable(name))])];
  }

  /**
   * The settings in a map of Kafka's own keys. Such a key must be spelled exactly. A YAML list there becomes the keys
   * `.0` and `.1`, which the client does not know.
   */
  inMap(map: string, isShared = false): Match[] {
    return CONSUMER_KEYS.flatMap((setting) =>
      this.find(`${map}.${setting}`)
        .filter((entry) =>
          isVariable(entry)
            ? variableName(entry.key) === springVariable(`${map}.${setting}`)
            : withoutBrackets(entry.key).endsWith(`.${setting}`) && !entry.isList,
        )
        .map((entry) => matchOf(entry, setting, isShared)),
    );
  }

  /** Warns of the keys under `within` that look like settings, but that Spring does not pass on. */
  warnOfUnbound(within: RegExp, bound: Match[], instead: (match: Match) => string, warnings: string[]): void {
    const known = new Set(bound.map(({ entry }) => entry));
    const candidates = this.entries.filter((entry) => !known.has(entry) && within.test(entry.key));
    const withoutIndex = candidates.map((entry) => ({ ...entry, key: entry.key.replace(/\[\d+\]$/, "") }));
    for (const match of matchSettings(withoutIndex)) {
      const { where, key, isList } = match.entry;
      const advice = isList ? "write one string with commas in place of the list" : `write ${instead(match)}`;
      warnings.push(`${where}: Spring ignores ${quote(key)}, and so does the lab; ${advice}`);
    }
  }
}
