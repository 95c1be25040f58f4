// Which documents of a Spring config are in force.
import { refuse } from "../../tree.ts";
import { quote } from "../../wording.ts";
import type { Entry, Section } from "../entry.ts";
import { matchSettings } from "../names.ts";
import { ValueReader } from "../value-reader.ts";
import type { Input } from "./framework.ts";

const CONDITION = /^spring\.(config\.activate\.on-?(profile|cloud-?platform)|profiles)$/i;
const CONSUMER_KEY = /^spring\.(kafka\.(consumer|listener|properties)|cloud\.stream)\./;

function listOf(text: string): string[] {
  return text
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
}

/** The profiles that the file itself activates. An argument outranks a variable, which outranks a file. */
function activatedBy(entries: Entry[], warnings: string[]): string[] {
  const inArguments = entries.flatMap((entry) => {
    const value = /(?:--|-D)spring\.profiles\.active=([^\s"']+)/.exec(entry.value)?.[1];
    return value === undefined ? [] : [{ ...entry, value }];
  });
  const named = (key: RegExp): Entry | undefined => entries.findLast((entry) => key.test(entry.key));
  const entry = inArguments.at(-1) ?? named(/^spring.profiles.active$/i) ?? named(/^spring.profiles.default$/i);
  const values = new ValueReader(entries, warnings);
  const text = entry && values.textIfKnown(entry);
  if (entry && text === undefined) values.warn(entry, "is not spelled out here; that profile may hold other settings");
  return listOf(text ?? "");
}

function withGroups(profiles: string[], entries: Entry[]): Set<string> {
  const valuesOf = (wanted: string): string[] =>
    entries.filter(({ key }) => key === `spring.profiles.${wanted}`).flatMap(({ value }) => listOf(value));
  const active = new Set([...valuesOf("include"), ...profiles]);
  for (const profile of active) for (const member of valuesOf(`group.${profile}`)) active.add(member);
  return active.size > 0 ? active : new Set(["default"]);
}

function holds(condition: Pick<Entry, "value" | "where">, active: Set<string>): boolean {
  if (condition.value.includes("(")) refuse(condition, "the lab does not read a profile expression with brackets");
  const isMet = (term: string): boolean => active.has(term.replace("!", "").trim()) !== term.includes("!");
  return condition.value.split(/[,|]/).some((option) => option.split("&").every(isMet));
}

export function entriesInForce({ entries, format, profiles, warnings }: Input): Entry[] {
  const conditions: Pick<Entry, "value" | "where" | "section">[] = entries.filter(({ key }) => CONDITION.test(key));
  const bySection = new Map<Section, Entry[]>();
  for (const entry of entries) if (!bySection.get(entry.section)?.push(entry)) bySection.set(entry.section, [entry]);
  for (const [section, [first]] of bySection) {
    if (first && section.profile) conditions.push({ ...first, value: section.profile });
  }
  const conditional = new Set(conditions.map(({ section }) => section));
  const always = entries.filter(({ section }) => !conditional.has(section));
  const named = profiles ?? activatedBy(always, warnings);
  const active = withGroups(named, always);
  if (format === "kubernetes" || format === "helm") active.add("kubernetes");

  const isMentioned = (name: string): boolean =>
    conditions.some(({ value }) => value.split(/[ ,|&!]+/).includes(name)) ||
    always.some(({ key }) => key === `spring.profiles.group.${name}`);
  const elsewhere = named.find((name) => !isMentioned(name));
  if (elsewhere !== undefined && entries[0]) {
    warnings.push(
      `${entries[0].where}: profile ${quote(elsewhere)} has no document here; a file of that profile may hold other settings`,
    );
  }
  const imported = always.find(({ key }) => /^spring.config.import$/i.test(key));
  if (imported)
    warnings.push(`${imported.where}: the lab has not read what is imported, which may hold other settings`);

  const referenced = new Set(
    entries.filter(({ key }) => CONSUMER_KEY.test(key)).flatMap(({ value }) => value.match(/(?<=\$\{)[\w.-]+/g) ?? []),
  );
  const inactive = conditions.filter((condition) => !holds(condition, active));
  for (const condition of inactive) {
    const own = bySection.get(condition.section) ?? [];
    if (!own.some(({ key }) => CONSUMER_KEY.test(key) || referenced.has(key)) && matchSettings(own).length === 0)
      continue;
    const profile = `profile ${quote(condition.value)}`;
    const pick = "with --profile NAME or spring.profiles.active";
    if (named.length === 0) {
      refuse(condition, `several consumers: ${profile} has settings of its own; pick it, or \`default\`, ${pick}`);
    }
    if (!profiles) warnings.push(`${condition.where}: left out ${profile}, which is not active; pick it ${pick}`);
  }
  const leftOut = new Set(inactive.map(({ section }) => section));
  return entries.filter((entry) => !leftOut.has(entry.section) && !CONDITION.test(entry.key));
}
