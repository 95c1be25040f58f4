// Sizes polls and timeouts so that no timer runs out, whichever of them ran out first in this run.
import { lacksHeartbeatThread, reportsEverySecondPoll } from "../../model/clients.ts";
import { effectOn } from "../../model/faults.ts";
import { sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { categoryOf, commitDelayMs, halts } from "../attribution/faults.ts";
import { type FaultSpan, isSignal, type MemberProcess } from "../observations/processes.ts";
import { POLL_SIZES, roundDown } from "../remedies/ladders.ts";
import { type Consumer, inTurn, type Remedy, usesClassic } from "../remedies/remedy.ts";
import {
  heartbeatMsOf,
  rebalanceTimeoutCovering,
  recordsPerPoll,
  sessionCovering,
  sessionMsOf,
} from "../remedies/timers.ts";
import type { Eviction } from "../symptoms/evictions.ts";
import { isEager } from "../symptoms/membership.ts";
import { consumerOf, propose } from "./advice.ts";
import type { Proposal } from "./rule.ts";
import { rareFailures, type Workload, workloadOf } from "./workload.ts";

/** A new poll interval is at least this many times the longest expected time between polls. */
const MARGIN = 1.2;
/** Smaller polls cost throughput, so they are advised only to keep within a timer. */
const SMALL_POLL = 50;
/** A member that has lost its connection needs about this many round trips to be heard again. */
const ROUND_TRIPS = 4;

/** What keeps a member from its group, apart from its own work. */
interface Interruption {
  /** How long it cannot send heartbeats. */
  silentMs: number;
  /** How long its application may be held up. */
  blockedMs: number;
}

export function interruptionBy(span: FaultSpan | null, { client, settings }: MemberProcess): Interruption {
  if (!span) return { silentMs: 0, blockedMs: 0 };
  const lengthMs = span.endMs - span.startMs;
  if (categoryOf(span) === "slows-link") {
    // The delay of a throttled link is not known, so the timers must outlast the fault.
    const waitMs = "delayMs" in span.fault ? ROUND_TRIPS * commitDelayMs(span) : lengthMs;
    return { silentMs: waitMs, blockedMs: waitMs };
  }
  if (!halts(span) || (isSignal(span) && lengthMs === Infinity)) return { silentMs: 0, blockedMs: 0 };
  // A client backs off between attempts to connect, for longer the longer it has failed, and with up to 50% of jitter.
  const reconnects = isSignal(span) || ["cuts-link", "moves-coordinator"].includes(categoryOf(span));
  const backoffMs = settings[lacksHeartbeatThread(client) ? "retry.backoff.max.ms" : "reconnect.backoff.max.ms"];
  const awayMs = lengthMs + (reconnects ? Math.min(lengthMs, 1.5 * backoffMs) : 0);
  // A cut link holds the application up too, if it commits or a rebalance begins meanwhile.
  return { silentMs: effectOn("heartbeats", span.fault) === "none" ? 0 : awayMs, blockedMs: awayMs };
}

/** How many batches must fit into max.poll.interval.ms. Under KIP-848 the Java client needs four for a hand-over. */
export function batchesPerDeadline(consumer: Pick<Consumer, "client" | "settings">): number {
  return reportsEverySecondPoll(consumer) ? 4 : 1;
}

/** The most records that fit into half the poll interval, and that keep a rebalance waiting no longer than a crash does. */
function safePollSize(consumer: Consumer, workload: Workload): number {
  const batchMs = consumer.settings["max.poll.interval.ms"] / 2 / batchesPerDeadline(consumer);
  return Math.min(Math.min(batchMs, sessionMsOf(consumer)) / workload.recordMs, safeFromFailures(consumer, workload));
}

/** The largest poll whose failing records fit into the poll interval. That interval must allow for three in any case. */
function safeFromFailures(consumer: Consumer, workload: Workload): number {
  if (!workload.failing) return Infinity;
  const allowed = Math.max(3, consumer.settings["max.poll.interval.ms"] / MARGIN / workload.failing.ms);
  const fits = (records: number): boolean => rareFailures(workload, records * batchesPerDeadline(consumer)) <= allowed;
  return fits(consumer.settings["max.poll.records"]) ? Infinity : (POLL_SIZES.findLast(fits) ?? 1);
}

/** One size serves every finding: it is safe, and a rebalance waits about one heartbeat interval for such a batch. */
function smallerPolls(consumer: Consumer, workload: Workload): Remedy | null {
  const quick = Math.max(SMALL_POLL, heartbeatMsOf(consumer) / workload.recordMs);
  const records = roundDown(POLL_SIZES, Math.min(quick, safePollSize(consumer, workload))) ?? 1;
  const isFewer =
    (workload.recordMs > 0 || workload.failing !== null) && records < consumer.settings["max.poll.records"];
  return isFewer ? recordsPerPoll(consumer, records) : null;
}

export function proposeSmallerPolls(goal: string, proc: MemberProcess, group: ExplainedGroup): Proposal | null {
  return propose(goal, proc, group.scenario, (consumer) => smallerPolls(consumer, workloadOf(proc, group)));
}

/** The longest that the application may take to answer a rebalance, which is also its longest time between polls. */
function busyMs(consumer: Consumer, workload: Workload, partitions: number): number {
  const { recordMs, slowestRecordMs, callbacksMs, commitMs } = workload;
  // KafkaJS processes one more record of each partition before it rejoins.
  const records = lacksHeartbeatThread(consumer.client) ? partitions : consumer.settings["max.poll.records"];
  const batchesMs = batchesPerDeadline(consumer) * (records * recordMs + commitMs);
  // The slowest record stands for the first failing one.
  const failures = rareFailures(workload, batchesPerDeadline(consumer) * records);
  const retriesMs = Math.max(0, failures - 1) * (workload.failing?.ms ?? 0);
  // A classic member's time to rejoin starts up to one heartbeat interval before it hears of the rebalance.
  return batchesMs + retriesMs + slowestRecordMs + callbacksMs + (usesClassic(consumer) ? heartbeatMsOf(consumer) : 0);
}

/** A cooperative Java member works on while it joins, and sends no heartbeat until its next poll has finished the join. */
function retriesWhileJoiningMs(proc: MemberProcess, consumer: Consumer, workload: Workload): number {
  if (!workload.failing || proc.client !== "java" || !usesClassic(consumer) || isEager(proc)) return 0;
  // Only the one batch around a join counts, so two failing records are rare enough.
  return Math.min(2, rareFailures(workload, consumer.settings["max.poll.records"])) * workload.failing.ms;
}

interface Hazard extends Interruption {
  /** The timer that ran out in this run, if any. It is raised even if the estimate says that it was long enough. */
  expired: Eviction["kind"] | null;
  /** Whether a slow batch made it run out. */
  byBatch?: boolean;
}

/** Proposes all that it takes for the member to keep its place. It is null if no timeout is long enough. */
export function outlast(goal: string, proc: MemberProcess, hazard: Hazard, group: ExplainedGroup): Proposal | null {
  const { silentMs, blockedMs, expired } = hazard;
  if (blockedMs === Infinity) return null;
  const workload = workloadOf(proc, group);
  const partitions = sum(group.topicsAt(proc.topics, Infinity).map((topic) => topic.partitions));
  const before = consumerOf(proc, group.scenario);
  // Smaller polls are better than a poll interval that must cover a very long batch.
  const polls =
    hazard.byBatch || proc.settings["max.poll.records"] > safePollSize(before, workload)
      ? smallerPolls(before, workload)
      : null;
  const {
    "rebalance.timeout.ms": rebalanceMs,
    "max.poll.interval.ms": pollMs,
    "fetch.max.wait.ms": fetchMs,
  } = proc.settings;
  // Without a heartbeat thread, all that holds the application up holds the heartbeats up too.
  const hasNoThread = lacksHeartbeatThread(proc.client);
  const fetchWaitMs = hasNoThread ? fetchMs : 0;
  const workMs = workload.slowestRecordMs + workload.callbacksMs + workload.commitMs;
  const gapMs = hasNoThread ? Math.max(silentMs, blockedMs) + fetchWaitMs + workMs : silentMs;
  return propose(goal, proc, group.scenario, (consumer) =>
    inTurn(
      consumer,
      () => polls,
      (each) => {
        const silenceMs = Math.max(gapMs, retriesWhileJoiningMs(proc, each, workload));
        const session = silenceMs > 0 ? sessionCovering(each, silenceMs) : null;
        return session ?? (expired === "sessionTimeout" ? sessionCovering(each, sessionMsOf(each)) : null);
      },
      (each) => {
        const expectedMs = MARGIN * (blockedMs + fetchWaitMs + busyMs(each, workload, partitions));
        const mustRise = !(polls && hazard.byBatch) && expired !== null && expired !== "sessionTimeout";
        return rebalanceTimeoutCovering(each, Math.max(expectedMs, mustRise ? (rebalanceMs ?? pollMs) + 1 : 0));
      },
    ),
  );
}
