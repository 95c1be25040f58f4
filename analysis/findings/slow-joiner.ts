// A member that kept a rebalance waiting: `slow-joiner` if it answered in the end, and otherwise `missed-barrier`.
import { CLIENTS, lacksHeartbeatThread } from "../../model/clients.ts";
import type { ExplainedGroup, ExplainedHoldup } from "../attribution/explained-group.ts";
import { categoryOf } from "../attribution/faults.ts";
import { shorterFetchWait } from "../remedies/timers.ts";
import { isClassic, isEager, isStatic } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { sentence } from "../wording.ts";
import { propose, shorterSession } from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { quickerBatch } from "./load-advice.ts";
import { describeCost, describeHoldup, describeRepeats } from "./phrases.ts";
import { cooperativeIfCheaper } from "./protocol-advice.ts";
import { type Advice, findingRule, worstOfEach } from "./rule.ts";
import { interruptionBy, outlast, proposeSmallerPolls } from "./timer-advice.ts";
import { finishableDrain } from "./worker-advice.ts";

export const slowJoiner = findingRule({
  detect(group) {
    // Where slow batches or callbacks also evicted a member, the finding about that covers the waits that they caused.
    const batchesEvict = group.evictions.some(({ batch }) => batch);
    const callbacksEvict = group.evictions.some(({ callback }) => callback);
    const heldUp = group.rebalances.flatMap((rebalance) => {
      const { holdup } = rebalance;
      const isCovered = (holdup?.batch && batchesEvict) || (holdup?.callback && callbacksEvict);
      return holdup && holdup.outcome !== "evicted" && !isCovered ? [{ rebalance, holdup }] : [];
    });
    return worstOfEach(
      heldUp,
      // Slow batches are grouped together, whether or not a `slow` step caused them.
      ({ holdup }) => `${holdup.outcome} ${holdup.batch ? "slow" : holdup.rootCause?.kind}`,
      ({ holdup }) => holdup.toMs - holdup.fromMs,
    ).map(({ worst, all }) => {
      const missed = worst.holdup.outcome === "timed-out";
      const evictions = group.evictions.filter(
        ({ kind, batch, callback }) => missed && kind === "rebalanceTimeout" && !batch && !callback,
      );
      return {
        kind: missed ? "missed-barrier" : "slow-joiner",
        occurrences: all.map(({ rebalance, holdup }) => ({
          members: [holdup.proc.member],
          startMs: rebalance.startMs,
          endMs: rebalance.endMs ?? Infinity,
          steps: [holdup.rootCause?.step, rebalance.rootCause?.step],
        })),
        cost: costOf([...all.map(({ rebalance }) => rebalance), ...group.rebalancesOf(evictions)], group.window),
        holdup: worst.holdup,
        missed,
        anyBatch: all.some(({ holdup }) => holdup.batch),
      };
    });
  },
  describe({ holdup, missed, occurrences, cost }) {
    const result =
      isClassic(holdup.proc) && isStatic(holdup.proc)
        ? "Because it is a static member, it stayed in the group, with a generation that was now out of date."
        : "It was evicted.";
    return [
      sentence(describeHoldup(holdup)),
      missed ? result : null,
      isEager(holdup.proc) ? "The others gave up all their partitions while they waited." : null,
      describeRepeats(occurrences),
      `${missed ? "That cost" : "Including that wait, the change cost"} ${describeCost(cost)}.`,
    ];
  },
  advise({ holdup, missed, anyBatch }, group) {
    const { proc, fault, batch, poison } = holdup;
    const hazard = {
      ...interruptionBy(fault, proc),
      expired: "rebalanceTimeout" as const,
      byBatch: !!batch && !poison,
    };
    const isGone = fault !== null && categoryOf(fault) === "ends-process";
    return [
      ...(waitedInFetch(holdup)
        ? fetchAdvice(holdup, group)
        : holdup.callback?.isDrain
          ? drainAdvice(holdup, group)
          : [quickerBatch(batch, fault) ?? shorterWait(holdup, group)]),
      missed && !isGone ? outlast("To make the group wait for such a member instead", proc, hazard, group) : null,
      anyBatch && !missed ? proposeSmallerPolls("To shorten the wait for a batch", proc, group) : null,
      cooperativeIfCheaper("To let the others keep reading while the group waits", proc, group),
    ];
  },
  kafkaLog: ({ holdup, missed }) => kafkaLog(missed ? "rebalanceTimeout" : "rebalance", holdup.proc),
});

/** Java's and librdkafka's default. */
const SHORT_FETCH_WAIT_MS = 500;

/** Whether nothing else explains the wait, and one fetch without records does. */
function waitedInFetch({ proc, fault, batch, callback, fromMs, toMs }: ExplainedHoldup): boolean {
  const { "fetch.max.wait.ms": fetchMs, "heartbeat.interval.ms": heartbeatMs } = proc.settings;
  return (
    !fault && !batch && !callback && lacksHeartbeatThread(proc.client) && toMs - fromMs <= fetchMs + 2 * heartbeatMs
  );
}

function fetchAdvice({ proc }: ExplainedHoldup, { scenario }: ExplainedGroup): (Advice | null)[] {
  return [
    ["This client does not notice a rebalance while a fetch waits for records."],
    propose("To let it rejoin sooner", proc, scenario, (consumer) => shorterFetchWait(consumer, SHORT_FETCH_WAIT_MS)),
  ];
}

function drainAdvice({ proc }: ExplainedHoldup, group: ExplainedGroup): (Advice | null)[] {
  const size = "A drain takes as long as the workers need for their queue and one more poll, so keep both small.";
  return [[size], ...finishableDrain(proc, group)];
}

function shorterWait({ proc, fault, batch, callback, poison }: ExplainedHoldup, group: ExplainedGroup): Advice | null {
  const onlyInPoll = CLIENTS[proc.client].pollsEachRecord
    ? "This client gives up partitions only between records"
    : "A member takes part in a rebalance only inside poll()";
  if (callback) return ["Move the slow work out of the callback."];
  if (poison) return [`${onlyInPoll}: put a time limit on each record.`];
  if (batch || !fault) return [`${onlyInPoll}: keep the work between polls short.`];
  switch (categoryOf(fault)) {
    case "ends-process":
      return shorterSession(proc, group);
    case "blocks-application":
    case "slows-application":
      return [`${onlyInPoll}: set a timeout on the call that blocked.`];
    case "freezes-process":
      return ["Shorten the pause: check the heap size, the garbage collector and CPU limits."];
    default:
      return ["Fix the network problem: a rebalance takes several round trips of its slowest member."];
  }
}
