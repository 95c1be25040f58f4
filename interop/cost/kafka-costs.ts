// Counts a real trial's costs by the definitions of docs/metrics.md, without any of the lab's analysis code.
import type { Fact } from "./facts.ts";
import type { Trial } from "./trials.ts";

export interface Costs {
  pausedPartitionSeconds: number;
  longestDelaySeconds: number;
  duplicates: number;
}

interface Window {
  fromMs: number;
  toMs: number;
}

/**
 * A partition is paused from when its reader stops fetching it or dies, until it is assigned again. The lab also counts
 * the round trip that fetches the committed offset, which the client does not log for each member.
 */
function pausedMs(facts: Fact[], { fromMs, toMs }: Window, stopsBeforeRevoking: boolean): number {
  const readers = new Map<number, string>();
  const pausedSinceMs = new Map<number, number>();
  const rebalanceBeganMs = new Map<string, number>();
  let totalMs = 0;
  const count = (startMs: number, endMs: number): void => {
    totalMs += Math.max(0, Math.min(endMs, toMs) - Math.max(startMs, fromMs));
  };
  const pause = (member: string, partitions: number[], atMs: number): void => {
    for (const partition of partitions.filter((each) => readers.get(each) === member)) {
      readers.delete(partition);
      pausedSinceMs.set(partition, atMs);
    }
  };
  for (const fact of facts) {
    const { member, atMs } = fact;
    if (fact.type === "rebalance-began" && stopsBeforeRevoking)
      rebalanceBeganMs.set(member, rebalanceBeganMs.get(member) ?? atMs);
    else if (fact.type === "revoked") pause(member, fact.partitions, rebalanceBeganMs.get(member) ?? atMs);
    else if (fact.type === "lost") pause(member, fact.partitions, atMs);
    else if (fact.type === "killed") pause(member, [...readers.keys()], atMs);
    else if (fact.type === "assigned") {
      rebalanceBeganMs.delete(member);
      for (const partition of fact.partitions) {
        count(pausedSinceMs.get(partition) ?? atMs, atMs);
        pausedSinceMs.delete(partition);
        readers.set(partition, member);
      }
    }
  }
  for (const startMs of pausedSinceMs.values()) count(startMs, toMs);
  return totalMs;
}

function recordCosts(facts: Fact[], { fromMs, toMs }: Window): Omit<Costs, "pausedPartitionSeconds"> {
  const killedMs = new Map(facts.flatMap(({ type, member, atMs }) => (type === "killed" ? [[member, atMs]] : [])));
  const finished = new Set<string>();
  const newestAppendMs = new Map<number, number>();
  let longestMs = 0;
  let duplicates = 0;
  for (const batch of facts.filter((fact) => fact.type === "batch")) {
    const lastMs = Math.min(toMs, killedMs.get(batch.member) ?? Infinity);
    for (const [partition, offset, appendedMs, finishedMs] of batch.records) {
      if (batch.atMs + finishedMs > lastMs) break;
      const counts = batch.atMs + finishedMs >= fromMs;
      const key = `${partition}:${offset}`;
      if (finished.has(key)) {
        if (counts) duplicates++;
        continue;
      }
      finished.add(key);
      newestAppendMs.set(partition, batch.atMs + appendedMs);
      if (counts) longestMs = Math.max(longestMs, finishedMs - appendedMs);
    }
  }
  // A record that still waits at the end is at most as old as the last one that was finished in its partition.
  const waitingMs = toMs - Math.min(...newestAppendMs.values());
  return { longestDelaySeconds: Math.max(longestMs, waitingMs) / 1000, duplicates };
}

export function kafkaCosts({ id, cell, changeAtMs }: Trial, facts: Fact[]): Costs {
  const failure = facts.find((fact) => fact.type === "failed");
  if (failure) throw new Error(`In trial ${id}, ${failure.member} failed: ${failure.message}`);
  const window = { fromMs: changeAtMs, toMs: changeAtMs + cell.observeMs };
  return {
    pausedPartitionSeconds: pausedMs(facts, window, cell.protocol !== "cooperative") / 1000,
    ...recordCosts(facts, window),
  };
}
