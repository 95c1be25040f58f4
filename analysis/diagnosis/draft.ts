import { highest } from "../../util/collections.ts";
import type { Outage } from "../observations/ownership.ts";
import { listed, number, plural } from "../wording.ts";
import type { Dossier } from "./dossier.ts";
import type { FindingKind, KafkaLog } from "./finding.ts";
import type { Round } from "./rounds.ts";

/** One sentence of advice, and the settings that it would change. */
export type Tip = [text: string, ...settings: string[]];

/** One time that a finding's thing happened. */
export interface Incident {
  members: string[];
  startMs: number;
  endMs: number;
  steps: (number | null | undefined)[];
}

/** A finding before its incidents are folded. Sentences and tips that do not apply are null. */
export interface Draft {
  kind: FindingKind;
  incidents: Incident[];
  sentences: (string | null)[];
  tips: (Tip | null)[];
  log?: KafkaLog;
  /** Ranks it within its tier: paused partition-seconds, where there are any. */
  weight?: number;
}

/** Makes one draft of each set of like things, from the worst of them. */
export function foldBy<Item>(
  groups: Map<unknown, Item[]>,
  badness: (item: Item) => number,
  draft: (worst: Item, all: Item[]) => Draft,
): Draft[] {
  return [...groups.values()].map((all) => draft(highest(all, badness) as Item, all));
}

export function repeats(members: string[]): string | null {
  return members.length > 1
    ? `In all this happened ${number(members.length)} times, to ${listed([...new Set(members)])}.`
    : null;
}

export function partitionSeconds(value: number): string {
  return value < 0.1
    ? "less than 0.1 partition-seconds"
    : `${number(Number(value.toFixed(value < 100 ? 1 : 0)))} partition-seconds`;
}

/** What these rounds and outages cost, in words and as a weight. */
export function bill(dossier: Dossier, rounds: Round[], outages: Outage[] = []): { cost: string; weight: number } {
  const distinct = [...new Set(rounds)];
  const weight = dossier.paused([...dossier.outagesIn(distinct), ...outages]);
  const reached = distinct.filter((round) => round.reached).length;
  const duplicates = dossier.duplicatesIn(distinct);
  const rebalances = reached > 0 ? plural(reached, "rebalance") : "no rebalance";
  const paused = `${weight > 0 ? `${partitionSeconds(weight)} of` : "no"} paused consumption`;
  const cost =
    duplicates > 0 ? `${rebalances}, ${paused} and ${plural(duplicates, "duplicate")}` : `${rebalances} and ${paused}`;
  return { cost, weight };
}
