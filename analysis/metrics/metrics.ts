import type { EventOf, Histogram, LabEvent } from "../../model/events.ts";
import { CAUSES, type Metrics, RECOVERY_PARTS, type RecoveryPart, type TopicMetrics } from "../../model/metrics.ts";
import { countRecords } from "../../model/ranges.ts";
import { ERROR_NAMES, type ErrorName } from "../../protocol/errors.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { sum } from "../../util/collections.ts";
import { detectionsMs, mayHidePollExpiry } from "../attribution/faults.ts";
import { longCallbacksOf } from "../observations/callbacks.ts";
import { isJudged, type ObservedGroup } from "../observations/group.ts";
import type { Outage } from "../observations/ownership.ts";
import { ofType } from "../observations/processes.ts";
import type { ObservedRun } from "../observations/run.ts";
import { leastVisible } from "../observations/sources.ts";
import { lengthWithin, type Window } from "../observations/window.ts";
import { measuredRebalances } from "../symptoms/symptoms.ts";
import { delayFromMs, lagFromMs, measureDelay } from "./delay.ts";
import { distribution, histogramOf, round } from "./distribution.ts";
import { withinGatewayLimits } from "./gateway-limits.ts";
import { splitRecoveries } from "./recovery.ts";
import { livenessKillsOf, replicasOf } from "./replicas.ts";

export type RunMetrics = Metrics & { groups: Record<string, Metrics>; topics: Record<string, TopicMetrics> };

export const FENCING_ERRORS: ErrorName[] = [
  "ILLEGAL_GENERATION",
  "UNKNOWN_MEMBER_ID",
  "FENCED_INSTANCE_ID",
  "STALE_MEMBER_EPOCH",
  "FENCED_MEMBER_EPOCH",
];

function measured<T extends LabEvent["type"]>(groups: ObservedGroup[], type: T, { fromMs }: Window): EventOf<T>[] {
  return groups.flatMap(({ events }) => ofType(events, type)).filter(({ atMs }) => atMs >= fromMs);
}

export type Samples = Record<
  | Extract<keyof Metrics, `${"detection" | "rebalance" | "recovery" | "heartbeatRtt" | "commitRtt"}Ms`>
  | `recoveryParts.${RecoveryPart}`,
  Histogram
>;

function byPart<Prefix extends string, Value>(
  prefix: Prefix,
  value: (part: RecoveryPart) => Value,
): Record<`${Prefix}${RecoveryPart}`, Value> {
  return Object.fromEntries(RECOVERY_PARTS.map((part) => [prefix + part, value(part)])) as Record<
    `${Prefix}${RecoveryPart}`,
    Value
  >;
}

/** The raw values behind the distributions. A recovery and its parts have the same index. */
export function samplesOf({ groups, window, processes }: ObservedRun): Samples {
  const sampled = measured(groups, "members-sampled", window);
  const evictions = groups.flatMap((group) => group.evictions).filter(({ removal }) => removal.atMs >= window.fromMs);
  const closedIn = ({ outages }: ObservedGroup): Outage[] =>
    outages.filter(({ endMs }) => endMs >= window.fromMs && endMs < Infinity);
  const closed = groups.flatMap(closedIn);
  const recoveries = groups.flatMap((group) => splitRecoveries(group, closedIn(group)));
  const rebalancesMs = measuredRebalances(groups, window).flatMap(({ endMs, unstableSinceMs }) =>
    endMs === null || unstableSinceMs === null ? [] : [endMs - unstableSinceMs],
  );
  return {
    detectionMs: histogramOf(detectionsMs(evictions, processes)),
    rebalanceMs: histogramOf(rebalancesMs),
    recoveryMs: histogramOf(closed.map(({ startMs, endMs }) => endMs - startMs)),
    ...byPart("recoveryParts.", (part) => histogramOf(recoveries.map((recovery) => recovery[part]))),
    heartbeatRttMs: sampled.flatMap(({ heartbeatRtt }) => heartbeatRtt),
    commitRttMs: sampled.flatMap(({ commitRtt }) => commitRtt),
  };
}

function lagOf(groups: ObservedGroup[], window: Window, maxFromMs: number): Metrics["lag"] {
  const latest = new Map<string, number>();
  let total = 0;
  let max: number | null = null;
  const samples = measured(groups, "offsets-sampled", window).sort((a, b) => a.atMs - b.atMs);
  samples.forEach(({ atMs, group, lag }, index) => {
    total += lag - (latest.get(group) ?? 0);
    latest.set(group, lag);
    // The groups are sampled in turn, so the total is a true lag only after the last group of each round.
    const endsRound = samples[index + 1]?.group === samples[0]?.group;
    if ((endsRound && atMs >= maxFromMs) || index === samples.length - 1) max = Math.max(max ?? 0, total);
  });
  return { max, final: measured(groups, "offsets-final", window).length > 0 ? total : null };
}

function recordsOf(allGroups: ObservedGroup[], window: Window): Omit<Metrics["records"], "late"> {
  const groups = allGroups.filter(isJudged);
  const ledgers = groups.map(({ records }) => records);
  const withAcks = groups.filter(({ source }) => !source.seesAllProcessing);
  const since = (counts: { atMs: number; count: number }[]): number =>
    sum(counts.filter(({ atMs }) => atMs >= window.fromMs).map(({ count }) => count));
  // In a standing lab, clients may read without any group.
  const groupless = groups.length === 0;
  const redelivered = allGroups.some(({ source }) => source.seesDeliveries)
    ? since(allGroups.flatMap(({ records }) => records.redelivered))
    : null;
  const unknown = { processed: null, duplicated: null, skipped: null, undecided: null, redelivered };
  if (groupless || !ledgers.every(({ known }) => known)) return unknown;
  // An ack for a record that does not exist is not counted as processed.
  const nonexistent = countRecords(withAcks.flatMap(({ records }) => records.beyondEnd));
  const onlyVerified = sum(ledgers.map((ledger) => ledger.onlyVerified));
  const processed = Math.max(
    0,
    sum(measured(groups, "members-sampled", window).map((each) => each.processed)) + onlyVerified - nonexistent,
  );
  if (!window.whole) return { ...unknown, processed };
  const timesKnown = ledgers.every((ledger) => ledger.timesKnown);
  const duplicated = timesKnown ? since(ledgers.flatMap(({ duplicates }) => duplicates)) : null;
  // A program's losses are found from the final offsets, which are missing if the coordinator was down at the end.
  if (withAcks.some(({ events }) => ofType(events, "offsets-final").length === 0))
    return { ...unknown, processed, duplicated };
  const skipped = countRecords(ledgers.flatMap((ledger) => ledger.skipped));
  const undecided = countRecords(ledgers.flatMap((ledger) => ledger.undecided));
  return { processed, duplicated, skipped, undecided, redelivered };
}

/** Sets to null the metrics that only the members themselves can report. */
function withoutMemberState(metrics: Metrics, groups: ObservedGroup[], { fromMs }: Window): Metrics {
  const { causes, evictions, commits, recoveryParts, lag } = metrics;
  const hidden = groups.some(({ events, processes }) => mayHidePollExpiry(events, processes, fromMs));
  const committed = groups.some(({ events }) => events.some((event) => event.type === "commit-accepted"));
  return {
    ...metrics,
    causes: { ...causes, "max-poll": hidden ? null : causes["max-poll"] },
    evictions: { ...evictions, maxPoll: hidden ? null : evictions.maxPoll },
    commits: { ...commits, failedLocally: null },
    recoveryParts: { ...recoveryParts, callbacksMs: distribution([]) },
    // Without a scenario the coordinator learns a group's topics from its commits, so until then the lag is unknown.
    lag: lag.max === 0 && !committed ? { max: null, final: null } : lag,
    overlapMs: null,
    heartbeatsUnanswered: null,
    disconnects: null,
    callbackSeconds: null,
    partitionsRevoked: null,
  };
}

function callbackSecondsOf(groups: ObservedGroup[], window: Window): number {
  const lengthsMs = groups
    .flatMap(({ processes }) => processes)
    .flatMap((proc) =>
      longCallbacksOf(proc).map(({ startMs, endMs }) =>
        lengthWithin({ startMs, endMs: Math.min(endMs, proc.endMs) }, window),
      ),
    );
  return round(sum(lengthsMs) / 1000);
}

function countBy<Key extends string>(keys: readonly Key[], values: string[]): Record<Key, number> {
  const counts = new Map<string, number>(keys.map((key) => [key, 0]));
  for (const value of values) if (counts.has(value)) counts.set(value, (counts.get(value) ?? 0) + 1);
  return Object.fromEntries(counts) as Record<Key, number>;
}

/** Totals over the given groups. `lateness` is measured for the whole run, not for a group. */
function measure(run: ObservedRun, lateness: Histogram, delaysFromMs: number | null): Metrics {
  const { groups, window } = run;
  const { fromMs } = window;
  const samples = samplesOf(run);
  const rebalances = measuredRebalances(groups, window).filter(({ reached }) => reached);
  const evictions = groups.flatMap((group) => group.evictions).filter(({ removal }) => removal.atMs >= fromMs);
  const exchanges = measured(groups, "exchange", window);
  const outages = groups.flatMap((group) => group.outages);
  const shares = groups
    .flatMap(({ assignment }) => assignment)
    .flatMap(({ alive, partitions }) => (alive ? [countPartitions(partitions)] : []));
  const share = distribution(histogramOf(shares));
  const errorNames = ERROR_NAMES.filter((name) => name !== "NONE");
  const delay = measureDelay(run, delaysFromMs);
  const metrics: Metrics = {
    delayMs: delay.delayMs,
    rebalances: rebalances.length,
    causes: countBy(
      CAUSES,
      rebalances.map(({ cause }) => cause),
    ),
    evictions: countBy(
      ["sessionTimeout", "maxPoll", "rebalanceTimeout"],
      evictions.map(({ kind }) => kind),
    ),
    errors: countBy(
      errorNames,
      exchanges.map(({ error }) => error),
    ),
    commits: {
      accepted: sum(measured(groups, "offsets-sampled", window).map(({ commits }) => commits)),
      fenced: exchanges.filter(({ api, error }) => api.endsWith("OffsetCommit") && FENCING_ERRORS.includes(error))
        .length,
      failedLocally: measured(groups, "commit-failed", window).filter(({ local }) => local).length,
    },
    detectionMs: distribution(samples.detectionMs),
    rebalanceMs: distribution(samples.rebalanceMs),
    recoveryMs: distribution(samples.recoveryMs),
    recoveryParts: byPart("", (part) => distribution(samples[`recoveryParts.${part}`])),
    unrecovered: outages.filter(({ endMs }) => endMs === Infinity).length,
    pausedPartitionSeconds: round(sum(outages.map((outage) => lengthWithin(outage, window))) / 1000),
    overlapMs: round(
      sum(groups.flatMap(({ ownership }) => ownership.overlaps).map((span) => lengthWithin(span, window))),
    ),
    heartbeatRttMs: distribution(samples.heartbeatRttMs),
    heartbeatsUnanswered: sum(measured(groups, "members-sampled", window).map((sample) => sample.heartbeatsUnanswered)),
    commitRttMs: distribution(samples.commitRttMs),
    timerLatenessMs: distribution(lateness),
    disconnects: measured(groups, "disconnected", window).length,
    callbackSeconds: callbackSecondsOf(groups, window),
    partitionsMoved: groups.flatMap(({ ownership }) => ownership.movesMs).filter((atMs) => atMs >= fromMs).length,
    partitionsRevoked: sum(measured(groups, "revoked", window).map(({ partitions }) => countPartitions(partitions))),
    records: { ...recordsOf(groups, window), ...delay.records },
    lag: lagOf(groups, window, lagFromMs(run, delaysFromMs)),
    partitionsPerMember: { min: share.min, max: share.max },
    idleMembers: shares.filter((count) => count === 0).length,
    unownedPartitions: sum(groups.map((group) => group.unownedPartitions)),
    failedMembers: groups.flatMap(({ processes }) => processes).filter(({ failed }) => failed).length,
    livenessKills: livenessKillsOf(run),
    replicas: replicasOf(run),
  };
  const { seesMemberState } = leastVisible(groups.map(({ source }) => source));
  const seen = seesMemberState ? metrics : withoutMemberState(metrics, groups, window);
  return run.broker.seesTimers ? seen : withinGatewayLimits(seen, run);
}

export function measureRun(run: ObservedRun): RunMetrics {
  const { events, groups, window } = run;
  const lateness = ofType(events, "lateness-sampled").flatMap((sample) =>
    sample.atMs >= window.fromMs ? sample.lateness : [],
  );
  const delaysFromMs = delayFromMs(run);
  const total = measure(run, lateness, delaysFromMs);
  const perGroup = groups.map((group) => [
    group.group,
    groups.length === 1 ? total : measure({ ...run, groups: [group] }, lateness, delaysFromMs),
  ]);
  const perTopic = run.start.scenario.topics.map(({ name }) => [name, measureDelay(run, delaysFromMs, name)]);
  return { ...total, groups: Object.fromEntries(perGroup), topics: Object.fromEntries(perTopic) };
}
