// Why each controller acted, traced back through the controllers' earlier steps to the step that began the loop.
import type { Decision, ProbeFailure, ScalingDecision } from "../../model/controllers.ts";
import { COORDINATOR, type EventOf } from "../../model/events.ts";
import { effectOn } from "../../model/faults.ts";
import { meanRecordMs, type Scenario, type Step } from "../../model/scenario.ts";
import { highest } from "../../util/collections.ts";
import type { ObservedGroup } from "../observations/group.ts";
import { during, type FaultSpan, isSignal, type MemberProcess, ofType } from "../observations/processes.ts";
import type { ObservedRun } from "../observations/run.ts";
import { countUpTo, timeOfEvent } from "../sorted.ts";
import { activityDuring } from "../symptoms/activity.ts";
import type { Holdup } from "../symptoms/holdups.ts";
import type { RebalanceSymptom } from "../symptoms/symptoms.ts";
import { duration, number } from "../wording.ts";
import { faultBehindHoldup, halts } from "./faults.ts";
import {
  appOf,
  describeFault,
  type Explanation,
  explain,
  faultAsCause,
  type RootCause,
  stepAsCause,
} from "./root-causes.ts";

/** A link with less delay than this is not taken for the reason of a backlog or of a failed probe. */
const NOTABLE_DELAY_MS = 100;

interface RebalanceWithCause extends RebalanceSymptom {
  rootCause: RootCause | null;
  afterEviction: Explanation | null;
  holdup: (Holdup & Explanation) | null;
}

/** The part of an `ExplainedGroup` that is worked out before its controllers' steps. */
interface GroupWithCauses extends Pick<ObservedRun, "processes" | "window"> {
  run: ObservedRun;
  observed: ObservedGroup;
  scenario: Scenario;
  faults: FaultSpan[];
  rebalances: RebalanceWithCause[];
  lagSamples: EventOf<"offsets-sampled">[];
}

interface ControllerStep {
  step: number;
  atMs: number;
  /** What the loop goes back to. It is never a controller's step, and it is null if the lab cannot tell. */
  origin: RootCause | null;
}

export interface LivenessKill extends ControllerStep, ProbeFailure, Explanation {
  proc: MemberProcess;
  backoffMs: number;
  /** For a probe that needs an assignment: the rebalance that the member was waiting for. */
  rebalance: RebalanceWithCause | null;
}

export interface Scaling extends ControllerStep, ScalingDecision {
  pool: string;
  to: number;
}

/** The steps that controllers added for one group, in the order of time. */
export class ControllerSteps {
  readonly kills: LivenessKill[] = [];
  readonly scalings: Scaling[] = [];
  readonly #origins = new Map<number | null, RootCause | null>();
  /** The scenario's own steps, with the times at which they fired. */
  readonly #ownSteps: { step: number; action: Step; atMs: number }[] = [];

  constructor(private readonly group: GroupWithCauses) {
    if (!group.scenario.timeline.some(({ by }) => by)) return;
    for (const { step, atMs } of ofType(group.run.events, "step-fired")) {
      const action = group.scenario.timeline[step];
      if (action?.by) this.#add(step, action, action.by, atMs);
      else if (action) this.#ownSteps.push({ step, action, atMs });
    }
  }

  /** If a controller's step is the cause, this adds what that step goes back to. */
  traced(cause: RootCause | null): RootCause | null {
    return cause?.controller ? { ...cause, origin: this.#originOf(cause) } : cause;
  }

  #originOf(cause: RootCause | null): RootCause | null {
    if (cause?.controller) return this.#origins.get(cause.step) ?? null;
    const { scenario, faults } = this.group;
    const action = scenario.timeline[cause?.step ?? -1];
    const target = action && "forMs" in action && action.targets.length === 1 ? action.targets[0] : null;
    const first = target?.kind === "pool" && faults.find(({ step }) => step === cause?.step);
    // A fault on a whole pool is one origin, whichever of its members it was traced through.
    return first ? { ...faultAsCause(first), text: `the ${target.pool} pool ${describeFault(first)}` } : cause;
  }

  #add(step: number, action: Step, by: Decision, atMs: number): void {
    const { observed, processes } = this.group;
    if (by.controller === "autoscaler" && action.do === "scale" && by.group === observed.group) {
      const origin = this.#originOfScaling(by, action, atMs);
      this.scalings.push({ ...by, step, atMs, pool: action.pool, to: action.to, origin });
      this.#origins.set(step, origin);
    } else if (by.controller === "liveness" && action.do === "restart") {
      const proc = processes.at(by.member, atMs);
      if (proc?.group !== observed.group) return;
      const why = this.#whyProbeFailed(by, proc, atMs);
      this.kills.push({ ...by, ...why, step, atMs, proc, backoffMs: action.downMs });
      this.#origins.set(step, why.origin);
    }
  }

  #whyProbeFailed({ needs, sinceMs }: ProbeFailure, proc: MemberProcess, atMs: number) {
    const { processes, scenario, rebalances } = this.group;
    const wait = { proc, fromMs: sinceMs, toMs: atMs };
    const middleMs = (sinceMs + atMs) / 2;
    // While the coordinator is away, a synchronous commit waits for it, and no assignment comes.
    const coordinator = processes.faultsOn(COORDINATOR).find((span) => during(span, middleMs));
    const own = faultBehindHoldup(wait, processes);
    const slowsPolls = own && needs === "polling" && !coordinator && this.#holdsBack(own, middleMs);
    const fault = own && (halts(own) || slowsPolls) ? own : coordinator;
    // The kill follows at once, so the activity is judged up to just before it.
    const activity = activityDuring(proc, { ...wait, toMs: atMs - 1, silent: false });
    const explanation = explain(fault ?? null, { proc, ...activity }, scenario);
    const cause = explanation.fault ? faultAsCause(explanation.fault) : explanation.rootCause;
    if (needs === "polling" || cause) {
      // A batch that no fault slowed is long because it is full, and it is full because of a backlog.
      const isBacklog = explanation.batch && !explanation.fault && !explanation.poison;
      const origin = isBacklog ? this.#originOfLag(explanation.batch?.records ?? 0, sinceMs) : null;
      return { ...explanation, rebalance: null, origin: origin ?? this.#originOf(cause) };
    }
    const waited = rebalances.filter(({ startMs, endMs }) => startMs < atMs && (endMs ?? Infinity) > sinceMs);
    const rebalance = highest(
      waited,
      ({ startMs, endMs }) => Math.min(endMs ?? atMs, atMs) - Math.max(startMs, sinceMs),
    );
    // A member that has no partition in a stable group is one too many, and was not waiting for a rebalance.
    const wasStable = this.#isStableAt(atMs) && (waited.at(-1)?.endMs ?? 0) < middleMs;
    if (!rebalance || wasStable) return { ...explanation, rebalance: null, origin: null };
    const holdup = rebalance.holdup?.fault ? faultAsCause(rebalance.holdup.fault) : null;
    return { ...explanation, rebalance, origin: this.#originOf(holdup) ?? this.#originOfRebalance(rebalance) };
  }

  #isStableAt(atMs: number): boolean {
    return this.group.observed.stateChanges.findLast((change) => change.atMs < atMs)?.state === "Stable";
  }

  #originOfRebalance({ rootCause, afterEviction, cause, proc }: RebalanceWithCause): RootCause | null {
    // A process that `restartAfter` started goes back to the signal that ended the one before it.
    const before = cause === "member-joined" && proc && this.group.processes.of(proc.member)[proc.incarnation - 1];
    const fault = afterEviction?.fault ?? (!rootCause && before ? before.signals[0] : null);
    return this.#originOf(fault ? faultAsCause(fault) : rootCause);
  }

  #originOfScaling({ from }: ScalingDecision, { pool, to }: { pool: string; to: number }, atMs: number) {
    const { scenario } = this.group;
    const previous = this.scalings.findLast((each) => each.pool === pool);
    const scaled = this.#ownSteps.findLast(({ action }) => action.do === "scale" && action.pool === pool);
    const undoesStep = scaled && scaled.atMs >= (previous?.atMs ?? 0);
    if (undoesStep) return stepAsCause(scaled.step, pool, scaled.atMs, scenario);
    if (to < from) return previous?.origin ?? null;
    const lagPerReplica = scenario.pools.find(({ name }) => name === pool)?.autoscale?.lagPerReplica ?? 0;
    return this.#originOfLag(from * lagPerReplica, atMs);
  }

  /** The latest of the things that were holding the group back when its lag last rose above `level`. */
  #originOfLag(level: number, atMs: number): RootCause | null {
    const { lagSamples, faults, rebalances } = this.group;
    let index = countUpTo(lagSamples, atMs, timeOfEvent) - 1;
    while (index >= 0 && (lagSamples[index]?.lag ?? 0) > level) index--;
    const [below, above] = [lagSamples[index], lagSamples[index + 1]];
    if (!below || !above || above.atMs > atMs) return null;
    const overlaps = (startMs: number, endMs: number): boolean => startMs <= above.atMs && endMs >= below.atMs;
    const paused = rebalances.filter(({ outages }) => outages.some(({ startMs, endMs }) => overlaps(startMs, endMs)));
    const causes = [
      ...faults
        .filter((span) => overlaps(span.startMs, span.endMs) && this.#holdsBack(span, above.atMs))
        .map(faultAsCause),
      ...paused.flatMap((rebalance) => this.#originOfRebalance(rebalance) ?? []),
      ...this.#raisedRates(above.atMs),
    ];
    return this.#originOf(highest(causes, ({ startMs }) => startMs) ?? null);
  }

  /** Whether this fault keeps a process that runs at this time from its records. */
  #holdsBack(span: FaultSpan, atMs: number): boolean {
    const { processes, scenario } = this.group;
    const { fault, member } = span;
    if (isSignal(span) || (effectOn("polling", fault) === "none" && effectOn("fetching", fault) === "none"))
      return false;
    if (member === COORDINATOR) return true;
    const proc = processes.at(member, atMs);
    if (!proc || proc.endMs < atMs) return false;
    const usual = appOf(proc, scenario)?.record;
    if ("record" in fault && usual) return meanRecordMs(fault.record) > meanRecordMs(usual);
    return !("delayMs" in fault) || fault.delayMs >= NOTABLE_DELAY_MS;
  }

  /** The `rate` steps that are in force at this time, and that give more records than their topics had at first. */
  #raisedRates(atMs: number): RootCause[] {
    const { scenario, observed } = this.group;
    return scenario.topics.flatMap(({ name, rate }) => {
      const last = this.#ownSteps.findLast(
        ({ action, atMs: firedMs }) => action.do === "rate" && action.topic === name && firedMs <= atMs,
      );
      if (!observed.topics.has(name) || last?.action.do !== "rate" || last.action.to <= rate) return [];
      const text = `the rate of ${name} rose to ${number(last.action.to)} records a second at ${duration(last.atMs)}`;
      return [{ kind: "rate", step: last.step, member: "", startMs: last.atMs, endMs: null, text }];
    });
  }
}
