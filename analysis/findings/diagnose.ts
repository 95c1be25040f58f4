import { ExplainedGroup } from "../attribution/explained-group.ts";
import { round } from "../metrics/distribution.ts";
import type { Outage } from "../observations/ownership.ts";
import type { ObservedRun } from "../observations/run.ts";
import { seesMembership } from "../observations/sources.ts";
import type { Window } from "../observations/window.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { brokerAway } from "./broker-away.ts";
import { coordinatorFailover } from "./coordinator-failover.ts";
import { coordinatorOutage } from "./coordinator-outage.ts";
import { deployTax } from "./deploy-tax.ts";
import { duplicatesAcrossGroups, duplicatesOnRevoke, repeatedRecords, zombieOverlap } from "./duplicates.ts";
import { eagerRebalance } from "./eager-rebalance.ts";
import { evictedMember } from "./evicted-member.ts";
import { failedMember } from "./failed-member.ts";
import { faultInProgress } from "./fault-in-progress.ts";
import { fencedRequests } from "./fenced-requests.ts";
import { FINDING_TIERS, type Finding } from "./finding.ts";
import { flappingAutoscaler } from "./flapping-autoscaler.ts";
import { type EvictionEntry, evictionsOf, type HistoryEntry, historyOf } from "./history.ts";
import { hotPartition } from "./hot-partition.ts";
import { ignoredSettings } from "./ignored-settings.ts";
import { injectedError } from "./injected-error.ts";
import { lateFeed } from "./late-feed.ts";
import { latePartitions } from "./late-partitions.ts";
import { nearMiss } from "./near-miss.ts";
import { noProgress } from "./no-progress.ts";
import { partitionSeconds } from "./phrases.ts";
import { type GroupAdvice, type WordedAdvice, wordAdvice } from "./proposals.ts";
import { restartLoop } from "./restart-loop.ts";
import { riddenOut } from "./ridden-out.ts";
import type { Detection, FindingRule } from "./rule.ts";
import { saturatedDependency } from "./saturated-dependency.ts";
import { idleMembers, skew } from "./skew-and-idle-members.ts";
import { skippedRecords } from "./skipped-records.ts";
import { slowCallback } from "./slow-callback.ts";
import { slowJoiner } from "./slow-joiner.ts";
import { slowLink } from "./slow-link.ts";
import { tooLittleBandwidth } from "./too-little-bandwidth.ts";
import { tooLittleCapacity } from "./too-little-capacity.ts";
import { unconfirmedRecords } from "./unconfirmed-records.ts";
import { unownedPartitions } from "./unowned-partitions.ts";
import { uselessScaleOut } from "./useless-scale-out.ts";
import { commitAheadOfWork, slowDrain } from "./worker-hazards.ts";

export interface Diagnosis {
  /** What matters most comes first. */
  findings: Finding[];
  history: HistoryEntry[];
  evictions: EvictionEntry[];
}

/** Findings of equal tier and weight keep this order. `riddenOut` reports the faults that no earlier rule has. */
const RULES: FindingRule[] = [
  noProgress,
  skippedRecords,
  commitAheadOfWork,
  ignoredSettings,
  failedMember,
  restartLoop,
  flappingAutoscaler,
  uselessScaleOut,
  evictedMember,
  slowJoiner,
  slowCallback,
  slowDrain,
  saturatedDependency,
  hotPartition,
  tooLittleCapacity,
  tooLittleBandwidth,
  coordinatorOutage,
  coordinatorFailover,
  injectedError,
  latePartitions,
  deployTax,
  brokerAway,
  eagerRebalance,
  duplicatesAcrossGroups,
  repeatedRecords,
  zombieOverlap,
  duplicatesOnRevoke,
  unconfirmedRecords,
  fencedRequests,
  unownedPartitions,
  skew,
  idleMembers,
  slowLink,
  lateFeed,
  nearMiss,
  riddenOut,
  faultInProgress,
];

/** The rules that need to know nothing of a group's members and rebalances. */
const RECORD_RULES: FindingRule[] = [noProgress, skippedRecords, repeatedRecords, unconfirmedRecords];

/** Findings that share less paused consumption than this do not mention it. */
const NOTABLE_SHARED_SECONDS = 0.1;

/** A finding whose advice is not yet worded, since that depends on the run's other findings. */
interface Draft extends GroupAdvice {
  finding: Omit<Finding, keyof WordedAdvice>;
  tier: number;
  weight: number;
  outages: Outage[];
}

function toDraft(rule: FindingRule, detection: Detection, group: ExplainedGroup): Draft {
  const { kind, occurrences, weight, cost } = detection;
  const { toMs } = group.window;
  const sentences = rule.describe(detection).filter((each) => each !== null);
  const steps = occurrences.flatMap((each) => each.steps).filter((step) => typeof step === "number");
  const lastMs = occurrences.reduce((most, { endMs }) => Math.max(most, endMs), cost?.untilMs ?? 0);
  return {
    finding: {
      kind,
      group: group.observed.group,
      message: sentences.join(" "),
      kafkaLog: rule.kafkaLog?.(detection) ?? { broker: [], client: [] },
      cost: cost
        ? {
            rebalances: cost.rebalances,
            pausedPartitionSeconds: round(cost.pausedPartitionSeconds),
            duplicates: cost.duplicates,
          }
        : null,
      count: occurrences.length,
      members: [...new Set(occurrences.flatMap(({ members }) => members))],
      startMs: round(occurrences.reduce((least, { startMs }) => Math.min(least, startMs), toMs)),
      endMs: round(Math.min(toMs, lastMs)),
      steps: [...new Set(steps)].sort((a, b) => a - b),
    },
    group: group.observed.group,
    advice: rule.advise(detection, group).filter((each) => each !== null),
    tier: FINDING_TIERS.findIndex((kinds) => kinds.some((each) => each === kind)),
    weight: weight ?? cost?.pausedPartitionSeconds ?? 0,
    outages: cost?.outages ?? [],
  };
}

/** One pause often has several causes, so a finding says how much of its cost the findings before it have counted. */
function withSharedCosts(ranked: Draft[], window: Window): Draft[] {
  const counted = new Set<Outage>();
  return ranked.map((draft) => {
    const { finding, outages } = draft;
    const shared = outages.filter((outage) => counted.has(outage));
    for (const outage of outages) counted.add(outage);
    const sharedSeconds = costOf([], window, shared).pausedPartitionSeconds;
    if (sharedSeconds < NOTABLE_SHARED_SECONDS) return draft;
    const part =
      round(sharedSeconds) === finding.cost?.pausedPartitionSeconds ? "all" : partitionSeconds(sharedSeconds);
    const message = `${finding.message} An earlier finding also counts ${part} of that paused consumption.`;
    return { ...draft, finding: { ...finding, message } };
  });
}

function draftsOf(group: ExplainedGroup): Draft[] {
  const reportedSteps = new Set<number>();
  return (seesMembership(group.observed.events) ? RULES : RECORD_RULES).flatMap((rule) =>
    rule.detect(group, reportedSteps).map((detection) => {
      const draft = toDraft(rule, detection, group);
      for (const step of draft.finding.steps) reportedSteps.add(step);
      return draft;
    }),
  );
}

/** Why each group rebalanced, what that cost, and what to change. It never reads the scenario's name or description. */
export function diagnose(run: ObservedRun): Diagnosis {
  const groups = run.groups.map((observed) => new ExplainedGroup(run, observed));
  const drafts = groups.flatMap(draftsOf).sort((a, b) => a.tier - b.tier || b.weight - a.weight);
  const ranked = withSharedCosts(drafts, run.window);
  const worded = wordAdvice(ranked);
  return {
    findings: ranked.map(({ finding: { kind, group, message, ...rest } }, index) => ({
      kind,
      group,
      message,
      ...(worded[index] as WordedAdvice),
      ...rest,
    })),
    history: groups.flatMap(historyOf).sort((a, b) => a.startMs - b.startMs),
    evictions: groups.flatMap(evictionsOf).sort((a, b) => a.atMs - b.atMs),
  };
}
