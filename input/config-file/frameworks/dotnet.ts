// Confluent's .NET client. It runs librdkafka, and model/spelling.ts has its names and enums.
import type { Match } from "../names.ts";

/** Its properties are in PascalCase, and its configuration parts sections with `__` in a variable's name. */
export function isDotnet({ entry, nameStart }: Pick<Match, "entry" | "nameStart">, fileName: string): boolean {
  const [prefix, name] = [entry.key.slice(0, nameStart), entry.key.slice(nameStart)];
  if (/[._-]/.test(name)) return false;
  return /^([A-Z][a-z]+){2,}$/.test(name) || prefix.endsWith("__") || /appsettings[\w.]*\.json$/i.test(fileName);
}
