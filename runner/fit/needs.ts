// Estimates the memory and open files that a scenario needs. The figures are measured but on the low side, so a
// scenario that passes may still run out.

import { boundsFor, wavesOf } from "../../model/rolling-update.ts";
import type { Pool, Scenario, Step } from "../../model/scenario.ts";
import { sum } from "../../util/collections.ts";

export const MIB = 2 ** 20;
/** In a surge, the assumed time from the new member's boot until the old member has gone. */
const HANDOVER_MS = 5_000;

const PROCESS_BYTES = { member: 21 * MIB, others: 128 * MIB };
const HEAP_BYTES = { member: 18_000, subscription: 50, partition: 700 };
/** For a member: three pipes, and on each of its two links a proxy's listener and both its sockets. */
const FILES = { own: 40, pipes: 3, proxies: 6, links: 2 };

/** The most replicas that a surge adds at one time, and until when. */
function surgeOf(step: Extract<Step, { do: "rollout" }>, pool: Pool, size: number) {
  const overlapMs = pool.startupMs + HANDOVER_MS;
  if (!("everyMs" in step)) {
    const members = Math.min(size, boundsFor(step, size).surge) * pool.concurrency;
    return { members, untilMs: step.atMs + step.withinMs + wavesOf(step, size) * overlapMs };
  }
  const replicas = Math.min(size, step.batch * Math.ceil(overlapMs / step.everyMs));
  const untilMs = step.atMs + step.withinMs + (Math.ceil(size / step.batch) - 1) * step.everyMs + overlapMs;
  return { members: replicas * pool.concurrency, untilMs };
}

/** An autoscaler may take its pool to its maximum at any time. */
function mostReplicas({ autoscale }: Pool, size: number): number {
  return Math.max(size, autoscale?.max ?? 0);
}

/** The most members that run at one time. */
export function peakMembers({ pools, timeline }: Scenario): number {
  const sizes = new Map(pools.map((pool) => [pool.name, { pool, size: mostReplicas(pool, pool.count) }]));
  let steady = sum([...sizes.values()].map(({ pool, size }) => size * pool.concurrency));
  let peak = steady;
  let surges: ReturnType<typeof surgeOf>[] = [];
  for (const step of timeline.toSorted((a, b) => a.atMs - b.atMs)) {
    const current = "pool" in step && sizes.get(step.pool);
    if (!current) continue;
    surges = surges.filter(({ untilMs }) => untilMs > step.atMs);
    if (step.do === "scale") {
      const size = mostReplicas(current.pool, step.to);
      steady += (size - current.size) * current.pool.concurrency;
      current.size = size;
    } else if (!("everyMs" in step) || step.surge) surges.push(surgeOf(step, current.pool, current.size));
    peak = Math.max(peak, steady + sum(surges.map(({ members }) => members)));
  }
  return peak;
}

export function liveBytes(members: number): number {
  return PROCESS_BYTES.others + members * PROCESS_BYTES.member;
}

/** The limit on open files holds for each process by itself. */
export function liveFiles(members: number, embedded: boolean): { process: string; files: number }[] {
  const each = {
    "the runner": FILES.pipes + (embedded ? FILES.proxies : 0),
    "the coordinator": FILES.links,
    ...(embedded ? {} : { Toxiproxy: FILES.proxies }),
  };
  return Object.entries(each).map(([process, files]) => ({ process, files: FILES.own + members * files }));
}

/** A simulation's state, without its log. Every group keeps its own record of each partition that it reads. */
export function simulatedBytes(scenario: Scenario): number {
  const partitions = new Map(scenario.topics.map(({ name, partitions }) => [name, partitions]));
  const replicas = new Map(scenario.pools.map((pool) => [pool.name, mostReplicas(pool, pool.count)]));
  const grow = (counts: Map<string, number>, name: string, to: number) =>
    counts.set(name, Math.max(to, counts.get(name) ?? 0));
  for (const step of scenario.timeline) {
    if (step.do === "partitions") grow(partitions, step.topic, step.to);
    if (step.do === "scale") grow(replicas, step.pool, step.to);
  }
  const read = new Map<string, number>();
  let subscriptions = 0;
  for (const { name, concurrency, config, subscribe } of scenario.pools) {
    const members = (replicas.get(name) ?? 0) * concurrency;
    const own = sum(subscribe.topics.map((topic) => partitions.get(topic) ?? 0));
    subscriptions += members * subscribe.topics.length;
    if (config["group.id"].includes("$member")) grow(read, `${config["group.id"]} ${name}`, members * own);
    else if (members > 0) grow(read, config["group.id"], own);
  }
  return (
    peakMembers(scenario) * HEAP_BYTES.member +
    subscriptions * HEAP_BYTES.subscription +
    sum([...read.values()]) * HEAP_BYTES.partition
  );
}
