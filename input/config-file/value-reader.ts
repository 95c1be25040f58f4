// Reads a value as people save it. A message names the key and never the value, which may have swallowed a password.
import type * as z from "zod";
import { CONSUMER_DEFAULTS } from "../../protocol/settings.ts";
import { consumerValue } from "../setting-values.ts";
import { refuse } from "../tree.ts";
import { flag } from "../values.ts";
import { quote } from "../wording.ts";
import { type Entry, isVariable, variableName } from "./entry.ts";
import type { Match } from "./names.ts";

/** `${NAME}`, `${NAME:default}`, a shell's `${NAME:-default}` and Kubernetes' `$(NAME)`. */
const REFERENCE = /\$\{([\w.-]+)(?::-?((?:[^${}]|\$\{[^${}]*\})*))?\}|\$\((\w+)\)/g;
/** Spring and shells, Helm, Kubernetes and Maven. The match stops after the name. */
export const PLACEHOLDER =
  /\$\{(?:env:)?[\w.-]+\}?|\{\{-? *[\w.]+( *\}\})?|\$\(\w+\)|\$(?!member)[A-Za-z_]\w*|@[\w.-]+@|#\{/;
/** In `${env:NAME}` the colon follows a Kafka config provider, and starts no default. */
const CONFIG_PROVIDER = /^(env|file|dir|directory|vault|secrets?)$/;
const DEEPEST_REFERENCE = 4;
const LONGEST_VALUE = 2_000;

const OFFSET_RESET_ALIASES = new Map([
  ["smallest", "earliest"],
  ["beginning", "earliest"],
  ["largest", "latest"],
  ["end", "latest"],
  ["error", "none"],
]);

export class ValueReader {
  /** The entries whose values counted, or were outranked by one that did. */
  readonly used = new Set<Entry>();
  /** The names that `--assignor` gave. */
  userAssignors: string[] = [];
  readonly #defined: Map<string, Entry>;
  readonly #referenced: Set<string>;
  readonly #warnings: string[];

  constructor(
    readonly entries: Entry[],
    warnings: string[],
  ) {
    this.#defined = new Map(entries.map((entry) => [entry.key, entry]));
    this.#referenced = new Set(entries.flatMap(({ value }) => value.match(/(?<=\$[{(])[\w.-]+/g) ?? []));
    this.#warnings = warnings;
  }

  /** Whether a placeholder names this entry. */
  isReferenced({ key }: Entry): boolean {
    return this.#referenced.has(key);
  }

  /** Undefined for a value that is left empty. */
  read<T>(entry: Entry, schema: z.ZodType<T>, tidy = (text: string) => text): T | undefined {
    const text = this.#resolved(entry);
    return this.#parse(entry, PLACEHOLDER.test(text) ? text : tidy(text), schema);
  }

  /** Reads the entry that outranks the others. */
  readLast<T>(entries: Entry[], schema: z.ZodType<T>, tidy?: (text: string) => string): T | undefined {
    for (const entry of entries) this.used.add(entry);
    const last = entries.at(-1);
    return last && this.read(last, schema, tidy);
  }

  /** Undefined if the file does not tell the whole value. */
  textIfKnown(entry: Entry): string | undefined {
    const text = this.#fill(entry, this.#text(entry), "take");
    return entry.unknown === undefined && !PLACEHOLDER.test(text) ? text : undefined;
  }

  /** An id's text with what the file defines filled in. Other placeholders stay, without their defaults. */
  template(entry: Entry): string {
    const text = this.#fill(entry, this.#text(entry), "drop");
    return text === "null" ? "" : text;
  }

  setting({ entry, setting, dialect }: Match): unknown {
    if (setting === "group.instance.id") return this.template(entry) === "" && !entry.unknown ? undefined : "$member";
    // These two ids change no figure.
    const isName = setting === "group.id" || setting === "client.id";
    if (isName && this.textIfKnown(entry) === undefined) {
      return this.warn(entry, "is not spelled out here; the lab uses a name of its own");
    }
    let text = this.#resolved(entry);
    if (text === "") {
      const isUsuallyUnset = CONSUMER_DEFAULTS[setting] === null || entry.section.syntax === "java-log";
      return isUsuallyUnset ? undefined : this.warn(entry, "has no value; the lab uses the default");
    }
    if (setting === "auto.offset.reset") {
      if (dialect === "kafkajs") return this.#parse(entry, text, flag) ? "earliest" : "latest";
      if (text.startsWith("by_duration:")) return this.warn(entry, "is by_duration, which the lab plays as latest");
      text = OFFSET_RESET_ALIASES.get(text.toLowerCase()) ?? text;
    }
    if (setting.endsWith(".ms") && /^(PT)?\d[\d.hms ]*[hms]$/i.test(text)) {
      if (/ms\W*$/i.test(entry.key)) this.warn(entry, "has a unit, which Kafka would refuse; write milliseconds");
      text = text.toLowerCase().replace(/^pt/, "");
    }
    return this.#parse<unknown>(entry, text, consumerValue(setting, this.userAssignors));
  }

  warn(entry: Entry, warning: string): undefined {
    this.#warnings.push(`${entry.where}: ${quote(entry.key)} ${warning}`);
  }

  #parse<T>(entry: Entry, text: string, schema: z.ZodType<T>): T | undefined {
    if (text === "") return undefined;
    const placeholder = PLACEHOLDER.exec(text)?.[0];
    if (placeholder !== undefined) {
      refuse(entry, `${quote(entry.key)} holds the unresolved placeholder ${placeholder}; put its value in its place`);
    }
    if (/[=\p{Cc}]|: /u.test(text))
      refuse(entry, `${quote(entry.key)} runs on into another setting; give each its own line`);
    const result = schema.safeParse(text);
    return result.success ? result.data : refuse(entry, `${quote(entry.key)} ${result.error.issues[0]?.message}`);
  }

  #resolved(entry: Entry): string {
    if (entry.unknown !== undefined) refuse(entry, `${quote(entry.key)} ${entry.unknown}; put the value in its place`);
    const text = this.#fill(entry, this.#text(entry), "take");
    return text === "null" ? "" : text;
  }

  #text(entry: Entry): string {
    this.used.add(entry);
    const text = this.#checked(entry, entry.value.trim());
    if (entry.section.syntax !== "properties") return text;
    const bare = text.replace(/\s+(#|;|\/\/).*|(?<=^\d+)#.*/s, "");
    if (bare !== text)
      this.warn(entry, "is read without its comment; Java keeps that in the value and would refuse the line");
    const unquoted = bare.replace(/^(["'])([^"']*)\1[,;]?$/, "$2");
    if (unquoted !== bare)
      this.warn(entry, "is read without its quotes; Java keeps them in the value and would refuse the line");
    return unquoted;
  }

  /** As in Spring and SmallRye, a variable such as APP_BATCH outranks the key app.batch. */
  #lookUp(name: string, user: Entry): Entry | undefined {
    const variables = [variableName(name.replaceAll("-", "")), variableName(name)]
      .flatMap((variable) => this.#defined.get(variable) ?? [])
      .filter(isVariable);
    const camelCase = name.replace(/-([a-z])/g, (_, letter: string) => letter.toUpperCase());
    return [...variables, this.#defined.get(name), this.#defined.get(camelCase)].find(
      (found) => found && found !== user,
    );
  }

  #fill(entry: Entry, text: string, defaults: "take" | "drop", depth = 0): string {
    if (depth === DEEPEST_REFERENCE) return text;
    const filled = text.replace(REFERENCE, (whole, braced?: string, fallback?: string, bracketed?: string) => {
      const name = braced ?? bracketed ?? "";
      const defined = this.#lookUp(name, entry);
      if (defined !== undefined) this.used.add(defined);
      // Its default does not apply, since the variable is set, though not in this file.
      if (defined?.unknown !== undefined) return `\${${name}}`;
      if (defined !== undefined)
        return this.#fill(entry, this.#checked(entry, defined.value.trim()), defaults, depth + 1);
      if (fallback === undefined || CONFIG_PROVIDER.test(name)) return whole;
      if (defaults === "drop") return `\${${name}}`;
      this.warn(entry, `takes the default of \${${name}}; the environment may set another value`);
      return this.#fill(entry, fallback, defaults, depth + 1);
    });
    return this.#checked(entry, filled);
  }

  #checked(entry: Entry, text: string): string {
    return text.length <= LONGEST_VALUE ? text : refuse(entry, `${quote(entry.key)} is too long for a setting`);
  }
}
