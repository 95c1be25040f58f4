import { ERROR_NAMES, type ErrorName } from "../protocol/errors.ts";
import type { EventOf, Histogram, LabEvent } from "../protocol/events.ts";
import { CAUSES, type Metrics, RECOVERY_PARTS, type RecoveryPart } from "../protocol/metrics.ts";
import { countPartitions } from "../protocol/partitions.ts";
import { distribution, histogramOf, round, sum } from "./distribution.ts";
import { detectionsMs } from "./evictions.ts";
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
    outages.filter(({ startMs, endMs }) => startMs >= window.fromMs && endMs < Infinity);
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
  const processed = sum(measured(stories, "members-sampled", window).map((sample) => sample.processed));
  if (!window.whole) return { processed, duplicated: null, skipped: null };
  const duplicates = stories.flatMap(({ records }) => records.duplicates).filter(({ atMs }) => atMs >= window.fromMs);
  const skipped = stories.flatMap(({ records }) => records.skipped);
  return {
    processed,
    duplicated: sum(duplicates.map(({ count }) => count)),
    skipped: sum(skipped.map(({ from, to }) => to - from)),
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
  return {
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
}
