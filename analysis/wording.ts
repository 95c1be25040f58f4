// Writes numbers, durations and lists for people to read.
import type { TopicPartitions } from "../protocol/partitions.ts";

export function number(value: number): string {
  return value.toFixed(Number.isInteger(value) ? 0 : 1).replace(/\B(?=(\d{3})+(?!\d))/g, ",");
}

export function duration(timeMs: number): string {
  if (timeMs >= 120_000) return `${Number((timeMs / 60_000).toFixed(1))} min`;
  if (timeMs >= 1_000) return `${Number((timeMs / 1000).toFixed(timeMs < 10_000 ? 2 : 1))} s`;
  return `${Number(timeMs.toFixed(timeMs < 10 ? 2 : 0))} ms`;
}

/** When something began and ended, counted from the start of the run. */
export function period(startMs: number, endMs: number): string {
  const [from, to] = [startMs, endMs].map((timeMs) => (timeMs === 0 ? "0 s" : duration(timeMs)));
  return from === to ? `at ${from}` : `${from} to ${to}`;
}

/** A time that is summed over partitions or records, which can be far longer than the run. */
export function summedSeconds(timeMs: number, over: "partition" | "record"): string {
  return `${roundedSeconds(timeMs)} ${over}-seconds`;
}

export function roundedSeconds(timeMs: number): string {
  return timeMs > 0 && timeMs < 50 ? "<0.1" : number(Number((timeMs / 1000).toFixed(timeMs < 100_000 ? 1 : 0)));
}

export function plural(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Lists the first few items, and says how many more there are. */
export function some(items: string[], shown = 3): string {
  return items.length > shown + 1
    ? `${items.slice(0, shown).join(", ")} and ${number(items.length - shown)} more`
    : items.join(", ");
}

export function partitionList(set: TopicPartitions): string {
  return some(set.map(({ topic, partitions }) => `${topic} ${some(partitions.map(String), 6)}`));
}

/** Makes a clause a sentence. It capitalises only an article, since a member's name must keep its spelling. */
export function sentence(clause: string): string {
  return `${clause.replace(/^(the|an?) /, (article) => article.charAt(0).toUpperCase() + article.slice(1))}.`;
}

/** Lists names in a sentence, sorted and without repeats. */
export function listed(names: string[]): string {
  const sorted = [...new Set(names)].sort(new Intl.Collator("en", { numeric: true }).compare);
  return sorted.length > 4 ? some(sorted) : sorted.join(", ").replace(/, (?!.*, )/, " and ");
}

/** `share` is 1 for 100%. */
export function percent(share: number): string {
  return `${Number((share * 100).toPrecision(3))}%`;
}
