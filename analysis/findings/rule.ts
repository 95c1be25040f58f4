// The shape that every kind of finding is written in.
import { groupBy, highest } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import type { FaultSpan } from "../observations/processes.ts";
import type { PoolRemedy } from "../remedies/pools.ts";
import type { Consumer, Remedy } from "../remedies/remedy.ts";
import type { Cost } from "../symptoms/symptoms.ts";
import type { FindingKind, KafkaLog } from "./finding.ts";

/** Advice that gives no value for a setting, and the settings that it is about. */
type Note = [text: string, ...settings: string[]];

/** Advice to change settings. proposals.ts makes the proposals of a run agree, and words them. */
export interface Proposal {
  /** Begins the sentence, as in "To shorten each rebalance". */
  goal: string;
  consumer: Consumer;
  /** The first that agrees with the run's other advice is given. */
  remedies: Remedy[];
  /** Whether the proposals of lower-ranked findings take precedence too. */
  givesWay?: boolean;
}

/** Advice to change how a pool is deployed. */
export interface PoolProposal extends PoolRemedy {
  /** Begins the sentence. */
  goal: string;
}

export type Advice = Note | Proposal | PoolProposal;

export function isProposal(advice: Advice): advice is Proposal {
  return "remedies" in advice;
}

/** One time that the problem happened. */
export interface Occurrence {
  members: string[];
  startMs: number;
  endMs: number;
  steps: (number | null | undefined)[];
}

/** What every rule detects. Each rule adds the facts that its own text and advice need. */
export interface Detection {
  kind: FindingKind;
  occurrences: Occurrence[];
  cost?: Cost;
  /** Ranks the finding within its tier. The default is the cost's paused partition-seconds. */
  weight?: number;
}

export interface FindingRule<Facts extends Detection = Detection> {
  /** Returns plain data, with no sentences. `reportedSteps` are the steps that earlier rules have reported. */
  detect(group: ExplainedGroup, reportedSteps: Set<number>): Facts[];
  /** Words what happened, from the facts alone. A sentence that does not apply is null. */
  describe(facts: Facts): (string | null)[];
  advise(facts: Facts, group: ExplainedGroup): (Advice | null)[];
  kafkaLog?(facts: Facts): KafkaLog;
}

/** Lets TypeScript infer the type of a rule's facts from its `detect`. */
export function findingRule<Facts extends Detection>(rule: FindingRule<Facts>): FindingRule<Facts> {
  return rule;
}

/** Groups items by key, so that repeats make one finding, which describes the worst of them. */
export function worstOfEach<Item>(
  items: Item[],
  keyOf: (item: Item) => unknown,
  severity: (item: Item) => number,
): { worst: Item; all: Item[] }[] {
  return Array.from(groupBy(items, keyOf).values(), (all) => ({ worst: highest(all, severity) as Item, all }));
}

export function eventOccurrence({ member, atMs }: { member: string; atMs: number }): Occurrence {
  return { members: [member], startMs: atMs, endMs: atMs, steps: [] };
}

export function faultOccurrence({ member, startMs, endMs, step }: FaultSpan): Occurrence {
  return { members: [member], startMs, endMs, steps: [step] };
}
