// Finds the members that kept a rebalance waiting.
import type { Scenario } from "../../model/scenario.ts";
import { groupBy, highest } from "../../util/collections.ts";
import type { ObservedGroup } from "../observations/group.ts";
import { during, type MemberProcess, ofType, type ProcessIndex } from "../observations/processes.ts";
import { between } from "../sorted.ts";
import { activityDuring, type ObservedActivity } from "./activity.ts";
import type { EvictionSymptom } from "./evictions.ts";
import { isClassic } from "./membership.ts";
import type { Rebalance } from "./rebalances.ts";
import { heartbeatTimer, rebalanceTimer, type TimerSetting } from "./timers.ts";

/** A rebalance's wait for one member. */
interface Wait {
  proc: MemberProcess;
  fromMs: number;
  toMs: number;
  /** `late`: it answered in the end. `timed-out`: the rebalance timeout ran out. `evicted`: another timer did. */
  outcome: "late" | "timed-out" | "evicted";
  /** The timer that ended the wait. */
  timer: TimerSetting | null;
  /** Whether the member's heartbeats had stopped. */
  silent: boolean;
}

/** A wait that was longer than a member needs to hear of a rebalance. */
export interface Holdup extends Wait, ObservedActivity {
  /** Whether it was so little longer that a healthy member can cause it too. */
  marginal: boolean;
}

/** What a healthy member needs after the heartbeat that tells it of a rebalance: round trips, and an ordinary batch. */
const ORDINARY_DELAY_MS = 1_000;

export class HoldupFinder {
  readonly #evictions: Map<MemberProcess, EvictionSymptom[]>;
  readonly #revocationWaits: (Wait & { atMs: number })[];

  constructor(
    private readonly observed: ObservedGroup,
    private readonly processes: ProcessIndex,
    private readonly scenario: Scenario,
    evictions: EvictionSymptom[],
  ) {
    this.#evictions = groupBy(evictions, ({ proc }) => proc);
    this.#revocationWaits = this.#findRevocationWaits();
  }

  holdupOf(rebalance: Rebalance): Holdup | null {
    const revocations = between(this.#revocationWaits, rebalance.startMs, rebalance.endMs ?? Infinity);
    const waits = [...this.#barrierWaits(rebalance), ...this.#waitsForClose(rebalance), ...revocations];
    const wait = highest(waits, ({ fromMs, toMs }) => toMs - fromMs);
    if (!wait) return null;
    const { proc, fromMs, toMs, outcome } = wait;
    const ordinaryMs = this.#ordinaryMs(proc);
    if (outcome !== "timed-out" && toMs - fromMs <= ordinaryMs) return null;
    const marginal = outcome === "late" && toMs - fromMs <= ordinaryMs + ORDINARY_DELAY_MS;
    return { ...wait, ...activityDuring(proc, wait), marginal };
  }

  /** How long a healthy member may take to answer a rebalance. */
  #ordinaryMs(proc: MemberProcess): number {
    return heartbeatTimer(proc, this.scenario).valueMs + ORDINARY_DELAY_MS;
  }

  /** The barrier's timeout is the longest of the members' rebalance timeouts. */
  #barrierTimer(startMs: number): TimerSetting | undefined {
    const timers = this.observed.processes.filter((proc) => during(proc, startMs)).map(rebalanceTimer);
    return highest(timers, ({ valueMs }) => valueMs);
  }

  /** The waits for each member that may have been the last at the join barrier. */
  #barrierWaits({ startMs, reached }: Rebalance): Wait[] {
    if (!reached) return [];
    const { absent, waitedFor, atMs: closedMs } = reached;
    const events = between(this.observed.events, startMs, closedMs);
    // The barrier also closes when the last member that it waits for is removed.
    const removals = ofType(events, "member-removed");
    const last = removals.at(-1);
    const removedLast = last && closedMs - last.atMs < ORDINARY_DELAY_MS ? [last.member] : [];
    return [...absent, waitedFor ?? "", ...removedLast].flatMap((member): Wait[] => {
      const missed = removedLast.includes(member) || absent.includes(member);
      const removal = missed && removals.findLast((each) => each.member === member);
      // Look a removed member up by its id, since a new process may already have its name.
      const proc = removal
        ? this.processes.admission(removal.memberId, removal.atMs)?.proc
        : this.processes.at(member, startMs);
      if (!proc?.admissions.some(({ atMs }) => atMs < startMs) || !isClassic(proc)) return [];
      // A heartbeat during a rebalance is answered with an error, and so it is in the log.
      const early = ofType(between(events, startMs, startMs + this.#ordinaryMs(proc)), "exchange");
      const wait = { proc, fromMs: startMs, silent: !early.some((exchange) => exchange.member === member) };
      const eviction = this.#evictions.get(proc)?.find((each) => between([each.removal], startMs, closedMs).length > 0);
      if (eviction && eviction.kind !== "rebalanceTimeout")
        return [{ ...wait, toMs: eviction.removal.atMs, outcome: "evicted", timer: eviction.timer }];
      if (absent.includes(proc.member))
        return [
          { ...wait, toMs: closedMs, outcome: "timed-out", timer: this.#barrierTimer(startMs) ?? rebalanceTimer(proc) },
        ];
      const joined = ofType(between(proc.events, startMs, closedMs), "joining").at(-1);
      return [{ ...wait, toMs: joined?.atMs ?? startMs, outcome: "late", timer: null }];
    });
  }

  /** A member that closes finishes its batch first, and the barrier waits until it has left. */
  #waitsForClose({ startMs, reached }: Rebalance): Wait[] {
    if (!reached) return [];
    const lastEvents = between(this.observed.events, Math.max(startMs, reached.atMs - ORDINARY_DELAY_MS), reached.atMs);
    return ofType(lastEvents, "member-removed").flatMap(({ reason, memberId, atMs }) => {
      const proc = reason === "left" ? this.processes.admission(memberId, atMs)?.proc : undefined;
      if (!proc || !isClassic(proc)) return [];
      const wait: Wait = { proc, fromMs: startMs, toMs: atMs, outcome: "late", timer: null, silent: false };
      return activityDuring(proc, wait).batch ? [wait] : [];
    });
  }

  /** KIP-848 has no barrier, but a partition cannot move until its owner has released it. `atMs` is when it was told. */
  #findRevocationWaits(): (Wait & { atMs: number })[] {
    const told = new Map<string, { atMs: number; targetMs: number }>();
    const waits: (Wait & { atMs: number })[] = [];
    const endWait = (memberId: string, toMs: number, outcome: Wait["outcome"]): void => {
      const order = told.get(memberId);
      told.delete(memberId);
      const proc = order && this.processes.admission(memberId, order.atMs)?.proc;
      if (!proc) return;
      // A member is told in the reply to its heartbeat, so the wait for a silent member begins before it is told.
      const silent = order.atMs - order.targetMs > this.#ordinaryMs(proc);
      const timer = outcome === "timed-out" ? rebalanceTimer(proc) : null;
      waits.push({
        proc,
        atMs: order.atMs,
        fromMs: silent ? order.targetMs : order.atMs,
        toMs,
        outcome,
        timer,
        silent,
      });
    };
    let targetMs = 0;
    for (const event of this.observed.events) {
      if (event.type === "generation-reached") {
        targetMs = event.atMs;
      } else if (event.type === "member-removed") {
        endWait(event.memberId, event.atMs, event.reason === "rebalance-timeout" ? "timed-out" : "evicted");
      } else if (event.type === "granted") {
        for (const { memberId, revoking } of event.grants) {
          if (!revoking?.length) endWait(memberId, event.atMs, "late");
          else if (!told.has(memberId)) told.set(memberId, { atMs: event.atMs, targetMs });
        }
      }
    }
    return waits.sort((a, b) => a.atMs - b.atMs);
  }
}
