import { beforeAll, describe, expect, it } from "vitest";
import { play } from "../runner/testing.ts";
import { type Advice, advise, type Plan } from "./advise.ts";
import { fallsBehind, pauseEvicts } from "./breaking-points.ts";
import { breakingPointsOf, playDrill, shiftsOf } from "./figures.ts";
import { LEVERS } from "./levers.ts";
import { replayFiles } from "./replays.ts";
import { deploysOf, rolloutOf } from "./rollout.ts";
import { type Setup, withChanges } from "./setup.ts";
import { cachedPlayer, evictionsOf, playTrial, resultOf } from "./trial.ts";

const lab = cachedPlayer(async (trial) => resultOf(playTrial(trial)), 1);
const goals = { restartMs: 10_000, pauseMs: 10_000, slowRecordMs: 1_000, maxRecoveryMs: null };
/** Each member is as loaded as one of 24, on 96 partitions at 2,000 records/s. */
const DEFAULTS: Setup = {
  client: "java",
  settings: {},
  commit: "auto",
  names: "stable",
  replicas: 3,
  concurrency: 1,
  partitions: 12,
  rate: 250,
  recordMs: 8,
  goals,
};
/** Clients that take one record at a time are quicker to simulate on little traffic. */
const LIGHT: Setup = { ...DEFAULTS, partitions: 3, rate: 6 };

async function settingsFor(start: Setup): Promise<Setup["settings"]> {
  let setup = start;
  for (const lever of LEVERS) setup = withChanges(setup, (await lever(lab, setup, setup.names))?.changes ?? {});
  return setup.settings;
}

describe("advice on Kafka's defaults", () => {
  const cooperative = { "max.poll.records": 100, "partition.assignment.strategy": ["cooperative-sticky"] };
  let advice: Advice;
  let plan: Plan;
  beforeAll(async () => {
    advice = await advise(lab, DEFAULTS, null);
    [plan] = advice.plans as [Plan];
  }, 60_000);

  const replay = (file: string, variant: string | null, seed: number) =>
    play(replayFiles(advice).get(`${file}.yaml`) ?? "", { variant, seed }).summary.metrics;

  it("finds the breaking points", () => {
    const points = { capacityRecordMs: 12, evictionRecordMs: 604, pauseMs: 41_900, restartMs: 0 };
    expect(breakingPointsOf(advice.limits)).toEqual(points);
  });

  it("proposes static membership only with stable names, and names its price", () => {
    expect(advice.plans.map(({ names, settings, rollout }) => [names, settings, rollout?.safe])).toEqual([
      ["stable", { ...cooperative, "group.instance.id": "$member" }, true],
      ["fresh", cooperative, true],
    ]);
    expect(plan.changes.at(-1)?.price.map(({ figure }) => figure)).toContain("deployOutageMs");
  });

  it("takes less than a heartbeat's pause for no gain", () => {
    const paused = (scaleOutPaused: number) => ({ ...plan.before.figures, scaleOutPaused });
    const gainsFrom = (seconds: number) => shiftsOf(paused(seconds), paused(1), { heartbeatMs: 3_000 }).gains.length;
    expect([gainsFrom(3), gainsFrom(5)]).toEqual([0, 1]);
  });

  it("writes scenarios that replay its figures", () => {
    expect(replay("deploy", null, 1).pausedPartitionSeconds).toBe(plan.before.figures.deployPaused);
    expect(replay("deploy", "proposed-stable", 1).pausedPartitionSeconds).toBe(plan.after.figures.deployPaused);
  });

  it.each([71, 72])("holds on seed %i, which the search did not use", (seed) => {
    expect(evictionsOf(replay("slowdown", null, seed))).toBeGreaterThan(0);
    expect(evictionsOf(replay("slowdown", "proposed-fresh", seed))).toBe(0);
    expect(replay("deploy", "proposed-stable", seed).rebalances).toBe(0);
    const paused = (variant: string | null) => replay("crash", variant, seed).pausedPartitionSeconds;
    expect(paused("proposed-fresh")).toBeLessThan(0.6 * paused(null));
    for (const limit of ["limit-eviction", "limit-pause"]) expect(evictionsOf(replay(limit, null, seed))).toBe(0);
    expect(evictionsOf(replay("limit-eviction", "now-beyond", seed))).toBeGreaterThan(0);
  });

  it("shows the pause that evicts on the seed that the search used, which decides the heartbeat's phase", () => {
    expect(evictionsOf(replay("limit-pause", "now-beyond", 1))).toBeGreaterThan(0);
  });

  it("finds nothing to change in its own proposal", async () => {
    expect((await advise(lab, plan.after.setup, "stable")).verdict).toBe("good");
  });
});

it("says that a group lacks capacity, by its busiest member, and what size keeps up", async () => {
  // The average member would keep up: 13 partitions leave one of the three with five.
  const group = { ...DEFAULTS, partitions: 13, recordMs: 11 };
  const advice = await advise(lab, group, null);
  expect(advice).toMatchObject({ verdict: "lacks-capacity", plans: [], needs: { replicas: 5, partitions: 13 } });
  expect(play(replayFiles(advice).get("needed-size.yaml") ?? "").summary.metrics.lag.max).toBeLessThan(1_000);
  expect(await fallsBehind(lab, { ...group, replicas: 4 }, 11 * 1.2)).toBe(true);
});

it("does not take records that outlast the poll interval for a lack of capacity", async () => {
  const group = { ...LIGHT, rate: 0.05, recordMs: 15_000, settings: { "max.poll.interval.ms": 10_000 } };
  expect(await fallsBehind(lab, group, group.recordMs)).toBe(false);
});

it("finds that a pause runs down a poll timer shorter than the session", async () => {
  const group = { ...LIGHT, settings: { "max.poll.interval.ms": 5_000 } };
  expect([await pauseEvicts(lab, group, 4_900), await pauseEvicts(lab, group, 5_100)]).toEqual([false, true]);
});

it("keeps within a bound on recovery, and drops an instance id that never returns", async () => {
  const bounded = { ...goals, maxRecoveryMs: 15_000 };
  const settings = await settingsFor({
    ...LIGHT,
    names: "fresh",
    settings: { "group.instance.id": "$member" },
    goals: bounded,
  });
  expect(settings).toMatchObject({ "session.timeout.ms": 12_000, "heartbeat.interval.ms": 1_000 });
  expect(settings).not.toHaveProperty(["group.instance.id"]);
});

it("proposes only what the client has", async () => {
  const slow = { ...LIGHT, goals: { ...goals, slowRecordMs: 40_000 } };
  expect(await settingsFor({ ...slow, client: "kafkajs" })).toEqual({
    "session.timeout.ms": 90_000,
    "rebalance.timeout.ms": 90_000,
  });
  const hasty = { "max.poll.interval.ms": 10_000, "session.timeout.ms": 10_000 };
  const settings = await settingsFor({ ...slow, client: "librdkafka", settings: hasty });
  expect(settings).toMatchObject({ "max.poll.interval.ms": 120_000 });
  expect(settings).not.toHaveProperty(["max.poll.records"]);
});

it("changes the assignor in two deploys, since one loses members", async () => {
  const setup: Setup = { ...LIGHT, settings: { "partition.assignment.strategy": ["range"] } };
  const deploys = deploysOf(setup, { "partition.assignment.strategy": ["cooperative-sticky"] });
  expect((await lab(rolloutOf(setup, deploys))).failedMembers).toBe(0);
  expect((await lab(rolloutOf(setup, deploys.slice(1)))).failedMembers).toBeGreaterThan(0);
});

it("finds the worst heartbeat phase of the whole group under KIP-848", async () => {
  const settings = { "group.protocol": "consumer" } as const;
  const setup: Setup = { ...LIGHT, replicas: 8, partitions: 32, settings, goals: { ...goals, pauseMs: 40_100 } };
  expect((await playDrill(lab, setup, "loss")).detectionMs.max).toBeGreaterThan(44_900);
  expect(evictionsOf(await playDrill(lab, setup, "gc-pause"))).toBe(1);
});
