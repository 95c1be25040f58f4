import { COORDINATOR } from "../../model/events.ts";
import { groupBy, highest } from "../../util/collections.ts";
import { during, type Life, ofType } from "../lives.ts";
import { measuredRebalances } from "../metrics.ts";
import type { Rebalance } from "../rebalances.ts";
import { between, countUpTo } from "../sorted.ts";
import { type Blame, blameWait, faultCulprit, stepCulprit } from "./culprits.ts";
import type { Dossier, Ouster } from "./dossier.ts";
import type { Culprit, Timer } from "./finding.ts";
import { heartbeatTimer, isClassic, rebalanceTimer } from "./timers.ts";

/** A member that kept a round open for longer than it takes to hear of one. */
export interface Holdup extends Blame {
  life: Life;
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

type Facts = Pick<Dossier, "story" | "scenario" | "window" | "lives" | "growths">;

/** Round trips and an ordinary batch, on top of the heartbeat that brings the news. */
const ORDINARY_DELAY_MS = 1_000;

/** Whether the member lost a connection between its last two joins. */
function justCutOff({ events, startMs }: Life, atMs: number): boolean {
  const before = ofType(between(events, startMs, atMs), "joining").at(-2);
  return ofType(between(events, before?.atMs ?? atMs, atMs), "disconnected").length > 0;
}

function stepBehind({ cause, life, member, startMs }: Rebalance, { scenario, lives, growths }: Facts): Culprit | null {
  if (cause === "partitions-added") {
    const growth = growths.findLast(({ atMs }) => atMs <= startMs);
    return growth ? stepCulprit(growth.step, member ?? "", growth.atMs, scenario) : null;
  }
  if (cause === "coordinator-restarted") {
    const outage = lives.faultsOn(COORDINATOR).findLast((span) => span.startMs <= startMs);
    return outage ? faultCulprit(outage) : null;
  }
  if (!life) return null;
  const signal = cause === "member-left" ? life.signals[0] : undefined;
  if (signal) return stepCulprit(signal.step, life.member, signal.startMs, scenario);
  // Only a process's first rounds are the doing of the step that started it.
  const settled = ofType(between(life.events, life.startMs, startMs), "assigned").length > 0;
  const retries =
    cause === "member-rejoined" && ofType(between(life.events, life.startMs, startMs), "joining").length > 1;
  if (!settled && !retries) return stepCulprit(life.step, life.member, life.startMs, scenario);
  const fault = lives.faultsOn(life.member).findLast((span) => span.startMs <= startMs && span.startMs >= life.startMs);
  if (!fault) return null;
  const fenced = ofType(life.events, "fenced").some(({ atMs }) => atMs >= fault.startMs && atMs <= startMs);
  // A join or sync that is lost with its connection makes the member join again.
  const lost = ["drop", "reset"].includes(fault.fault.do) && cause === "member-rejoined" && justCutOff(life, startMs);
  return fenced || lost ? faultCulprit(fault) : null;
}

interface Wait {
  life: Life;
  fromMs: number;
  toMs: number;
  outcome: Holdup["outcome"];
  timer: Timer | null;
}

/** Who was running at a time. Times must not go back, so that a long log's lives are each visited once. */
function presenceOf(lives: Life[]): (atMs: number) => Life[] {
  let present: Life[] = [];
  let seen = 0;
  return (atMs) => {
    const started = countUpTo(lives, atMs, ({ startMs }) => startMs);
    present = [...present, ...lives.slice(seen, started)].filter((life) => during(life, atMs));
    seen = started;
    return present;
  };
}

/** Everybody that the join barrier may have waited for last. */
function barrierWaits(
  { startMs, reached }: Rebalance,
  { lives, story }: Facts,
  ousters: Map<Life, Ouster[]>,
  presentAt: (atMs: number) => Life[],
): Wait[] {
  if (!reached) return [];
  // The barrier lasts for the longest of the members' timeouts.
  const present = reached.absent.length > 0 ? presentAt(startMs) : [];
  const barrier = highest(present.map(rebalanceTimer), ({ valueMs }) => valueMs);
  // A barrier also closes when the last member that it waits for is evicted.
  const removals = ofType(between(story.events, startMs, reached.atMs), "member-removed");
  const removed = removals.at(-1);
  const closer = removed && reached.atMs - removed.atMs < ORDINARY_DELAY_MS ? [removed.member] : [];
  return [...reached.absent, reached.waitedFor, ...closer].flatMap((member): Wait[] => {
    const missed = closer.includes(member ?? "") || reached.absent.includes(member ?? "");
    const gone = missed && removals.findLast((removal) => removal.member === member);
    // A dead process's successor may have the same name.
    const life = gone ? lives.admission(gone.memberId, gone.atMs)?.life : lives.at(member ?? "", startMs);
    const joined = life?.admissions.some(({ atMs }) => atMs < startMs);
    if (!life || !joined || !isClassic(life)) return [];
    const wait = { life, fromMs: startMs, toMs: reached.atMs };
    const ouster = ousters
      .get(life)
      ?.find(({ eviction }) => between([eviction.removal], startMs, reached.atMs).length > 0);
    if (ouster && ouster.eviction.kind !== "rebalanceTimeout") {
      return [{ ...wait, toMs: ouster.eviction.removal.atMs, outcome: "expired", timer: ouster.timer }];
    }
    if (reached.absent.includes(life.member))
      return [{ ...wait, outcome: "timed-out", timer: barrier ?? rebalanceTimer(life) }];
    const joinedMs = ofType(between(life.events, startMs, reached.atMs), "joining").at(-1)?.atMs ?? startMs;
    return [{ ...wait, toMs: joinedMs, outcome: "late", timer: null }];
  });
}

/** KIP-848 has no barrier, but a partition cannot move until its owner has released it. */
function revocationWaits({ story, lives, scenario }: Facts): (Wait & { atMs: number })[] {
  const told = new Map<string, { atMs: number; targetMs: number }>();
  let targetMs = 0;
  const waits: (Wait & { atMs: number })[] = [];
  const end = (memberId: string, toMs: number, outcome: Wait["outcome"]): void => {
    const order = told.get(memberId);
    told.delete(memberId);
    const life = order && lives.admission(memberId, order.atMs)?.life;
    if (!life) return;
    // Only a heartbeat's reply can tell it, so a silent member holds on before it even knows.
    const silent = order.atMs - order.targetMs > heartbeatTimer(life, scenario).valueMs + ORDINARY_DELAY_MS;
    const timer = outcome === "timed-out" ? rebalanceTimer(life) : null;
    waits.push({ life, atMs: order.atMs, fromMs: silent ? order.targetMs : order.atMs, toMs, outcome, timer });
  };
  for (const event of story.events) {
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

function holdupOf(waits: Wait[], { lives, scenario }: Facts): Holdup | null {
  const longest = highest(waits, ({ fromMs, toMs }) => toMs - fromMs);
  if (!longest) return null;
  const { life, fromMs, toMs, outcome, timer } = longest;
  const waitMs = toMs - fromMs;
  const heartbeatMs = heartbeatTimer(life, scenario).valueMs;
  if (outcome !== "timed-out" && waitMs <= heartbeatMs + ORDINARY_DELAY_MS) return null;
  const blame = blameWait(life, fromMs, toMs, lives, scenario);
  const ordinary = outcome === "late" && !blame.culprit && waitMs <= heartbeatMs + 2 * ORDINARY_DELAY_MS;
  return ordinary ? null : { life, waitMs, outcome, timer, ...blame };
}

export function explainRounds(facts: Facts, ousters: Ouster[]): Round[] {
  const byEviction = new Map(ousters.map((ouster) => [ouster.eviction, ouster]));
  const byLife = groupBy(ousters, ({ life }) => life);
  const revocations = revocationWaits(facts);
  const presentAt = presenceOf(facts.story.lives);
  const rounds: Round[] = [];
  for (const rebalance of measuredRebalances([facts.story], facts.window)) {
    const { cause, eviction, life, startMs, endMs } = rebalance;
    const before = rounds.at(-1);
    const own = life && cause === "member-rejoined" ? (byLife.get(life) ?? []) : [];
    const last = own.findLast((each) => each.eviction.removal.atMs <= startMs);
    const backSince =
      last && ofType(between(last.life.events, last.eviction.removal.atMs, startMs), "assigned").length > 0;
    const ouster = (eviction ? byEviction.get(eviction) : backSince ? null : last) ?? null;
    const origin = { ouster, culprit: ouster ? ouster.culprit : stepBehind(rebalance, facts) };
    // A round that cuts another short, with no cause of its own, carries that one on.
    const carriesOn = cause === "cooperative-follow-up" || (before?.endMs === startMs && !ouster && !origin.culprit);
    const waits = [
      ...barrierWaits(rebalance, facts, byLife, presentAt),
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
