// What the summary's table says about users' own clients.
import { describeRefusal } from "../analysis/findings/phrases.ts";
import { type ObservedSettings, standardAssignor } from "../analysis/observations/program-settings.ts";
import type { Summary } from "../analysis/summary.ts";
import { duration, number, plural, some } from "../analysis/wording.ts";
import { isEagerStrategy } from "../protocol/rebalance-protocol.ts";

/** The rest are in summary.json. */
const REFUSALS_SHOWN = 10;

export function describeObserved(settings: ObservedSettings): string {
  const { protocol, assignors, instanceId, sessionTimeoutMs, rebalanceTimeoutMs } = settings;
  const isCustom = protocol === "classic" && assignors.some((name) => name !== "stream" && !standardAssignor(name));
  const parts = [
    `${protocol} protocol`,
    assignors.length > 0 && `assignor ${assignors.join(" or ")}`,
    isCustom && `taken by its name to be ${isEagerStrategy(assignors) ? "eager" : "cooperative"}`,
    instanceId === null ? "dynamic" : "static",
    sessionTimeoutMs !== null && `session ${duration(sessionTimeoutMs)}`,
    rebalanceTimeoutMs !== null && `rebalance timeout ${duration(rebalanceTimeoutMs)}`,
  ];
  return parts.filter(Boolean).join(", ");
}

function describeDestination({ kind, topic, records, duplicates }: Summary["done"][number]): string {
  const name = topic ?? (kind === "verify" ? "--verify" : kind);
  return `${name} ${number(records)}${duplicates ? ` (and ${plural(duplicates, "duplicate")})` : ""}`;
}

function doneRows({ done }: Summary): [string, string][] {
  const groups = [...new Set(done.flatMap(({ group, kind }) => (kind === "acks" ? [] : group)))];
  return groups.map((group) => [
    groups.length > 1 ? `Done, ${group}` : "Done",
    done.flatMap((each) => (each.group === group ? describeDestination(each) : [])).join(", "),
  ]);
}

function refusalRows({ refused }: Summary): [string, string][] {
  const more = refused.length - REFUSALS_SHOWN;
  const texts = refused
    .slice(0, REFUSALS_SHOWN)
    .map((each) => `${describeRefusal(each)}, from ${some(each.members)}. ${each.advice}`);
  if (more > 0) texts.push(`and ${number(more)} more, in summary.json`);
  // The page matches the rows of several runs by their names, so each needs its own.
  return texts.map((text, index) => [texts.length > 1 ? `Refused ${index + 1}` : "Refused", text]);
}

export function programRows(summary: Summary): [string, string][] {
  const settings = Object.entries(summary.observed).flatMap(([pool, observed]): [string, string][] => [
    [`Observed, ${pool}`, describeObserved(observed)],
    [`Unverified, ${pool}`, observed.unverified.join(", ")],
  ]);
  return [...doneRows(summary), ...settings, ...refusalRows(summary)];
}

/** A clause for a run whose loss check left something open, so that its pass is not read as "nothing was lost". */
export function doubtAboutLoss({ metrics, done }: Summary): string | null {
  const { skipped, undecided } = metrics.records;
  if (skipped === null && done.length > 0) return "cannot tell whether records were lost";
  return undecided
    ? `cannot tell whether ${plural(undecided, "undecided record")} ${undecided === 1 ? "was" : "were"} lost`
    : null;
}
