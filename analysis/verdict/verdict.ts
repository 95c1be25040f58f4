// Decides whether a run passed, failed, or cannot be trusted.
import { COORDINATOR, type OffsetRange } from "../../model/events.ts";
import { FAULTS, type FaultKind } from "../../model/faults.ts";
import { countRecords } from "../../model/ranges.ts";
import { isRequestFault, type RequestFault } from "../../model/scenario.ts";
import { groupBy } from "../../util/collections.ts";
import { describeIgnored, describeRefusal, howToPassSettings } from "../findings/phrases.ts";
import type { RunMetrics } from "../metrics/metrics.ts";
import { mostTaken, ofType, type ProcessIndex } from "../observations/processes.ts";
import type { ObservedRun } from "../observations/run.ts";
import { stuckPrograms } from "../symptoms/progress.ts";
import { plural } from "../wording.ts";
import { findDisturbances, findLateFeed } from "./disturbance.ts";
import { type CheckedExpectation, checkExpectation } from "./expectations.ts";
import { checkInvariants, type Invariant, type Violation } from "./invariants.ts";
import { uncheckedInvariants } from "./unchecked.ts";

export interface Judgement {
  verdict: "pass" | "fail" | "disturbed";
  /** Why it did not pass. */
  reasons: string[];
  expectations: CheckedExpectation[];
  violations: Violation[];
  /** The invariants that could not be checked in at least one group. */
  unchecked: Invariant[];
}

/** One broken guarantee can show on every partition, so the list is limited. */
const MAX_VIOLATIONS = 20;

/** Whether a process was running during this step's fault. A link can have a fault while its member is down. */
function affectedAProcess(stepIndex: number, processes: ProcessIndex): boolean {
  return processes.faults.some(
    ({ step, member, startMs, endMs }) =>
      step === stepIndex &&
      (member === COORDINATOR || processes.of(member).some((proc) => proc.startMs < endMs && proc.endMs > startMs)),
  );
}

/** Null if at least one of the step's targets had all the messages taken that the step asked for. */
function whyTooFewTaken(fault: RequestFault, stepIndex: number, processes: ProcessIndex): string | null {
  const taken = mostTaken(processes.faults.filter(({ step }) => step === stepIndex));
  if (taken === fault.count) return null;
  const [message, did] =
    fault.do === "drop" ? [`${fault.api} ${fault.lose}`, "dropped"] : [`${fault.api} request`, "refused"];
  return taken === 0 ? `met no ${message} to ${fault.do}` : `${did} only ${taken} of ${plural(fault.count, message)}`;
}

/** A step that had no effect fails the run, because the scenario then did not test what it says. */
function ineffectiveSteps({ start, events, processes }: ObservedRun): string[] {
  const fired = groupBy(ofType(events, "step-fired"), ({ step }) => step);
  return start.scenario.timeline.flatMap((step, index) => {
    const targets = fired.get(index)?.flatMap((firing) => firing.targets);
    const name = `step ${index + 1} (${step.do} at ${step.atMs / 1000} s)`;
    if (!targets) return [`${name} never fired`];
    if (isRequestFault(step)) {
      const why = whyTooFewTaken(step, index, processes);
      return why ? [`${name} ${why}`] : [];
    }
    if ("forMs" in step ? affectedAProcess(index, processes) : targets.length > 0) return [];
    return [`${name} found no process to ${step.do in FAULTS ? FAULTS[step.do as FaultKind].verb : step.do}`];
  });
}

/** A user's program that loses records fails the run, unless the scenario says how many may be lost. */
function lossesByUserCode({ start, groups }: ObservedRun, metrics: RunMetrics): string[] {
  const paths = new Set(start.scenario.expect.map(({ path }) => path));
  return groups.flatMap(({ group, source, records, processes, events }) => {
    if (source.knowsCode || paths.has("records.skipped") || paths.has(`groups.${group}.records.skipped`)) return [];
    // Only lab members report their resets, and the record that they were processing when they died.
    const resets = ofType(events, "positioned").flatMap(({ reset }) => reset);
    const isResetOfLabMember = ({ topic, partition, to }: OffsetRange): boolean =>
      resets.some((each) => each.topic === topic && each.partition === partition && each.offset === to);
    const gaps = records.skipped.filter((gap) => !gap.byCrash && !(gap.byReset && isResetOfLabMember(gap)));
    const lost = metrics.groups[group]?.records.skipped && countRecords(gaps);
    if (!lost) return [];
    const hasLabMembers = processes.some((proc) => proc.source.knowsCode);
    return [
      `your program${hasLabMembers ? ", or a lab member beside it," : ""} lost ${plural(lost, "record")} in group ${group}; to allow that, set a bound on records.skipped under expect`,
    ];
  });
}

/** The run would otherwise be labelled with settings that were never used. */
function ignoredSettings({ programSettings }: ObservedRun): string[] {
  return [...programSettings].flatMap(([pool, { ignored }]) =>
    ignored.length > 0
      ? `pool ${pool} ignored the scenario's settings: ${ignored.map(describeIgnored).join("; ")}. ${howToPassSettings(ignored)}`
      : [],
  );
}

/** A program that the lab kept from working was not tested. */
function refusedPrograms({ groups }: ObservedRun): string[] {
  return groups
    .flatMap(stuckPrograms)
    .flatMap(({ pool, refusedByLab: [first] }) =>
      first
        ? `pool ${pool} finished no record, and the lab refused its ${describeRefusal(first)}. ${first.advice}`
        : [],
    );
}

function whyEndedEarly({ end }: ObservedRun): string[] {
  if (!end) return ["the log ends before the run did"];
  if (end.reason === "completed" || end.reason === "program-failed") return [];
  return [end.message ?? `the run was interrupted at ${(end.atMs / 1000).toFixed(1)} s`];
}

export function judge(run: ObservedRun, metrics: RunMetrics): Judgement {
  const { start, end, groups } = run;
  const expectations = start.scenario.expect.map((expectation) => checkExpectation(expectation, metrics));
  const unchecked = new Map(groups.map((group) => [group.group, uncheckedInvariants(run.broker, group)]));
  const violations = groups
    .flatMap(({ group, events, processes, records, source }) =>
      // Records that a user's code loses are a finding about that code, and no error of the lab's.
      checkInvariants(group, events, processes, end && source.knowsCode ? { ...records, endMs: end.atMs } : null),
    )
    .filter(({ group, invariant }) => !unchecked.get(group)?.includes(invariant))
    .slice(0, MAX_VIOLATIONS);
  const missedPaths = expectations.filter(({ met }) => !met).map(({ path }) => path);
  const disturbances = [...whyEndedEarly(run), ...findDisturbances(run), ...findLateFeed(run, missedPaths)];
  const completed = end?.reason === "completed";
  const programFailed = end?.reason === "program-failed";
  // These do not depend on timing, so they fail a disturbed run too.
  const programFailures = [
    ...(completed || programFailed ? refusedPrograms(run) : []),
    ...(programFailed && end.message ? [end.message] : []),
    ...ignoredSettings(run),
  ];
  const failures = [
    ...violations.map(({ invariant, message }) => `invariant ${invariant}: ${message}`),
    ...(completed ? [...lossesByUserCode(run, metrics), ...ineffectiveSteps(run)] : []),
    ...expectations.filter(({ met }) => completed && !met).map(({ message }) => message),
  ];
  return {
    verdict:
      programFailures.length > 0
        ? "fail"
        : disturbances.length > 0
          ? "disturbed"
          : failures.length > 0
            ? "fail"
            : "pass",
    reasons: [...programFailures, ...disturbances, ...failures],
    expectations,
    violations,
    unchecked: [...new Set([...unchecked.values()].flat())],
  };
}
