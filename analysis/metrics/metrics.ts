import type { EventOf, Histogram, LabEvent } from "../../model/events.ts";
import { CAUSES, type Metrics, RECOVERY_PARTS, type RecoveryPart } from "../../model/metrics.ts";
import { countRecords } from "../../model/ranges.ts";
import { ERROR_NAMES, type ErrorName } from "../../protocol/errors.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { sum } from "../../util/collections.ts";
import { detectionsMs, mayHidePollExpiry } from "../evictions.ts";
import type { ObservedGroup } from "../observations/group.ts";
import type { Outage, PartitionSpan } from "../observations/ownership.ts";
import { ofType } from "../observations/processes.ts";
import type { Rebalance } from "../rebalances.ts";
import { distribution, histogramOf, round } from "./distribution.ts";
import { splitRecoveries } from "./recovery.ts";

/** The part of a run that is measured. */
export interface Window {
  fromMs: number;
  toMs: number;
  /** False for a log that was cut short, which lacks the members' last progress. */
  whole: boolean;
}

export const FENCING_ERRORS: ErrorName[] = [
  "ILLEGAL_GENERATION",
  "UNKNOWN_MEMBER_ID",
  "FENCED_INSTANCE_ID",
  "STALE_MEMBER_EPOCH",
  "FENCED_MEMBER_EPOCH",
];

export function measuredRebalances(groups: ObservedGroup[], { fromMs }: Window): Rebalance[] {
  return groups
    .flatMap(({ rebalances }) => rebalances)
    .filter(({ reached, endMs }) => (reached?.atMs ?? endMs ?? Infinity) >= fromMs)
    .sort((a, b) => a.startMs - b.startMs);
}

export function lengthWithin(
  { startMs, endMs }: Pick<PartitionSpan, "startMs" | "endMs">,
  { fromMs, toMs }: Window,
): number {
  return Math.max(0, Math.min(endMs, toMs) - Math.max(startMs, fromMs));
}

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
export function samplesOf(groups: ObservedGroup[], window: Window): Samples {
  const sampled = measured(groups, "members-sampled", window);
  const evictions = groups
    .flatMap((observed) => observed.evictions)
    .filter(({ removal }) => removal.atMs >= window.fromMs);
  const closedIn = ({ outages }: ObservedGroup): Outage[] =>
    outages.filter(({ endMs }) => endMs >= window.fromMs && endMs < Infinity);
  const closed = groups.flatMap(closedIn);
  const recoveries = groups.flatMap((observed) => splitRecoveries(observed, closedIn(observed)));
  const rebalancesMs = measuredRebalances(groups, window).flatMap(({ endMs, unstableSinceMs }) =>
    endMs === null || unstableSinceMs === null ? [] : [endMs - unstableSinceMs],
  );
  return {
    detectionMs: histogramOf(detectionsMs(evictions)),
    rebalanceMs: histogramOf(rebalancesMs),
    recoveryMs: histogramOf(closed.map(({ startMs, endMs }) => endMs - startMs)),
    ...byPart("recoveryParts.", (part) => histogramOf(recoveries.map((recovery) => recovery[part]))),
    heartbeatRttMs: sampled.flatMap(({ heartbeatRtt }) => heartbeatRtt),
    commitRttMs: sampled.flatMap(({ commitRtt }) => commitRtt),
  };
}

function lagOf(groups: ObservedGroup[], window: Window): Metrics["lag"] {
  const latest = new Map<string, number>();
  let total = 0;
  let max: number | null = null;
  const samples = measured(groups, "offsets-sampled", window).sort((a, b) => a.atMs - b.atMs);
  samples.forEach(({ group, lag }, index) => {
    total += lag - (latest.get(group) ?? 0);
    latest.set(group, lag);
    // The groups are sampled in turn, and only a whole round adds up to a lag that there was.
    if (samples[index + 1]?.group === samples[0]?.group || index === samples.length - 1)
      max = Math.max(max ?? 0, total);
  });
  return { max, final: measured(groups, "offsets-final", window).length > 0 ? total : null };
}

function recordsOf(groups: ObservedGroup[], window: Window): Metrics["records"] {
  const ledgers = groups.map(({ records }) => records);
  const userClient = groups.filter((observed) => observed.userClient);
  const since = (counts: { atMs: number; count: number }[]): number =>
    sum(counts.filter(({ atMs }) => atMs >= window.fromMs).map(({ count }) => count));
  // In a standing lab, clients may read without any group.
  const groupless = groups.length === 0;
  const redelivered = userClient.length > 0 ? since(ledgers.flatMap((ledger) => ledger.redelivered)) : null;
  const unknown = { processed: null, duplicated: null, skipped: null, undecided: null, redelivered };
  if (groupless || !ledgers.every(({ known }) => known)) return unknown;
  // A program's ack of a record that does not exist is no work.
  const invented = countRecords(userClient.flatMap(({ records }) => records.beyondEnd));
  const processed = Math.max(
    0,
    sum(measured(groups, "members-sampled", window).map((each) => each.processed)) - invented,
  );
  if (!window.whole) return { ...unknown, processed };
  const duplicated = since(ledgers.flatMap(({ duplicates }) => duplicates));
  // What a program passed over shows only against the last commits, which a coordinator that is down cannot give.
  if (userClient.some(({ events }) => ofType(events, "offsets-final").length === 0))
    return { ...unknown, processed, duplicated };
  const skipped = countRecords(ledgers.flatMap((ledger) => ledger.skipped));
  return { processed, duplicated, skipped, undecided: sum(ledgers.map(({ undecided }) => undecided)), redelivered };
}

/** Takes out what only a member can know of itself. */
function fromOutside(metrics: Metrics, groups: ObservedGroup[], { fromMs }: Window): Metrics {
  const { causes, evictions, commits, recoveryParts, lag } = metrics;
  const hidden = groups.some(({ events, processes }) => mayHidePollExpiry(events, processes, fromMs));
  const committed = groups.some(({ events }) => events.some((event) => event.type === "commit-accepted"));
  return {
    ...metrics,
    causes: { ...causes, "max-poll": hidden ? null : causes["max-poll"] },
    evictions: { ...evictions, maxPoll: hidden ? null : evictions.maxPoll },
    commits: { ...commits, failedLocally: null },
    recoveryParts: { ...recoveryParts, callbacksMs: distribution([]) },
    // The coordinator learns from a group's commits which topics it reads, unless a scenario has told it.
    lag: lag.max === 0 && !committed ? { max: null, final: null } : lag,
    overlapMs: null,
    heartbeatsUnanswered: null,
    disconnects: null,
    partitionsRevoked: null,
  };
}

function countBy<Key extends string>(keys: readonly Key[], values: string[]): Record<Key, number> {
  const counts = new Map<string, number>(keys.map((key) => [key, 0]));
  for (const value of values) if (counts.has(value)) counts.set(value, (counts.get(value) ?? 0) + 1);
  return Object.fromEntries(counts) as Record<Key, number>;
}

/** Totals over the given groups. `lateness` is the whole lab's. */
export function measure(groups: ObservedGroup[], window: Window, lateness: Histogram): Metrics {
  const { fromMs } = window;
  const samples = samplesOf(groups, window);
  const rebalances = measuredRebalances(groups, window).filter(({ reached }) => reached);
  const evictions = groups.flatMap((observed) => observed.evictions).filter(({ removal }) => removal.atMs >= fromMs);
  const exchanges = measured(groups, "exchange", window);
  const outages = groups.flatMap((observed) => observed.outages);
  const shares = groups
    .flatMap(({ assignment }) => assignment)
    .flatMap(({ alive, partitions }) => (alive ? [countPartitions(partitions)] : []));
  const share = distribution(histogramOf(shares));
  const errorNames = ERROR_NAMES.filter((name) => name !== "NONE");
  const metrics: Metrics = {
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
      fenced: exchanges.filter(({ api, error }) => api === "OffsetCommit" && FENCING_ERRORS.includes(error)).length,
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
    partitionsMoved: groups.flatMap(({ ownership }) => ownership.movesMs).filter((atMs) => atMs >= fromMs).length,
    partitionsRevoked: sum(measured(groups, "revoked", window).map(({ partitions }) => countPartitions(partitions))),
    records: recordsOf(groups, window),
    lag: lagOf(groups, window),
    partitionsPerMember: { min: share.min, max: share.max },
    idleMembers: shares.filter((count) => count === 0).length,
    unownedPartitions: sum(groups.map((observed) => observed.unownedPartitions)),
    failedMembers: groups.flatMap(({ processes }) => processes).filter(({ failed }) => failed).length,
  };
  return groups.some(({ userClient }) => userClient) ? fromOutside(metrics, groups, window) : metrics;
}
