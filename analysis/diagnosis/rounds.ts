import { COORDINATOR } from "../../model/events.ts";
import { groupBy, highest } from "../../util/collections.ts";
import { measuredRebalances } from "../metrics/metrics.ts";
import { during, type MemberProcess, ofType } from "../observations/processes.ts";
import type { Rebalance } from "../rebalances.ts";
import { between, countUpTo } from "../sorted.ts";
import { type Blame, blameWait, faultCulprit, stepCulprit } from "./culprits.ts";
import type { Dossier, Ouster } from "./dossier.ts";
import type { Culprit, Timer } from "./finding.ts";
import { heartbeatTimer, isClassic, rebalanceTimer } from "./timers.ts";

/** A member that kept a round open for longer than it takes to hear of one. */
export interface Holdup extends Blame {
  proc: MemberProcess;
  waitMs: number;
  /** `late`: it came. `timed-out`: the round went on without it. `expired`: its own timer evicted it first. */
  outcome: "late" | "timed-out" | "expired";
  /** The one that ended the wait. */
  timer: Timer | null;
}

/** A rebalance, traced back to what began it. */
export interface Round extends Rebalance {
  /** The eviction that began it, or whose member came back in it. A follow-up has that of the round before. */
  ouster: Ouster | null;
  culprit: Culprit | null;
  holdup: Holdup | null;
}

type Facts = Pick<Dossier, "observed" | "scenario" | "window" | "processes" | "growths">;

/** Round trips and an ordinary batch, on top of the heartbeat that brings the news. */
const ORDINARY_DELAY_MS = 1_000;

/** Whether the member lost a connection between its last two joins. */
function justCutOff({ events, startMs }: MemberProcess, atMs: number): boolean {
  const before = ofType(between(events, startMs, atMs), "joining").at(-2);
  return ofType(between(events, before?.atMs ?? atMs, atMs), "disconnected").length > 0;
}

function stepBehind(
  { cause, proc, member, startMs }: Rebalance,
  { scenario, processes, growths }: Facts,
): Culprit | null {
  if (cause === "partitions-added") {
    const growth = growths.findLast(({ atMs }) => atMs <= startMs);
    return growth ? stepCulprit(growth.step, member ?? "", growth.atMs, scenario) : null;
  }
  if (cause === "coordinator-restarted") {
    const outage = processes.faultsOn(COORDINATOR).findLast((span) => span.startMs <= startMs);
    return outage ? faultCulprit(outage) : null;
  }
  if (!proc) return null;
  const signal = cause === "member-left" ? proc.signals[0] : undefined;
  if (signal) return stepCulprit(signal.step, proc.member, signal.startMs, scenario);
  // Only a process's first rounds are the doing of the step that started it.
  const settled = ofType(between(proc.events, proc.startMs, startMs), "assigned").length > 0;
  const retries =
    cause === "member-rejoined" && ofType(between(proc.events, proc.startMs, startMs), "joining").length > 1;
  if (!settled && !retries) return stepCulprit(proc.step, proc.member, proc.startMs, scenario);
  const fault = processes
    .faultsOn(proc.member)
    .findLast((span) => span.startMs <= startMs && span.startMs >= proc.startMs);
  if (!fault) return null;
  const fenced = ofType(proc.events, "fenced").some(({ atMs }) => atMs >= fault.startMs && atMs <= startMs);
  // A join or sync that is lost with its connection makes the member join again.
  const lost = ["drop", "reset"].includes(fault.fault.do) && cause === "member-rejoined" && justCutOff(proc, startMs);
  return fenced || lost ? faultCulprit(fault) : null;
}

interface Wait {
  proc: MemberProcess;
  fromMs: number;
  toMs: number;
  outcome: Holdup["outcome"];
  timer: Timer | null;
}

/** Who was running at a time. Times must not go back, so that a long log's processes are each visited once. */
function presenceOf(processes: MemberProcess[]): (atMs: number) => MemberProcess[] {
  let present: MemberProcess[] = [];
  let seen = 0;
  return (atMs) => {
    const started = countUpTo(processes, atMs, ({ startMs }) => startMs);
    present = [...present, ...processes.slice(seen, started)].filter((proc) => during(proc, atMs));
    seen = started;
    return present;
  };
}

/** Everybody that the join barrier may have waited for last. */
function barrierWaits(
  { startMs, reached }: Rebalance,
  { processes, observed }: Facts,
  ousters: Map<MemberProcess, Ouster[]>,
  presentAt: (atMs: number) => MemberProcess[],
): Wait[] {
  if (!reached) return [];
  // The barrier lasts for the longest of the members' timeouts.
  const present = reached.absent.length > 0 ? presentAt(startMs) : [];
  const barrier = highest(present.map(rebalanceTimer), ({ valueMs }) => valueMs);
  // A barrier also closes when the last member that it waits for is evicted.
  const removals = ofType(between(observed.events, startMs, reached.atMs), "member-removed");
  const removed = removals.at(-1);
  const closer = removed && reached.atMs - removed.atMs < ORDINARY_DELAY_MS ? [removed.member] : [];
  return [...reached.absent, reached.waitedFor, ...closer].flatMap((member): Wait[] => {
    const missed = closer.includes(member ?? "") || reached.absent.includes(member ?? "");
    const gone = missed && removals.findLast((removal) => removal.member === member);
    // A dead process's successor may have the same name.
    const proc = gone ? processes.admission(gone.memberId, gone.atMs)?.proc : processes.at(member ?? "", startMs);
    const joined = proc?.admissions.some(({ atMs }) => atMs < startMs);
    if (!proc || !joined || !isClassic(proc)) return [];
    const wait = { proc, fromMs: startMs, toMs: reached.atMs };
    const ouster = ousters
      .get(proc)
      ?.find(({ eviction }) => between([eviction.removal], startMs, reached.atMs).length > 0);
    if (ouster && ouster.eviction.kind !== "rebalanceTimeout") {
      return [{ ...wait, toMs: ouster.eviction.removal.atMs, outcome: "expired", timer: ouster.timer }];
    }
    if (reached.absent.includes(proc.member))
      return [{ ...wait, outcome: "timed-out", timer: barrier ?? rebalanceTimer(proc) }];
    const joinedMs = ofType(between(proc.events, startMs, reached.atMs), "joining").at(-1)?.atMs ?? startMs;
    return [{ ...wait, toMs: joinedMs, outcome: "late", timer: null }];
  });
}

/** KIP-848 has no barrier, but a partition cannot move until its owner has released it. */
function revocationWaits({ observed, processes, scenario }: Facts): (Wait & { atMs: number })[] {
  const told = new Map<string, { atMs: number; targetMs: number }>();
  let targetMs = 0;
  const waits: (Wait & { atMs: number })[] = [];
  const end = (memberId: string, toMs: number, outcome: Wait["outcome"]): void => {
    const order = told.get(memberId);
    told.delete(memberId);
    const proc = order && processes.admission(memberId, order.atMs)?.proc;
    if (!proc) return;
    // Only a heartbeat's reply can tell it, so a silent member holds on before it even knows.
    const silent = order.atMs - order.targetMs > heartbeatTimer(proc, scenario).valueMs + ORDINARY_DELAY_MS;
    const timer = outcome === "timed-out" ? rebalanceTimer(proc) : null;
    waits.push({ proc, atMs: order.atMs, fromMs: silent ? order.targetMs : order.atMs, toMs, outcome, timer });
  };
  for (const event of observed.events) {
    if (event.type === "generation-reached") {
      targetMs = event.atMs;
    } else if (event.type === "member-removed") {
      end(event.memberId, event.atMs, event.reason === "rebalance-timeout" ? "timed-out" : "expired");
    } else if (event.type === "granted") {
      for (const { memberId, revoking } of event.grants) {
        if (!revoking?.length) end(memberId, event.atMs, "late");
        else if (!told.has(memberId)) told.set(memberId, { atMs: event.atMs, targetMs });
      }
    }
  }
  return waits.sort((a, b) => a.atMs - b.atMs);
}

function holdupOf(waits: Wait[], { processes, scenario }: Facts): Holdup | null {
  const longest = highest(waits, ({ fromMs, toMs }) => toMs - fromMs);
  if (!longest) return null;
  const { proc, fromMs, toMs, outcome, timer } = longest;
  const waitMs = toMs - fromMs;
  const heartbeatMs = heartbeatTimer(proc, scenario).valueMs;
  if (outcome !== "timed-out" && waitMs <= heartbeatMs + ORDINARY_DELAY_MS) return null;
  const blame = blameWait(proc, fromMs, toMs, processes, scenario);
  const ordinary = outcome === "late" && !blame.culprit && waitMs <= heartbeatMs + 2 * ORDINARY_DELAY_MS;
  return ordinary ? null : { proc, waitMs, outcome, timer, ...blame };
}

export function explainRounds(facts: Facts, ousters: Ouster[]): Round[] {
  const byEviction = new Map(ousters.map((ouster) => [ouster.eviction, ouster]));
  const byProcess = groupBy(ousters, ({ proc }) => proc);
  const revocations = revocationWaits(facts);
  const presentAt = presenceOf(facts.observed.processes);
  const rounds: Round[] = [];
  for (const rebalance of measuredRebalances([facts.observed], facts.window)) {
    const { cause, eviction, proc, startMs, endMs } = rebalance;
    const before = rounds.at(-1);
    const own = proc && cause === "member-rejoined" ? (byProcess.get(proc) ?? []) : [];
    const last = own.findLast((each) => each.eviction.removal.atMs <= startMs);
    const backSince =
      last && ofType(between(last.proc.events, last.eviction.removal.atMs, startMs), "assigned").length > 0;
    const ouster = (eviction ? byEviction.get(eviction) : backSince ? null : last) ?? null;
    const origin = { ouster, culprit: ouster ? ouster.culprit : stepBehind(rebalance, facts) };
    // A round that cuts another short, with no cause of its own, carries that one on.
    const carriesOn = cause === "cooperative-follow-up" || (before?.endMs === startMs && !ouster && !origin.culprit);
    const waits = [
      ...barrierWaits(rebalance, facts, byProcess, presentAt),
      ...between(revocations, startMs, endMs ?? Infinity),
    ];
    rounds.push({
      ...rebalance,
      ...(carriesOn && before ? { ouster: before.ouster, culprit: before.culprit } : origin),
      holdup: holdupOf(waits, facts),
    });
  }
  return rounds;
}
