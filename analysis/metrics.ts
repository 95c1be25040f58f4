import type { EventOf, Histogram, LabEvent } from "../model/events.ts";
import { CAUSES, type Metrics, RECOVERY_PARTS, type RecoveryPart } from "../model/metrics.ts";
import { countRecords } from "../model/ranges.ts";
import { ERROR_NAMES, type ErrorName } from "../protocol/errors.ts";
import { countPartitions } from "../protocol/partitions.ts";
import { sum } from "../util/collections.ts";
import { distribution, histogramOf, round } from "./distribution.ts";
import { detectionsMs, mayHidePollExpiry } from "./evictions.ts";
import type { GroupStory } from "./group-story.ts";
import { ofType } from "./lives.ts";
import type { Outage, PartitionSpan } from "./ownership.ts";
import type { Rebalance } from "./rebalances.ts";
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

export function measuredRebalances(stories: GroupStory[], { fromMs }: Window): Rebalance[] {
  return stories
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

function measured<T extends LabEvent["type"]>(stories: GroupStory[], type: T, { fromMs }: Window): EventOf<T>[] {
  return stories.flatMap(({ events }) => ofType(events, type)).filter(({ atMs }) => atMs >= fromMs);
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
export function samplesOf(stories: GroupStory[], window: Window): Samples {
  const sampled = measured(stories, "members-sampled", window);
  const evictions = stories.flatMap((story) => story.evictions).filter(({ removal }) => removal.atMs >= window.fromMs);
  const closedIn = ({ outages }: GroupStory): Outage[] =>
    outages.filter(({ endMs }) => endMs >= window.fromMs && endMs < Infinity);
  const closed = stories.flatMap(closedIn);
  const recoveries = stories.flatMap((story) => splitRecoveries(story, closedIn(story)));
  const rebalancesMs = measuredRebalances(stories, window).flatMap(({ endMs, unstableSinceMs }) =>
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

function lagOf(stories: GroupStory[], window: Window): Metrics["lag"] {
  const latest = new Map<string, number>();
  let total = 0;
  let max: number | null = null;
  const samples = measured(stories, "offsets-sampled", window).sort((a, b) => a.atMs - b.atMs);
  samples.forEach(({ group, lag }, index) => {
    total += lag - (latest.get(group) ?? 0);
    latest.set(group, lag);
    // The groups are sampled in turn, and only a whole round adds up to a lag that there was.
    if (samples[index + 1]?.group === samples[0]?.group || index === samples.length - 1)
      max = Math.max(max ?? 0, total);
  });
  return { max, final: measured(stories, "offsets-final", window).length > 0 ? total : null };
}

function recordsOf(stories: GroupStory[], window: Window): Metrics["records"] {
  const ledgers = stories.map(({ records }) => records);
  const foreign = stories.filter((story) => story.foreign);
  const since = (counts: { atMs: number; count: number }[]): number =>
    sum(counts.filter(({ atMs }) => atMs >= window.fromMs).map(({ count }) => count));
  // In a standing lab, clients may read without any group.
  const groupless = stories.length === 0;
  const redelivered = foreign.length > 0 ? since(ledgers.flatMap((ledger) => ledger.redelivered)) : null;
  const unknown = { processed: null, duplicated: null, skipped: null, undecided: null, redelivered };
  if (groupless || !ledgers.every(({ known }) => known)) return unknown;
  // A program's ack of a record that does not exist is no work.
  const invented = countRecords(foreign.flatMap(({ records }) => records.beyondEnd));
  const processed = Math.max(
    0,
    sum(measured(stories, "members-sampled", window).map((each) => each.processed)) - invented,
  );
  if (!window.whole) return { ...unknown, processed };
  const duplicated = since(ledgers.flatMap(({ duplicates }) => duplicates));
  // What a program passed over shows only against the last commits, which a coordinator that is down cannot give.
  if (foreign.some(({ events }) => ofType(events, "offsets-final").length === 0))
    return { ...unknown, processed, duplicated };
  const skipped = countRecords(ledgers.flatMap((ledger) => ledger.skipped));
  return { processed, duplicated, skipped, undecided: sum(ledgers.map(({ undecided }) => undecided)), redelivered };
}

/** Takes out what only a member can know of itself. */
function fromOutside(metrics: Metrics, stories: GroupStory[], { fromMs }: Window): Metrics {
  const { causes, evictions, commits, recoveryParts, lag } = metrics;
  const hidden = stories.some(({ events, lives }) => mayHidePollExpiry(events, lives, fromMs));
  const committed = stories.some(({ events }) => events.some((event) => event.type === "commit-accepted"));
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
export function measure(stories: GroupStory[], window: Window, lateness: Histogram): Metrics {
  const { fromMs } = window;
  const samples = samplesOf(stories, window);
  const rebalances = measuredRebalances(stories, window).filter(({ reached }) => reached);
  const evictions = stories.flatMap((story) => story.evictions).filter(({ removal }) => removal.atMs >= fromMs);
  const exchanges = measured(stories, "exchange", window);
  const outages = stories.flatMap((story) => story.outages);
  const shares = stories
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
      accepted: sum(measured(stories, "offsets-sampled", window).map(({ commits }) => commits)),
      fenced: exchanges.filter(({ api, error }) => api === "OffsetCommit" && FENCING_ERRORS.includes(error)).length,
      failedLocally: measured(stories, "commit-failed", window).filter(({ local }) => local).length,
    },
    detectionMs: distribution(samples.detectionMs),
    rebalanceMs: distribution(samples.rebalanceMs),
    recoveryMs: distribution(samples.recoveryMs),
    recoveryParts: byPart("", (part) => distribution(samples[`recoveryParts.${part}`])),
    unrecovered: outages.filter(({ endMs }) => endMs === Infinity).length,
    pausedPartitionSeconds: round(sum(outages.map((outage) => lengthWithin(outage, window))) / 1000),
    overlapMs: round(
      sum(stories.flatMap(({ ownership }) => ownership.overlaps).map((span) => lengthWithin(span, window))),
    ),
    heartbeatRttMs: distribution(samples.heartbeatRttMs),
    heartbeatsUnanswered: sum(
      measured(stories, "members-sampled", window).map((sample) => sample.heartbeatsUnanswered),
    ),
    commitRttMs: distribution(samples.commitRttMs),
    timerLatenessMs: distribution(lateness),
    disconnects: measured(stories, "disconnected", window).length,
    partitionsMoved: stories.flatMap(({ ownership }) => ownership.movesMs).filter((atMs) => atMs >= fromMs).length,
    partitionsRevoked: sum(measured(stories, "revoked", window).map(({ partitions }) => countPartitions(partitions))),
    records: recordsOf(stories, window),
    lag: lagOf(stories, window),
    partitionsPerMember: { min: share.min, max: share.max },
    idleMembers: shares.filter((count) => count === 0).length,
    unownedPartitions: sum(stories.map((story) => story.unownedPartitions)),
    failedMembers: stories.flatMap(({ lives }) => lives).filter(({ failed }) => failed).length,
  };
  return stories.some(({ foreign }) => foreign) ? fromOutside(metrics, stories, window) : metrics;
}
