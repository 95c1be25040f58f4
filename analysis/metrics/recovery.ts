import { RECOVERY_PARTS, type RecoveryPart } from "../../model/metrics.ts";
import { append } from "../../util/collections.ts";
import type { ObservedGroup } from "../observations/group.ts";
import type { Outage } from "../observations/ownership.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { between, touching } from "../sorted.ts";
import type { Rebalance } from "../symptoms/rebalances.ts";

type Recovery = Record<RecoveryPart, number>;

type Phase = [part: RecoveryPart, startMs: number, endMs: number];

/** The phases of these rebalances as the partition's next owner went through them, the latest rebalance first. */
function roundPhases(rounds: Rebalance[], to: MemberProcess, endMs: number): Phase[] {
  const [first] = rounds;
  if (first && to.settings["group.protocol"] === "consumer") {
    // There is no barrier and no sync: the next owner hears of its partition in a heartbeat.
    const assigned = ofType(between(to.events, first.startMs, endMs), "assigned").at(-1);
    return assigned ? [["notificationMs", first.startMs, assigned.atMs]] : [];
  }
  return rounds.toReversed().flatMap(({ startMs, endMs: roundEndMs, reached, proc }): Phase[] => {
    const closedMs = reached?.atMs ?? roundEndMs ?? endMs;
    const needsNoNotice = proc === to || to.startMs >= startMs;
    const joinedMs =
      (needsNoNotice ? null : ofType(between(to.events, startMs, closedMs), "joining")[0]?.atMs) ?? startMs;
    const assignedMs = ofType(between(to.events, closedMs, endMs), "assigned")[0]?.atMs;
    return [
      ["notificationMs", startMs, joinedMs],
      ["barrierMs", joinedMs, closedMs],
      ["syncMs", closedMs, reached ? (assignedMs ?? roundEndMs ?? closedMs) : closedMs],
    ];
  });
}

/** Gives each microsecond of an outage to the first phase that covers it, so the parts add up to the whole. */
function apportion({ startMs, endMs }: Outage, phases: Phase[]): Recovery {
  const toUs = (timeMs: number): number => Math.round(Math.min(Math.max(timeMs, startMs), endMs) * 1000);
  const spans = phases.map(([part, fromMs, toMs]) => ({ part, fromUs: toUs(fromMs), untilUs: toUs(toMs) }));
  const edges = [startMs, endMs].map(toUs).concat(spans.flatMap(({ fromUs, untilUs }) => [fromUs, untilUs]));
  const parts = { detectionMs: 0, notificationMs: 0, barrierMs: 0, syncMs: 0, callbacksMs: 0, restMs: 0 };
  let atUs = toUs(startMs);
  for (const edgeUs of edges.sort((a, b) => a - b)) {
    if (edgeUs === atUs) continue;
    parts[spans.find(({ fromUs, untilUs }) => fromUs <= atUs && atUs < untilUs)?.part ?? "restMs"] += edgeUs - atUs;
    atUs = edgeUs;
  }
  for (const part of RECOVERY_PARTS) parts[part] /= 1000;
  return parts;
}

/** Splits each of these outages, which must have ended, into the parts of a recovery. */
export function splitRecoveries({ evictions, rebalances }: ObservedGroup, outages: Outage[]): Recovery[] {
  const removals = new Map<MemberProcess | null, { atMs: number }[]>();
  for (const { proc, removal } of evictions) append(removals, proc, removal);
  return outages.map((outage) => {
    const { from, to, startMs, endMs } = outage;
    const callbacks = [from, to].flatMap((proc) =>
      ofType(between(proc?.events ?? [], startMs, endMs), "callback-ended"),
    );
    const [removal] = between(removals.get(from) ?? [], startMs, endMs);
    return apportion(outage, [
      ...callbacks.map((callback): Phase => ["callbacksMs", callback.startMs, callback.atMs]),
      ["detectionMs", startMs, removal?.atMs ?? startMs],
      ...(to ? roundPhases(touching(rebalances, outage), to, endMs) : []),
    ]);
  });
}
