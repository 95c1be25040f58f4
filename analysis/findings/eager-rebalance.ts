// A planned change of the group's size, for which the eager protocol also stopped the partitions that did not move.
import { sum } from "../../util/collections.ts";
import { countUpTo } from "../sorted.ts";
import { isEager } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { number, plural, sentence } from "../wording.ts";
import { quickerHeartbeat } from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeCost } from "./phrases.ts";
import { cooperativeIfCheaper, whyNotCooperative } from "./protocol-advice.ts";
import { findingRule } from "./rule.ts";

/** An eager rebalance is reported only if the members that stayed reached one of these. */
const NOTABLE = { stops: 20, partitionSeconds: 1 };

export const eagerRebalance = findingRule({
  detect({ observed, rebalances: all, window }) {
    const rebalances = all.filter(({ rootCause, afterEviction, holdup, proc, startMs, unstableSinceMs }) => {
      const planned = ["scale", "stop", "start"].includes(rootCause?.kind ?? "") && rootCause?.member === proc?.member;
      return planned && !afterEviction && proc && isEager(proc) && !holdup && unstableSinceMs === startMs;
    });
    const [first] = rebalances;
    // The protocol did not stop a partition that nobody had read, and is not why one never got a new owner.
    const outages = [...new Set(rebalances.flatMap((each) => each.outages))].filter(
      ({ from, endMs }) => from && (endMs < Infinity || rebalances.at(-1)?.endMs === null),
    );
    const ofStayers = outages.filter(({ from, endMs }) => from && from.endMs > endMs);
    const paused = costOf([], window, ofStayers).pausedPartitionSeconds;
    if (!first?.proc || (ofStayers.length < NOTABLE.stops && paused < NOTABLE.partitionSeconds)) return [];
    const movesUpTo = (timeMs: number): number => countUpTo(observed.ownership.movesMs, timeMs, (each) => each);
    const moved = sum(rebalances.map(({ startMs, endMs }) => movesUpTo(endMs ?? Infinity) - movesUpTo(startMs)));
    const occurrences = rebalances.map(({ member, startMs, endMs, rootCause }) => ({
      members: member ? [member] : [],
      startMs,
      endMs: endMs ?? Infinity,
      steps: [rootCause?.step],
    }));
    const facts = { proc: first.proc, rebalances, stopped: outages.length, moved };
    const { pausedPartitionSeconds } = costOf([], window, outages);
    const cost = { ...costOf(rebalances, window), pausedPartitionSeconds };
    return [{ kind: "eager-rebalance", occurrences, cost, ...facts }];
  },
  describe({ rebalances, stopped, moved, cost }) {
    const others = rebalances.length > 1 ? ` (the first of ${number(rebalances.length)} changes)` : "";
    const change = `${rebalances[0]?.rootCause?.text}${others}`;
    return [
      sentence(`${change}, and the eager protocol stopped ${plural(stopped, "partition")} to move ${number(moved)}`),
      `That cost ${describeCost(cost)}.`,
    ];
  },
  advise: ({ proc, cost }, group) => [
    cooperativeIfCheaper("To stop only the partitions that move", proc, group) ?? whyNotCooperative(proc, group),
    cost.pausedPartitionSeconds >= NOTABLE.partitionSeconds ? quickerHeartbeat(proc, group.scenario) : null,
  ],
  kafkaLog: ({ proc }) => kafkaLog("rebalance", proc),
});
