import { distance } from "fastest-levenshtein";

const LONGEST_SHOWN = 80;

/** A user's text as part of a one-line message: short, and with control characters escaped. */
export function quote(text: string): string {
  const shown = text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}…` : text;
  return JSON.stringify(shown).replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}

const MOST_EDITS = 3;
const SHORTEST_PART = 3;
const LONGEST_LIST = 200;

function withoutSeparators(name: string): string {
  return name.toLowerCase().replace(/[._-]/g, "");
}

function sortedLetters(name: string): string {
  return [...name].sort().join("");
}

/** How unlike two names are, or infinity if the first is neither a typo nor a part of the second. */
function difference(name: string, candidate: string): number {
  const [typed, valid] = [withoutSeparators(name), withoutSeparators(candidate)];
  const edits = distance(typed, valid);
  // Two swapped letters are two edits, but one typo.
  const typos = edits === 2 && sortedLetters(typed) === sortedLetters(valid) ? 1 : edits;
  const isPart = valid.startsWith(typed) || candidate.toLowerCase().endsWith(`.${name.toLowerCase()}`);
  // The start or the last words of a valid name count as close to it, however many characters are missing.
  if (isPart && typed.length >= SHORTEST_PART) return Math.min(typos, 1.5 + edits / 100);
  const allowed = Math.min(MOST_EDITS, 1 + Math.floor(typed.length / 6), typed.length - 1);
  return typos <= allowed ? typos : Number.POSITIVE_INFINITY;
}

/** The valid name that was probably meant, if any is close. */
export function nearest(name: string, valid: Iterable<string>): string | undefined {
  const typed = name.slice(0, LONGEST_SHOWN);
  let best: string | undefined;
  let bestScore = Number.POSITIVE_INFINITY;
  for (const candidate of valid) {
    const score = difference(typed, candidate);
    if (score < bestScore) [best, bestScore] = [candidate, score];
  }
  return best;
}

/** Empty if no valid name is close. */
export function didYouMean(name: string, valid: Iterable<string>): string {
  const best = nearest(name, valid);
  return best === undefined ? "" : `; did you mean ${quote(best)}?`;
}

/** Empty if there are too many to read in a one-line message. */
function choices(names: string[]): string {
  if (names.length === 0) return "; there are none";
  const list = names.map(quote).join(", ");
  if (list.length > LONGEST_LIST) return "";
  return names.length === 1 ? `; the only one is ${list}` : `; the choices are ${list}`;
}

export function unknownName(what: string, name: string, valid: Iterable<string>): string {
  const names = [...new Set(valid)];
  return `unknown ${what} ${quote(name)}${didYouMean(name, names) || choices(names)}`;
}

export function overLimit(what: string, limit: number): string {
  return `too many ${what}: the limit is ${limit.toLocaleString("en-US")}`;
}
