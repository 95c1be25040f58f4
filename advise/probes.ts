// Small experiments that each test one limit. Most are played on two members that are as loaded as the group's busiest,
// since what breaks one member does not depend on how many there are.
import { supports } from "../analysis/remedies/remedy.ts";
import { LIMITS } from "../input/limits.ts";
import { meanRecordMs } from "../model/scenario.ts";
import { sum } from "../util/collections.ts";
import { type Experiment, experiment, formedByMs, HORIZON_MS, settleMs, time } from "./experiment.ts";
import { rateOfPartitions } from "./load-limits.ts";
import { constantTime, consumerOf, type Setup, type Topic, timersOf } from "./setup.ts";
import type { Play } from "./trial.ts";

const POOL = "app";
const TARGET = `${POOL}-0`;
const TOPIC = "topic";

/** A setup of one topic, constant record times and at most two members. */
export interface Pair extends Setup {
  topics: { [TOPIC]: Topic };
}

function withRate<Group extends Setup>(setup: Group, rate: number): Group {
  const topics = Object.entries(setup.topics).map(([name, topic]) => [name, { ...topic, rate }]);
  return { ...setup, topics: Object.fromEntries(topics) };
}

export function withoutTraffic<Group extends Setup>(setup: Group): Group {
  return withRate(setup, 0);
}

/** The group's own assignor decides which member is the busiest. */
export async function busiestPair(play: Play, setup: Setup): Promise<Pair> {
  const idle = withoutTraffic(setup);
  const { assignment } = await play(experiment(idle, "The group forms.", formedByMs(idle) + 1_000, []));
  const loads = Object.entries(assignment)
    .filter(([member]) => member.replace(/-\d+(\/\d+)?$/, "") === setup.pool)
    .map(([, held]) => {
      const shares = Object.entries(held);
      return {
        partitions: sum(shares.map(([, partitions]) => partitions.length)),
        rate: sum(shares.map(([name, partitions]) => rateOfPartitions(setup.topics[name] as Topic, partitions))),
      };
    });
  const [busiest = { partitions: 0, rate: 0 }] = loads.sort((a, b) => b.rate - a.rate);
  const replicas = Math.min(2, setup.replicas * setup.concurrency);
  const [fastest] = Object.values(setup.topics).sort((a, b) => b.rate - a.rate);
  // Advice is given only where the dependency has a slot for each member, so that none waits for it.
  const { slowRecords: _, uses: _uses, ...app } = setup.app;
  const topic = {
    ...fastest,
    weights: undefined,
    partitions: replicas * Math.max(1, busiest.partitions),
    rate: Number((replicas * busiest.rate).toPrecision(12)),
  };
  return {
    ...setup,
    pool: POOL,
    app: app as Setup["app"],
    record: constantTime(Number(meanRecordMs(setup.record).toPrecision(6))),
    names: "stable",
    replicas,
    concurrency: 1,
    startupMs: 0,
    topics: { [TOPIC]: topic },
    scenario: null,
  };
}

/** The share of its time that the busiest member works. */
export function utilisationOf({ topics, replicas, record }: Pair): number {
  return (topics[TOPIC].rate * record.p50Ms) / replicas / 1000;
}

/** A commit renews a session too, so the worst case has none. */
export function withoutCommits(pair: Pair): Pair {
  const settings = { ...pair.settings, "auto.commit.interval.ms": 2 ** 31 - 1 };
  return { ...pair, settings, app: { ...pair.app, commit: "auto", commitOnRevoke: false } };
}

/** Its timer and its probe are lifted, so that evictions, which a setting can cure, do not pass for a lack of capacity. */
export function steady(pair: Pair, recordMs: number): Experiment {
  const timer = supports(consumerOf(pair), "max.poll.interval.ms") ? "max.poll.interval.ms" : "session.timeout.ms";
  const { "group.max.session.timeout.ms": _, ...broker } = pair.broker;
  const settings = { ...pair.settings, [timer]: 2 * HORIZON_MS };
  const lifted = { ...pair, settings, broker, liveness: undefined, record: constantTime(recordMs) };
  // The window is long enough that one producer batch, or one record, is a small part of the whole.
  const windowMs = Math.min(Math.max(150_000, (400_000 * pair.replicas) / pair.topics[TOPIC].rate), HORIZON_MS);
  const about = "Two of the busiest members, at a record time near the end of their capacity.";
  return experiment(lifted, about, formedByMs(lifted) + windowMs, []);
}

/** The burst comes once the group has formed, so that no rebalance is mixed up with it. */
export function backlog(pair: Pair, recordMs: number, longestMs: number | null = null): Experiment {
  const { sessionMs, pollMs, batch } = timersOf(pair);
  // Not every poll is full, so the longest record comes several times, but never twice in one poll.
  const slowRecords = (longestMs === null ? [] : [1, 2, 3]).map((count) => ({
    topic: TOPIC,
    partition: 0,
    offset: count * batch,
    takes: time(longestMs ?? 0),
  }));
  const app = { ...pair.app, ...(longestMs !== null && { slowRecords }) };
  const idle = { ...withoutTraffic(pair), app, record: constantTime(0) };
  const atMs = formedByMs(idle);
  const burst = Math.min(4 * pair.topics[TOPIC].partitions * Math.max(batch, 10), LIMITS.recordsPerSecond);
  const about = "Two members work through full polls, at a record time near the one at which evictions begin.";
  // The first two polls hold only the start of the burst, and each may take almost the whole poll interval.
  const wholeBurstMs = longestMs === null ? 0 : (burst / pair.replicas) * recordMs + slowRecords.length * longestMs;
  const watchMs = 3 * (pollMs + sessionMs) + wholeBurstMs;
  return experiment(idle, about, atMs + 2_000 + Math.min(watchMs, HORIZON_MS), [
    { at: time(atMs), do: "slow", target: POOL, record: time(recordMs) },
    { at: time(atMs), do: "rate", topic: TOPIC, to: burst },
    { at: time(atMs + 1_000), do: "rate", topic: TOPIC, to: 0 },
  ]);
}

/** Its eviction tells when the member last made contact before `atMs`. */
export function lastContactProbe(pair: Pair, atMs: number): Experiment {
  const durationMs = atMs + timersOf(pair).sessionMs + pair.latencyMs + 1_000;
  return experiment(pair, "", durationMs, [{ at: time(atMs), do: "kill", target: TARGET }]);
}

export function pauseOf(pair: Pair, atMs: number, forMs: number): Experiment {
  const about = "One of two members is paused just before a heartbeat, with no commit to renew its session.";
  // The stall keeps it outside poll(), as in the middle of a batch, where the poll timer runs too.
  return experiment(withoutCommits(pair), about, atMs + forMs + settleMs(pair), [
    { at: time(atMs - 1), do: "stall", target: TARGET, for: time(forMs + 2) },
    { at: time(atMs), do: "pause", target: TARGET, for: time(forMs) },
  ]);
}

export function restartOf(pair: Pair, atMs: number, downMs: number): Experiment {
  const about = "One of two members is stopped just before a heartbeat, and started again.";
  const step = { at: time(atMs), do: "restart", target: TARGET, down: time(downMs) };
  return experiment(pair, about, atMs + downMs + timersOf(pair).sessionMs + settleMs(pair), [step]);
}

export function hangOf(pair: Pair): Experiment {
  const { pollMs, sessionMs } = timersOf(pair);
  const atMs = formedByMs(pair);
  const about = "The application thread of one of two members hangs.";
  const durationMs = atMs + Math.min(pollMs + sessionMs, HORIZON_MS) + settleMs(pair);
  return experiment(withoutTraffic(pair), about, durationMs, [{ at: time(atMs), do: "stall", target: TARGET }]);
}
