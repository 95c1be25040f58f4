// Reads a value as people save it. A message names the key and never the value, which may have swallowed a password.
import type * as z from "zod";
import { CONSUMER_DEFAULTS } from "../../protocol/settings.ts";
import { CONSUMER_VALUES } from "../setting-values.ts";
import { refuse } from "../tree.ts";
import { flag } from "../values.ts";
import { quote } from "../wording.ts";
import type { Entry, Format } from "./formats.ts";
import type { Match } from "./names.ts";

const WITH_DEFAULT = /\$\{([\w.-]+)(?::-?([^${}]*))?\}/g;
/** Spring and shells, Helm, Kubernetes and Maven. The match stops after the name. */
const PLACEHOLDER = /\$\{(?:env:)?[\w.-]+\}?|\{\{-? *[\w.]+( *\}\})?|\$\(\w+\)|\$(?!member)[A-Za-z_]\w*|@[\w.-]+@/;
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
  /** Whether the instance id is drawn anew at every start. */
  hasRandomInstanceId = false;
  readonly #format: Format;
  readonly #defined: Map<string, string>;
  readonly #warnings: string[];

  constructor(entries: Entry[], format: Format, warnings: string[]) {
    this.#format = format;
    this.#defined = new Map(entries.map(({ key, value }) => [key, value]));
    this.#warnings = warnings;
  }

  /** Undefined for a value that is left empty. */
  read<T>(entry: Entry, schema: z.ZodType<T>): T | undefined {
    return this.#parse(entry, this.#text(entry), schema);
  }

  setting({ entry, setting, dialect }: Match): unknown {
    let text = this.#text(entry);
    if (text === "") {
      const isUsuallyUnset = CONSUMER_DEFAULTS[setting] === null || this.#format === "java-log";
      return isUsuallyUnset ? undefined : this.#warn(entry, "has no value; the lab uses the default");
    }
    if (setting === "group.instance.id") return this.#instanceId(entry, text);
    if (setting === "group.id" || setting === "client.id") {
      const placeholder = PLACEHOLDER.exec(text)?.[0];
      if (placeholder !== undefined) return this.#warn(entry, `holds ${placeholder}; the lab uses a name of its own`);
    }
    if (setting === "auto.offset.reset") {
      if (dialect === "kafkajs") return this.#parse(entry, text, flag) ? "earliest" : "latest";
      if (text.startsWith("by_duration:")) return this.#warn(entry, "is by_duration, which the lab plays as latest");
      text = OFFSET_RESET_ALIASES.get(text.toLowerCase()) ?? text;
    }
    if (setting.endsWith(".ms") && /^(PT)?\d[\d.hms ]*[hms]$/i.test(text)) {
      if (/ms\W*$/i.test(entry.key)) this.#warn(entry, "has a unit, which Kafka would refuse; write milliseconds");
      text = text.toLowerCase().replace(/^pt/, "");
    }
    return this.#parse<unknown>(entry, text, CONSUMER_VALUES[setting]);
  }

  /** A file shows one replica's id, or a placeholder for it. In the lab each member has its own. */
  #instanceId(entry: Entry, text: string): string {
    const placeholder = PLACEHOLDER.exec(text)?.[0];
    if (/\$\{random\./.test(text)) {
      this.hasRandomInstanceId = true;
      this.#warn(entry, `holds ${placeholder}, so every start is a new member, as with fresh names`);
    } else if (placeholder !== undefined) {
      this.#warn(entry, `holds ${placeholder}; the lab takes it to be each replica's name`);
    } else if (this.#format !== "java-log" && text !== "$member") {
      this.#warn(
        entry,
        "is one fixed id; the lab gives each replica its own, as replicas that share one fence each other",
      );
    }
    return "$member";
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

  #text(entry: Entry): string {
    let text = this.#checked(entry, entry.value.trim());
    if (this.#format === "properties") {
      const bare = text.replace(/\s+(#|;|\/\/).*|(?<=^\d+)#.*/s, "");
      if (bare !== text)
        this.#warn(entry, "is read without its comment; Java keeps that in the value and would refuse the line");
      text = bare.replace(/^(["'])([^"']*)\1[,;]?$/, "$2");
      if (text !== bare)
        this.#warn(entry, "is read without its quotes; Java keeps them in the value and would refuse the line");
    }
    for (let depth = 0; depth < DEEPEST_REFERENCE; depth++) {
      const filled = text.replace(WITH_DEFAULT, (whole, name: string, fallback: string | undefined) => {
        const defined = this.#defined.get(name);
        if (defined !== undefined && name !== entry.key) return this.#checked(entry, defined.trim());
        if (fallback === undefined || CONFIG_PROVIDER.test(name)) return whole;
        this.#warn(entry, `takes the default of \${${name}}; the environment may set another value`);
        return fallback;
      });
      text = this.#checked(entry, filled);
    }
    return text === "null" ? "" : text;
  }

  #checked(entry: Entry, text: string): string {
    return text.length <= LONGEST_VALUE ? text : refuse(entry, `${quote(entry.key)} is too long for a setting`);
  }

  #warn(entry: Entry, warning: string): undefined {
    this.#warnings.push(`${entry.where}: ${quote(entry.key)} ${warning}`);
  }
}
