// Checks that what a run's results say agrees with itself, and that every text is whole.

import type { Finding } from "../analysis/findings/finding.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import { lengthWithin } from "../analysis/observations/window.ts";
import type { Summary } from "../analysis/summary.ts";
import { effectOn } from "../model/faults.ts";
import { summaryLines } from "../report/summary-table.ts";
import { viewOf } from "../report/view.ts";
import type { Playthrough } from "../runner/testing.ts";
import { sum } from "../util/collections.ts";

/** Each figure is rounded to 0.01. */
const ROUNDING = 0.011;
const BROKEN_TEXT = /undefined|NaN|Infinity|\[object |\bnull\b/;

/** The partition-seconds of the outages that began at the instant at which the finding's fault stopped its member. */
function pausedByItsFault(
  { group, members, steps, count, startMs, endMs }: Finding,
  { groups, processes, window }: ObservedRun,
): number {
  // A finding of several occurrences does not say which step struck which member.
  const faults = count > 1 ? [] : members.flatMap((member) => processes.faultsOn(member));
  // A rollout can also stop the member at another time, which the finding is not about.
  const own = faults
    .filter((span) => span.startMs >= startMs - ROUNDING && span.startMs <= endMs + ROUNDING)
    .filter(({ step, fault }) => step === steps[0] && steps.length === 1 && effectOn("fetching", fault) === "stops");
  const outages = (groups.find((each) => each.group === group)?.outages ?? []).filter((outage) =>
    own.some((span) => span.member === outage.from?.member && span.startMs === outage.startMs),
  );
  return sum(outages.map((outage) => lengthWithin(outage, window))) / 1000;
}

function costProblems({ findings, history, metrics }: Summary, observed: ObservedRun): string[] {
  const problems: string[] = [];
  const atMost = (what: string, claimed: number, total: number | null, slack = ROUNDING): void => {
    if (total !== null && !(claimed <= total + slack))
      problems.push(`${what} is ${claimed}, but the summary has ${total}`);
  };
  for (const [group, { pausedPartitionSeconds, rebalances, records }] of Object.entries(metrics.groups)) {
    for (const finding of findings.filter((each) => each.group === group)) {
      const { kind, cost } = finding;
      if (!cost) continue;
      atMost(`the paused time of ${kind}`, cost.pausedPartitionSeconds, pausedPartitionSeconds);
      atMost(`the number of rebalances of ${kind}`, cost.rebalances, rebalances);
      atMost(`the number of duplicates of ${kind}`, cost.duplicates, records.duplicated);
      const caused = pausedByItsFault(finding, observed);
      if (cost.pausedPartitionSeconds < caused - ROUNDING)
        problems.push(
          `the paused time of ${kind} is ${cost.pausedPartitionSeconds}, but its fault alone paused ${caused}`,
        );
    }
    const costs = history.filter((each) => each.group === group).map(({ cost }) => cost);
    const paused = sum(costs.map((cost) => cost.pausedPartitionSeconds));
    atMost("the history's paused time", paused, pausedPartitionSeconds, ROUNDING * (costs.length + 1));
    atMost(
      "the history's number of duplicates",
      sum(costs.map(({ duplicates }) => duplicates ?? 0)),
      records.duplicated,
    );
  }
  return problems;
}

/** Every text in `value` that shows a missing value, and every number that is NaN. */
function brokenIn(value: unknown, key: string): string[] {
  if (typeof value === "string") return BROKEN_TEXT.test(value) ? [`${key} reads "${value}"`] : [];
  if (typeof value !== "object" || value === null) return Number.isNaN(value) ? [`${key} is NaN`] : [];
  const isList = Array.isArray(value);
  return Object.entries(value).flatMap(([name, each]) => brokenIn(each, isList ? key : `${key}.${name}`));
}

export function findContradictions({ summary, observed }: Playthrough): string[] {
  return [
    ...costProblems(summary, observed),
    ...brokenIn(summary, "summary"),
    ...brokenIn(
      summaryLines(summary, (_, text) => text),
      "terminal",
    ),
    ...brokenIn(viewOf(observed, summary), "page"),
  ];
}
