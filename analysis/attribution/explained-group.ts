// The third layer of the analysis. It ties a group's symptoms to the steps of the timeline.

import { CLIENTS } from "../../model/clients.ts";
import { COORDINATOR, type EventOf, type LabEvent } from "../../model/events.ts";
import type { Scenario, TopicSpec } from "../../model/scenario.ts";
import { groupBy, highest } from "../../util/collections.ts";
import { type BrokerAbsence, brokerAbsences } from "../observations/broker-absences.ts";
import type { ObservedGroup } from "../observations/group.ts";
import type { Outage } from "../observations/ownership.ts";
import { type FaultSpan, isSignal, type MemberProcess, ofType, type ProcessIndex } from "../observations/processes.ts";
import type { ObservedRun } from "../observations/run.ts";
import { isTopicEvent, type TopicEvent, topicsAfter } from "../observations/topics.ts";
import type { Window } from "../observations/window.ts";
import { between, countUpTo, timeOfEvent, touching } from "../sorted.ts";
import { type EvictionSymptom, timerStartMs } from "../symptoms/evictions.ts";
import type { Holdup } from "../symptoms/holdups.ts";
import type { Rebalance } from "../symptoms/rebalances.ts";
import { type Cost, costOf, findSymptoms, type RebalanceSymptom } from "../symptoms/symptoms.ts";
import { brokerBehind } from "./brokers.ts";
import { ControllerSteps } from "./controller-steps.ts";
import { categoryOf, closesConnections, faultBehindEviction, faultBehindHoldup, halts } from "./faults.ts";
import { type Explanation, explain, faultAsCause, type RootCause, stepAsCause } from "./root-causes.ts";

export interface ExplainedEviction extends EvictionSymptom, Explanation {}

export interface ExplainedHoldup extends Holdup, Explanation {}

export interface ExplainedRebalance extends RebalanceSymptom {
  /** The eviction that triggered it, or whose member came back in it. A follow-up has that of the rebalance before. */
  afterEviction: ExplainedEviction | null;
  rootCause: RootCause | null;
  holdup: ExplainedHoldup | null;
}

/** How many events of this type the process reported in the interval. */
function countEvents(proc: MemberProcess, type: LabEvent["type"], fromMs: number, toMs: number): number {
  return ofType(between(proc.events, fromMs, toMs), type).length;
}

/** One group in the measured window, with the causes of its evictions and rebalances. Findings are made from this. */
export class ExplainedGroup {
  readonly scenario: Scenario;
  readonly window: Window;
  readonly processes: ProcessIndex;
  readonly evictions: ExplainedEviction[];
  readonly rebalances: ExplainedRebalance[] = [];
  /** The faults on this group's members and on the coordinator. */
  readonly faults: FaultSpan[];
  /** The steps that added partitions to the group's topics. */
  readonly topicGrowths: (EventOf<"step-fired"> & { topic: string })[];
  readonly brokerAbsences: BrokerAbsence[];
  readonly runningAtEnd: MemberProcess[];
  readonly lagSamples: EventOf<"offsets-sampled">[];
  readonly controllers: ControllerSteps;
  readonly #topicEvents: TopicEvent[];
  readonly #outagesByMember: Map<string | undefined, Outage[]>;
  readonly #rebalancesByEviction: Map<ExplainedEviction | null, ExplainedRebalance[]>;

  constructor(
    readonly run: ObservedRun,
    readonly observed: ObservedGroup,
  ) {
    const { start, window, processes } = run;
    this.scenario = start.scenario;
    this.window = window;
    this.processes = processes;
    this.brokerAbsences = start.kafka ? brokerAbsences(run.events) : [];
    this.runningAtEnd = observed.processes.filter(({ endMs }) => endMs === Infinity);
    this.lagSamples = ofType(observed.events, "offsets-sampled");
    const topics = new Set(observed.processes.flatMap((proc) => proc.topics));
    this.#topicEvents = observed.events.filter(isTopicEvent);
    this.topicGrowths = ofType(run.events, "step-fired").flatMap((fired) => {
      const step = this.scenario.timeline[fired.step];
      return step?.do === "partitions" && topics.has(step.topic) ? [{ ...fired, topic: step.topic }] : [];
    });
    this.faults = [COORDINATOR, ...new Set(observed.processes.map(({ member }) => member))]
      .flatMap((member) => processes.faultsOn(member))
      .filter((span) => (isSignal(span) ? span.startMs : span.endMs) >= window.fromMs)
      .sort((a, b) => a.startMs - b.startMs);
    const symptoms = findSymptoms(run, observed);
    const evictions = symptoms.evictions.map((eviction) => ({
      ...eviction,
      ...explain(faultBehindEviction(eviction, processes), eviction, this.scenario),
    }));
    this.evictions = evictions.filter(({ removal }) => removal.atMs >= window.fromMs);
    const evictionsByProcess = groupBy(evictions, ({ proc }) => proc);
    for (const rebalance of symptoms.rebalances) {
      const proc = rebalance.eviction?.proc ?? rebalance.proc;
      this.rebalances.push(this.#explainRebalance(rebalance, (proc && evictionsByProcess.get(proc)) ?? []));
    }
    this.#rebalancesByEviction = groupBy(this.rebalances, ({ afterEviction }) => afterEviction);
    this.#outagesByMember = groupBy(observed.outages, ({ from }) => from?.member);
    this.controllers = new ControllerSteps(this);
    for (const explained of [
      ...evictions,
      ...this.rebalances,
      ...this.rebalances.flatMap(({ holdup }) => holdup ?? []),
    ])
      explained.rootCause = this.controllers.traced(explained.rootCause);
  }

  /** The rebalances that these evictions triggered or happened in, and those in which their members came back. */
  rebalancesOf(evictions: ExplainedEviction[]): ExplainedRebalance[] {
    return evictions.flatMap((eviction) => {
      const { atMs, lastContactMs, lastContact } = eviction.removal;
      // A member that fell silent after its JoinGroup may have kept that rebalance from finishing.
      const span = { startMs: lastContact === "join" ? lastContactMs : atMs, endMs: atMs };
      return [...touching(this.rebalances, span), ...(this.#rebalancesByEviction.get(eviction) ?? [])];
    });
  }

  /** Besides their rebalances, this has the outages in which partitions waited for the members before they were evicted. */
  costOfEvictions(evictions: ExplainedEviction[]): Cost {
    const waits = evictions.flatMap((eviction) => {
      const { proc, removal, fault } = eviction;
      const fromMs = Math.min(timerStartMs(eviction), fault && halts(fault) ? fault.startMs : Infinity);
      return (this.#outagesByMember.get(proc.member) ?? []).filter(
        ({ from, startMs, endMs }) => from === proc && startMs <= removal.atMs && endMs > fromMs,
      );
    });
    return costOf(this.rebalancesOf(evictions), this.window, waits);
  }

  /** The outages that began while these faults were active on the partitions' owners, or on the coordinator. */
  outagesFrom(faults: FaultSpan[]): Outage[] {
    return faults.flatMap((span) => {
      const { member, startMs, endMs } = span;
      const outages = member === COORDINATOR ? this.observed.outages : (this.#outagesByMember.get(member) ?? []);
      // A signal has no end, but it reaches only the process that had the name at the time.
      const proc = isSignal(span) && member !== COORDINATOR ? this.processes.at(member, startMs) : null;
      const meanwhile = outages.filter((each) => each.startMs >= startMs && each.startMs < endMs);
      if (member === COORDINATOR) return meanwhile.filter((outage) => !this.#beginsWithOwnersFault(outage));
      return meanwhile.filter((each) => !proc || each.from === proc);
    });
  }

  /** Such an outage would have begun with a healthy coordinator too. */
  #beginsWithOwnersFault({ from, startMs }: Outage): boolean {
    const faults = from ? this.processes.faultsOn(from.member) : [];
    return faults.some((span) => halts(span) && span.startMs === startMs);
  }

  /** How far the lag rose above its level at `fromMs`. */
  lagRise(fromMs: number, toMs: number): number | null {
    const upTo = (timeMs: number): number => countUpTo(this.lagSamples, timeMs, timeOfEvent);
    const samples = this.lagSamples.slice(Math.max(0, upTo(fromMs) - 1), upTo(toMs));
    const peak = highest(samples, ({ lag }) => lag);
    return peak ? peak.lag - (samples[0]?.lag ?? 0) : null;
  }

  /** These topics, with the partition counts and rates that they had at that time. */
  topicsAt(names: Iterable<string>, atMs: number): TopicSpec[] {
    const wanted = new Set(names);
    const changes = this.#topicEvents.filter((event) => event.atMs <= atMs);
    return topicsAfter(this.scenario.topics, changes).filter(({ name }) => wanted.has(name));
  }

  /** `evictions` are those of the process that triggered the rebalance. */
  #explainRebalance(rebalance: RebalanceSymptom, evictions: ExplainedEviction[]): ExplainedRebalance {
    const { cause, eviction, startMs } = rebalance;
    const last = evictions.findLast(({ removal }) =>
      eviction ? removal === eviction.removal : removal.atMs <= startMs,
    );
    const comesBack =
      last && cause === "member-rejoined" && countEvents(last.proc, "assigned", last.removal.atMs, startMs) === 0;
    const afterEviction = last && (eviction || comesBack) ? last : null;
    const rootCause = afterEviction
      ? afterEviction.rootCause
      : (this.#stepBehind(rebalance) ?? brokerBehind(rebalance, this.brokerAbsences, this.observed.events));
    const own = { afterEviction, rootCause };
    // A rebalance that interrupts another, and has no cause of its own, continues that one.
    const before = this.rebalances.at(-1);
    const continues =
      cause === "cooperative-follow-up" || (before?.endMs === startMs && !afterEviction && !own.rootCause);
    const origin = continues && before ? before : own;
    const holdup = rebalance.holdup && this.#explainHoldup(rebalance.holdup);
    return { ...rebalance, afterEviction: origin.afterEviction, rootCause: origin.rootCause, holdup };
  }

  /** A marginal holdup counts only if something explains it. */
  #explainHoldup(holdup: Holdup): ExplainedHoldup | null {
    const explanation = explain(faultBehindHoldup(holdup, this.processes), holdup, this.scenario);
    return holdup.marginal && !explanation.rootCause ? null : { ...holdup, ...explanation };
  }

  /** Some clients, such as KafkaJS, leave the group when their connection breaks, and then join again. */
  #isCausedByLeaveAfterRestart({ cause, proc, startMs }: Rebalance): boolean {
    if (!proc || proc.source.knowsCode || (cause !== "member-left" && cause !== "member-rejoined")) return false;
    if (proc.signals.some((signal) => signal.startMs <= startMs)) return false;
    const removal = ofType(between(this.observed.events, proc.startMs, startMs), "member-removed").findLast(
      ({ member }) => member === proc.member,
    );
    const leftAtOnce = removal?.reason === "left" && removal.lastContact === "reload";
    return leftAtOnce && countEvents(proc, "assigned", removal.atMs, startMs) === 0;
  }

  /** A `refuse` that has hit the process since it was last given its partitions. */
  #refusalActedOn(proc: MemberProcess, atMs: number): FaultSpan | undefined {
    const span = this.processes
      .faultsOn(proc.member)
      .findLast((each) => categoryOf(each) === "refuses-request" && each.startMs <= atMs && each.endMs >= proc.startMs);
    if (span?.fault.do !== "refuse" || countEvents(proc, "assigned", Math.min(span.endMs, atMs), atMs) > 0) return;
    // After a passing error most clients only send the request again. One that it made fail leaves the group.
    const passing = /COORDINATOR|UNSTABLE|STALE/.test(span.fault.error) && !/Join|Sync/.test(span.fault.api);
    const reacts = CLIENTS[proc.client].rejoinsWhenCoordinatorMoves || !proc.source.knowsCode || proc.failed;
    return passing && !reacts ? undefined : span;
  }

  #stepBehind(rebalance: Rebalance): RootCause | null {
    const { cause, proc, member, startMs } = rebalance;
    const { scenario, processes } = this;
    if (cause === "partitions-added") {
      const growth = this.topicGrowths.findLast(({ atMs }) => atMs <= startMs);
      // If a client has added partitions since that step, the step is not the cause.
      const byClient = this.#topicEvents.findLast(
        (event) => event.atMs <= startMs && event.type === "topic-changed" && event.byClient,
      );
      if (!growth || (byClient && byClient.atMs > growth.atMs)) return null;
      return stepAsCause(growth.step, member ?? "", growth.atMs, scenario);
    }
    if (cause === "topic-deleted") return null;
    if (cause === "coordinator-restarted" || this.#isCausedByLeaveAfterRestart(rebalance)) {
      const outage = processes.faultsOn(COORDINATOR).findLast((span) => span.startMs <= startMs);
      // A refusal since then is the more direct cause.
      const refusal = proc && this.#refusalActedOn(proc, startMs);
      const latest = refusal && refusal.startMs >= (outage?.endMs ?? 0) ? refusal : outage;
      return latest ? faultAsCause(latest) : null;
    }
    if (!proc) return null;
    const signal = cause === "member-left" ? proc.signals[0] : undefined;
    if (signal) return stepAsCause(signal.step, proc.member, signal.startMs, scenario);
    const refusal = this.#refusalActedOn(proc, startMs);
    if (refusal) return faultAsCause(refusal);
    // The step that started a process explains the first join of each of its consumers, and any other join until the
    // process has had its first assignment.
    const joins = ofType(between(proc.events, proc.startMs, startMs), "joining");
    const retries = cause === "member-rejoined" && joins.length > 1;
    if (cause === "member-joined" || (countEvents(proc, "assigned", proc.startMs, startMs) === 0 && !retries))
      return stepAsCause(proc.step, proc.member, proc.startMs, scenario);
    const fault = processes
      .faultsOn(proc.member)
      .findLast((span) => span.startMs <= startMs && span.startMs >= proc.startMs);
    if (!fault) return null;
    const fenced = countEvents(proc, "fenced", fault.startMs, startMs) > 0;
    // A member joins again when its JoinGroup or SyncGroup is lost with the connection.
    const disconnected = countEvents(proc, "disconnected", joins.at(-2)?.atMs ?? startMs, startMs) > 0;
    const lostRequest = closesConnections(fault) && cause === "member-rejoined" && disconnected;
    return fenced || lostRequest ? faultAsCause(fault) : null;
  }
}
