import { distance } from "fastest-levenshtein";

const LONGEST_SHOWN = 80;

/** A user's text as part of a one-line message: short, and with control characters escaped. */
export function quote(text: string): string {
  const shown = text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}…` : text;
  return JSON.stringify(shown).replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}

export function nearest(name: string, valid: Iterable<string>): string | undefined {
  const typed = name.slice(0, LONGEST_SHOWN).toLowerCase();
  let best: string | undefined;
  let bestScore = Number.POSITIVE_INFINITY;
  for (const candidate of valid) {
    const lower = candidate.toLowerCase();
    const edits = distance(typed, lower);
    // A prefix of a valid name counts as close to it, however many characters are missing.
    const score = lower.startsWith(typed) ? Math.min(edits, 1.5 + edits / 100) : edits;
    if (score < bestScore) [best, bestScore] = [candidate, score];
  }
  return best;
}

export function didYouMean(name: string, valid: Iterable<string>): string {
  const best = nearest(name, valid);
  return best === undefined ? "; there are none" : `; did you mean ${quote(best)}?`;
}

export function unknownName(what: string, name: string, valid: Iterable<string>): string {
  return `unknown ${what} ${quote(name)}${didYouMean(name, valid)}`;
}

export function overLimit(what: string, limit: number): string {
  return `too many ${what}: the limit is ${limit.toLocaleString("en-US")}`;
}
