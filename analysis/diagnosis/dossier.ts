import { COORDINATOR, type EventOf } from "../../model/events.ts";
import type { Scenario, TopicSpec } from "../../model/scenario.ts";
import { append, groupBy, highest, sum } from "../../util/collections.ts";
import type { Eviction } from "../evictions.ts";
import { lengthWithin, type Window } from "../metrics/metrics.ts";
import type { ObservedGroup } from "../observations/group.ts";
import type { Outage } from "../observations/ownership.ts";
import { type FaultSpan, isSignal, type MemberProcess, ofType, type ProcessIndex } from "../observations/processes.ts";
import type { Duplicates } from "../observations/records.ts";
import type { ObservedRun } from "../observations/run.ts";
import { countUpTo, touching } from "../sorted.ts";
import { type Blame, blameEviction, growthsOf } from "./culprits.ts";
import type { Timer } from "./finding.ts";
import { explainRounds, type Round } from "./rounds.ts";
import { evictionTimer } from "./timers.ts";

/** An eviction of a process that the lab knows, with what lay behind it. */
export interface Ouster extends Blame {
  eviction: Eviction;
  proc: MemberProcess;
  timer: Timer;
}

/** One group's measured time, indexed for the questions that the diagnosis asks. */
export class Dossier {
  readonly scenario: Scenario;
  readonly window: Window;
  readonly processes: ProcessIndex;
  readonly ousters: Ouster[];
  readonly rounds: Round[];
  /** On this group's members and on the coordinator. */
  readonly faults: FaultSpan[];
  readonly growths: ReturnType<typeof growthsOf>;
  readonly lags: EventOf<"offsets-sampled">[];
  /** Those that outlived the run. */
  readonly living: MemberProcess[];
  readonly #outagesByRound = new Map<Round, Outage[]>();
  readonly #outagesByMember: Map<string, Outage[]>;
  readonly #duplicatesByRound: Map<Round | undefined, Duplicates[]>;
  readonly #roundsByOuster: Map<Ouster | null, Round[]>;

  constructor(
    readonly run: ObservedRun,
    readonly observed: ObservedGroup,
  ) {
    const { scenario } = run.start;
    const { fromMs } = run.window;
    this.scenario = scenario;
    this.window = run.window;
    this.processes = run.processes;
    this.living = observed.processes.filter(({ endMs }) => endMs === Infinity);
    this.lags = ofType(observed.events, "offsets-sampled");
    const topics = new Set(observed.processes.flatMap((proc) => proc.topics));
    this.growths = growthsOf(run.events, scenario).filter(({ topic }) => topics.has(topic));
    this.faults = [COORDINATOR, ...new Set(observed.processes.map(({ member }) => member))]
      .flatMap((member) => run.processes.faultsOn(member))
      .filter((span) => (isSignal(span) ? span.startMs : span.endMs) >= fromMs)
      .sort((a, b) => a.startMs - b.startMs);
    const ousters = observed.evictions.flatMap((eviction) => {
      const { proc, kind } = eviction;
      return proc
        ? [{ eviction, proc, timer: evictionTimer(kind, proc, scenario), ...blameEviction(eviction, scenario) }]
        : [];
    });
    this.ousters = ousters.filter(({ eviction }) => eviction.removal.atMs >= fromMs);
    this.rounds = explainRounds(this, ousters);
    this.#roundsByOuster = groupBy(this.rounds, ({ ouster }) => ouster);
    this.#duplicatesByRound = groupBy(observed.records.duplicates, ({ member, atMs }) => {
      const round = this.roundAt(atMs);
      // A static member's new process repeats its predecessor's work with no rebalance.
      return (run.processes.at(member, atMs)?.startMs ?? 0) <= (round?.endMs ?? Infinity) ? round : undefined;
    });
    this.#outagesByMember = groupBy(observed.outages, ({ from }) => from.member);
    for (const outage of observed.outages) {
      for (const round of touching(this.rounds, outage)) append(this.#outagesByRound, round, outage);
    }
  }

  /** The last round that began by then. */
  roundAt(atMs: number): Round | undefined {
    return this.rounds[countUpTo(this.rounds, atMs, ({ startMs }) => startMs) - 1];
  }

  /** The rounds that these evictions began or fell into, and those in which their members came back. */
  roundsOf(ousters: Ouster[]): Round[] {
    const rounds = ousters.flatMap((ouster) => {
      const { atMs, lastContactMs, lastContact } = ouster.eviction.removal;
      // After a join, the member's silence may have left that round unfinished.
      const sinceMs = lastContact === "join" ? lastContactMs : atMs;
      return [...touching(this.rounds, { startMs: sinceMs, endMs: atMs }), ...(this.#roundsByOuster.get(ouster) ?? [])];
    });
    return [...new Set(rounds)];
  }

  outagesIn(rounds: Round[]): Outage[] {
    return rounds.flatMap((round) => this.#outagesByRound.get(round) ?? []);
  }

  duplicatesIn(rounds: Round[]): number {
    return sum(rounds.flatMap((round) => this.#duplicatesByRound.get(round) ?? []).map(({ count }) => count));
  }

  /** The outages that these faults began. */
  outagesFrom(faults: FaultSpan[]): Outage[] {
    return faults.flatMap((span) => {
      const { member, startMs, endMs } = span;
      const own = member === COORDINATOR ? this.observed.outages : (this.#outagesByMember.get(member) ?? []);
      const proc = isSignal(span) && member !== COORDINATOR ? this.processes.at(member, startMs) : null;
      return own.filter(
        (outage) => outage.startMs >= startMs && outage.startMs < endMs && outage.from === (proc ?? outage.from),
      );
    });
  }

  /** In partition-seconds. An outage that is listed twice counts once. */
  paused(outages: Outage[]): number {
    return sum([...new Set(outages)].map((outage) => lengthWithin(outage, this.window))) / 1000;
  }

  /** How far the lag rose above where it stood at `fromMs`. */
  lagRise(fromMs: number, toMs: number): number | null {
    const upTo = (timeMs: number): number => countUpTo(this.lags, timeMs, ({ atMs }) => atMs);
    const samples = this.lags.slice(Math.max(0, upTo(fromMs) - 1), upTo(toMs));
    const peak = highest(samples, ({ lag }) => lag);
    return peak ? peak.lag - (samples[0]?.lag ?? 0) : null;
  }

  /** The partitions of these topics at that time, and the records a second that they get. */
  topicsAt(names: Iterable<string>, atMs: number): TopicSpec[] {
    const wanted = new Set(names);
    const changes = ofType(this.observed.events, "topic-changed").filter((change) => change.atMs <= atMs);
    return this.scenario.topics
      .filter(({ name }) => wanted.has(name))
      .map((topic) => ({ ...topic, ...changes.findLast((change) => change.topic === topic.name) }));
  }
}
