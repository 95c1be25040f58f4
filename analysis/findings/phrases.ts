// Wording that several findings and the history share.
import type { ExplainedEviction, ExplainedHoldup } from "../attribution/explained-group.ts";
import type { RootCause } from "../attribution/root-causes.ts";
import { ofType } from "../observations/processes.ts";
import type { IgnoredSetting } from "../observations/program-settings.ts";
import type { Refusal } from "../observations/refusals.ts";
import { isClassic } from "../symptoms/membership.ts";
import type { Cost } from "../symptoms/symptoms.ts";
import type { TimerSetting } from "../symptoms/timers.ts";
import { duration, listed, number, plural, some } from "../wording.ts";
import type { Occurrence } from "./rule.ts";

export function describeTimer({ setting, valueMs }: TimerSetting): string {
  return `${setting} (${duration(valueMs)})`;
}

export function describeRepeats(occurrences: Occurrence[]): string | null {
  const members = listed(occurrences.flatMap((each) => each.members));
  return occurrences.length > 1 ? `In total, this happened ${number(occurrences.length)} times, to ${members}.` : null;
}

export function partitionSeconds(value: number): string {
  return value < 0.1
    ? "less than 0.1 partition-seconds"
    : `${number(Number(value.toFixed(value < 100 ? 1 : 0)))} partition-seconds`;
}

export function describeCost({ rebalances, pausedPartitionSeconds, duplicates }: Cost): string {
  const count = rebalances > 0 ? plural(rebalances, "rebalance") : "no rebalance";
  const paused = `${pausedPartitionSeconds > 0 ? `${partitionSeconds(pausedPartitionSeconds)} of` : "no"} paused consumption`;
  return duplicates > 0 ? `${count}, ${paused} and ${plural(duplicates, "duplicate")}` : `${count} and ${paused}`;
}

/** Says what a controller's step goes back to. */
export function describeOrigin(origin: RootCause | null | undefined): string | null {
  if (!origin) return null;
  return `This goes back to ${origin.step === null ? "when" : `step ${origin.step + 1}, when`} ${origin.text}.`;
}

export function describeRefusal({ api, error, subjects, count }: Refusal): string {
  return `${api}${subjects.length > 0 ? ` for ${some(subjects, 2)}` : ""} (${error}, ${plural(count, "time")})`;
}

export function describeIgnored({ setting, expected, observed }: IgnoredSetting): string {
  return `${setting} was ${observed}, not ${expected}`;
}

export function howToPassSettings(ignored: IgnoredSetting[]): string {
  const flags = [...new Set(ignored.map(({ setting }) => `--env 'NAME={${setting}}'`))].join(" ");
  return `Pass each setting in the variable that the program reads it from: ${flags}. For Spring Boot, give --env spring.`;
}

/** A clause that says why the member was evicted. */
export function describeEviction({ rootCause, timer, proc, kind, removal }: ExplainedEviction): string {
  const silence = kind === "sessionTimeout" ? "sent no heartbeat" : "did not poll";
  const fatal = ofType(proc.events, "fatal").find(({ atMs }) => atMs <= removal.atMs);
  const why = rootCause?.text ?? `${proc.member} ${fatal ? `failed with ${fatal.error}` : silence}`;
  const whom = rootCause && rootCause.member !== proc.member ? proc.member : "it";
  if (kind === "rebalanceTimeout" && !isClassic(proc))
    return `${why}, so ${whom} missed the deadline to revoke partitions, which is ${describeTimer(timer)}, and was evicted`;
  return `${why}, so ${describeTimer(timer)} ran out and ${whom} was evicted`;
}

/** A clause that says whom the rebalance waited for, and why. */
export function describeHoldup({ proc, fromMs, toMs, rootCause, outcome, timer }: ExplainedHoldup): string {
  const wait = isClassic(proc)
    ? `the join barrier waited ${duration(toMs - fromMs)} for ${proc.member}`
    : `${proc.member} held on for ${duration(toMs - fromMs)} to partitions that it had to release`;
  const why = rootCause ? `, ${isClassic(proc) ? "which" : "as it"}${rootCause.text.slice(proc.member.length)}` : "";
  const ending = outcome === "timed-out" && isClassic(proc) ? "the group went on without it" : "it was evicted";
  return `${wait}${why}${timer ? `, until ${describeTimer(timer)} ran out and ${ending}` : ""}`;
}
