// Shortens names so that they fit, and still differ from each other.
import { groupBy } from "../../util/collections.ts";

const NUMBER_AT_END = /[-_.#/]?\d{1,6}$/;

type Fits = (text: string) => boolean;

function wordsOf(stem: string): string[] {
  return stem.split(/(?<=[-_./ ])|(?<=[a-z])(?=[A-Z])/);
}

function joinKept(words: string[], kept: Set<number>): string {
  return words
    .map((word, index) => (kept.has(index) ? word : index === 0 || kept.has(index - 1) ? "…" : ""))
    .join("")
    .replace(/[-_./ ]…/g, "…");
}

function cutInMiddle(text: string, fits: Fits): string {
  const characters = [...text];
  let shown = text;
  for (let kept = Math.min(characters.length - 1, 60); kept > 1 && !fits(shown); kept--)
    shown = `${characters.slice(0, Math.floor(kept / 2)).join("")}…${characters.slice(-Math.ceil(kept / 2)).join("")}`;
  return shown;
}

/** Keeps the words that tell this stem from the others, and then as many more as fit. */
function shortStem(words: string[], others: string[][], fits: Fits): string {
  const kept = new Set<number>();
  for (const other of others) {
    const differs = (index: number): boolean => words[index] !== other[index];
    const first = words.findIndex((_, index) => differs(index));
    if (first >= 0 && ![...kept].some(differs)) kept.add(first);
  }
  for (const index of [words.length - 1, ...words.keys()]) {
    if (kept.size === 0 || fits(joinKept(words, new Set([...kept, index])))) kept.add(index);
  }
  return cutInMiddle(joinKept(words, kept), fits);
}

/** Each name's short form. It keeps the number at the end of a name, which is all that tells replicas apart. */
export function shortNames(names: string[], fits: Fits): Map<string, string> {
  const byStem = groupBy(names, (name) => name.replace(NUMBER_AT_END, ""));
  const allWords = [...byStem.keys()].map(wordsOf);
  const short = new Map<string, string>();
  const taken = new Set<string>();
  for (const [index, [stem, own]] of [...byStem].entries()) {
    const longestEnd = own.reduce((a, b) => (b.length > a.length ? b : a)).slice(stem.length);
    const shorten = (mark: string): string =>
      mark + shortStem(allWords[index] ?? [], allWords, (text) => fits(mark + text + longestEnd));
    let shown = fits(stem + longestEnd) ? stem : shorten("");
    // If even the words that differ do not fit, a number tells the stems apart.
    if (taken.has(shown)) shown = shorten(`(${index + 1}) `);
    taken.add(shown);
    for (const name of own) short.set(name, shown + name.slice(stem.length));
  }
  return short;
}
