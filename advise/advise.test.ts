// biome-ignore-all lint/suspicious/noTemplateCurlyInString: The configs hold placeholders.
import { beforeAll, describe, expect, it } from "vitest";
import { cooperativeSticky } from "../analysis/remedies/membership.ts";
import { writeConsumerConfig } from "../input/config-file/write.ts";
import { play } from "../runner/testing.ts";
import { type Advice, advise } from "./advise.ts";
import { fallsBehind, pauseEvicts } from "./breaking-points.ts";
import { applyChanges } from "./config.ts";
import { playDeployOrder } from "./deploy-order.ts";
import { breakingPointsOf } from "./figures.ts";
import { GOALS, missedGoals } from "./goals.ts";
import { busiestPair } from "./probes.ts";
import { replayFiles } from "./replays.ts";
import { extend, lowerDelay, search } from "./search.ts";
import { constantTime, consumerOf } from "./setup.ts";
import { configOf, labFrom } from "./testing.ts";
import { compareWeeks } from "./week.ts";

const lab = labFrom(1);
const JAVA = "max.poll.records=500";

async function proposalFor(today) {
  const { steps } = await search(lab, today);
  return steps.at(-1)?.config ?? { ...today, changes: {} };
}

describe("advice on Kafka's defaults, for a StatefulSet that takes 40 s to start", () => {
  const group = { names: "stable", startupMs: 40_000 } as const;
  const today = configOf(JAVA, group);
  let advice: Advice;
  beforeAll(async () => {
    advice = await advise(lab, today, ["stable"]);
  }, 60_000);
  const replay = (file: string, variant: string | null, seed: number) =>
    play(replayFiles(advice).get(`${file}.yaml`) ?? "", { variant, seed }).summary.metrics;

  it("finds the breaking points where arithmetic puts them", () => {
    const { capacityRecordMs, evictionRecordMs, pauseMs, restartMs } = breakingPointsOf(advice.limits);
    expect(capacityRecordMs / 50).toBeCloseTo(1, 1);
    expect(evictionRecordMs / 600).toBeCloseTo(1, 1);
    expect(pauseMs / 42_000).toBeCloseTo(1, 1);
    expect(restartMs).toBe(0);
  });

  it("meets the missed goal, and rejects static membership for what it does to a deploy", () => {
    const [{ missed, unmet, proposal, rejected }] = advice.plans;
    expect([missed, unmet]).toEqual([["slow-record"], []]);
    expect(proposal.config.changes).toMatchObject({ "max.poll.records": 100 });
    expect(proposal.config.changes).not.toHaveProperty(["group.instance.id"]);
    expect(rejected.find(({ remedy }) => remedy.title === "Static membership").reason).toMatch(
      /In a deploy it takes the longest delay from [\d.]+ m?s to 4\d(\.\d)? s/,
    );
  });

  it("gives gains and prices with the figures of today's config and of the proposal", () => {
    const [{ before, proposal }] = advice.plans;
    const shifts = proposal.changes.flatMap(({ gains, price }) => [...gains, ...price]);
    expect(shifts.map((shift) => shift.before.name)).toEqual(expect.arrayContaining(["crash.maxDelayMs", "pauseMs"]));
    for (const shift of shifts) {
      expect(before.figures).toContain(shift.before);
      expect(proposal.after.figures).toContain(shift.after);
    }
  });

  it("writes scenarios that replay its figures", () => {
    const [{ proposal }] = advice.plans;
    const { samples } = proposal.after.figures.find(({ name }) => name === "crash.maxDelayMs");
    expect(replay("crash", "proposed", 2).delayMs.max).toBe(samples[1]);
    expect(replay("limit-eviction", null, 1).evictions.maxPoll).toBe(0);
    expect(replay("limit-eviction", "today-beyond", 1).evictions.maxPoll).toBeGreaterThan(0);
  });

  it("holds on seeds that the search did not use", async () => {
    const { setup } = advice.plans[0].proposal.config;
    const unseen = labFrom(71);
    expect(await missedGoals(unseen, setup)).toEqual([]);
    expect(await missedGoals(unseen, today.setup)).toEqual(["slow-record"]);
    const totalMs = (variant) => replay("crash", variant, 71).delayMs.mean * replay("crash", variant, 71).delayMs.count;
    expect(totalMs("proposed")).toBeLessThan(0.7 * totalMs(null));
  });

  it("finds nothing to change in the config with its block pasted in", async () => {
    const pasted = writeConsumerConfig(advice.plans[0].proposal.config.changes, today.file).appliedText();
    expect((await advise(lab, configOf(pasted, group), ["stable"])).verdict).toBe("good");
  });
});

describe("the week", () => {
  const today = configOf(JAVA, { names: "stable", startupMs: 20_000 });
  const { setup: asStatic } = applyChanges(today, { "group.instance.id": "$member" });
  const outcomeWith = async (perWeek) => (await compareWeeks(lab.play, perWeek, today.setup, asStatic)).outcome;

  // Static membership costs a 20 s outage for each replica in a deploy, and saves the rest of a session in a crash.
  it("follows the frequencies, and takes no gain that rests on a rare event's frequency", async () => {
    expect(await outcomeWith({ deploy: 10, crash: 0.1 })).toBe("worse");
    expect(await outcomeWith({ deploy: 1, crash: 1 })).toBe("fragile");
    expect(await outcomeWith({ deploy: 0.01, crash: 10 })).toBe("better");
  });

  it("takes a change that changes nothing for no gain", async () => {
    const { setup } = applyChanges(today, { "metadata.max.age.ms": 200_000 });
    expect((await compareWeeks(lab.play, lab.perWeek, today.setup, setup)).outcome).toBe("no-clear-gain");
  });
});

it("says that a group lacks capacity, by its busiest member, and what size keeps up", async () => {
  // The average member would keep up: 13 partitions leave one of the three with five.
  const today = configOf(JAVA, { topics: { topic: { partitions: 13, rate: 250 } }, record: constantTime(11) });
  const advice = await advise(lab, today, ["fresh"]);
  expect(advice).toMatchObject({ verdict: "lacks-capacity", plans: [], needs: { replicas: 5, partitions: 13 } });
  expect(await GOALS.capacity.isMet(lab, { ...today.setup, replicas: 4 }, 1.2)).toBe(false);
});

it("sees that range overloads one member of a group with several topics", async () => {
  const topics = Object.fromEntries(["a", "b", "c"].map((name) => [name, { partitions: 1, rate: 50 }]));
  const { setup } = configOf("partition.assignment.strategy=range", { topics, client: "java" });
  expect((await busiestPair(lab.play, setup)).topics.topic).toEqual({ partitions: 6, rate: 300 });
});

it("does not take records that outlast the poll interval for a lack of capacity", async () => {
  const group = { topics: { topic: { partitions: 3, rate: 0.05 } }, record: constantTime(15_000), client: "java" };
  const pair = await busiestPair(lab.play, configOf("max.poll.interval.ms=10000", group).setup);
  expect(await fallsBehind(lab.play, pair, 15_000)).toBe(false);
});

it("finds that a pause runs down a poll timer shorter than the session", async () => {
  const pair = await busiestPair(lab.play, configOf(`${JAVA}\nmax.poll.interval.ms=5000`).setup);
  expect([await pauseEvicts(lab.play, pair, 4_500), await pauseEvicts(lab.play, pair, 5_100)]).toEqual([false, true]);
});

it("breaks no goal that today's config meets, even to meet another", async () => {
  const today = configOf("max.poll.records=50", {}, { pauseMs: 30_000, maxRecoveryMs: 11_000 });
  const { steps, rejections } = await search(lab, today);
  expect(await missedGoals(lab, steps.at(-1)?.config.setup ?? today.setup)).toEqual(["max-recovery"]);
  expect(rejections.map(({ objection }) => objection)).toContainEqual({ kind: "breaks-goal", goal: "pause" });
});

it("meets a bound on delay, and drops an instance id that never returns", async () => {
  const today = configOf("max.poll.records=50\ngroup.instance.id=${HOSTNAME}", {}, { maxDelayMs: 20_000 });
  const { changes, setup } = await proposalFor(today);
  expect(changes["group.instance.id"]).toBeNull();
  expect(changes["session.timeout.ms"]).toBeLessThan(20_000);
  expect(await missedGoals(labFrom(71), setup)).toEqual([]);
});

it("meets a goal with more time between polls where smaller polls would cost throughput", async () => {
  const today = configOf(JAVA, { app: { commit: "sync", idleBetweenPolls: "3s" } });
  const { steps } = await extend(lab, { today, steps: [] }, 1);
  expect(steps).toMatchObject([{ goal: "slow-record", config: { changes: { "max.poll.interval.ms": 1_800_000 } } }]);
});

it("keeps no change that a later one made pointless", async () => {
  // Cooperative rebalancing first helps in a crash. With static membership a crash causes no rebalance at all.
  const group = { client: "librdkafka", names: "stable", startupMs: 3_000, replicas: 2 };
  const today = configOf("group.id=orders", { ...group, topics: { topic: { partitions: 2, rate: 4 } } });
  const { steps } = await search({ ...lab, perWeek: { crash: 1 } }, today);
  expect(steps.at(-1).config.changes).toEqual({ "group.instance.id": "$member" });
});

it("stops no whole group for a gain that would take years to make up for it", async () => {
  const today = configOf("group.id=orders", { client: "librdkafka" });
  const cooperative = cooperativeSticky(consumerOf(today.setup));
  const rarely = await lowerDelay({ ...lab, perWeek: { crash: 0.001 } }, { today, steps: [] }, cooperative);
  const often = await lowerDelay({ ...lab, perWeek: { crash: 1 } }, { today, steps: [] }, cooperative);
  expect([rarely.objection?.kind, often.objection]).toEqual(["needs-outage", undefined]);
});

it("gives KafkaJS a session that outlasts the longest record", async () => {
  const record = { p50Ms: 20, p99Ms: 200, maxMs: 40_000 };
  const today = configOf('{ "sessionTimeout": 30000 }', { record, topics: { topic: { partitions: 3, rate: 6 } } });
  expect((await proposalFor(today)).changes).toMatchObject({ "session.timeout.ms": 90_000 });
});

describe("the order of deploys", () => {
  const cooperative = { "partition.assignment.strategy": ["cooperative-sticky"] };

  it("lists both assignors first, and each block builds on the one before", async () => {
    const today = configOf("partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor");
    const { deploys } = await playDeployOrder(lab.play, today, cooperative);
    expect(deploys.map(({ block }) => block.match(/\w+Assignor/g))).toEqual([
      ["CooperativeStickyAssignor", "RangeAssignor"],
      ["CooperativeStickyAssignor"],
    ]);
  });

  it("stops all static librdkafka members and waits out their sessions", async () => {
    const group = { client: "librdkafka", names: "stable", startupMs: 5_000 };
    const today = configOf('{ "group.instance.id": "${HOSTNAME}" }', group);
    const { deploys } = await playDeployOrder(lab.play, today, cooperative);
    expect(deploys).toMatchObject([{ rolling: false, waitMs: 48_000 }]);
  });

  it("is not offered if members fail in it", async () => {
    const today = configOf(JAVA, { broker: { "group.min.session.timeout.ms": 30_000 } });
    expect(await playDeployOrder(lab.play, today, { "session.timeout.ms": 10_000 })).toBeNull();
  });
});
