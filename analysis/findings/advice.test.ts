import { describe, expect, test } from "vitest";
import { play } from "../../runner/testing.ts";
import { flagsOf } from "../testing.ts";

const STRATEGY = "partition.assignment.strategy";

function scenario(
  pool: string,
  steps: string[],
  { topic = "partitions: 6, rate: 12", duration = "2m", warmup = "" } = {},
) {
  return `
duration: ${duration}
${warmup}
topics: { t: { ${topic} } }
members: { w: { ${pool} } }
timeline: [${steps.map((step) => `{ ${step} }`).join(", ")}]`;
}

function findingsOf(yaml, options = {}) {
  return play(yaml, options).summary.findings;
}

/** The run with all the settings that its findings advise. */
function followed(yaml, findings = findingsOf(yaml)) {
  return play(yaml, { set: findings.flatMap(flagsOf) }).summary;
}

function changesOf(findings) {
  return Object.assign({}, ...findings.map(({ changes }) => changes));
}

describe("a cause that no step injected comes first, and its advice ends the eviction", () => {
  const poll = "config: { max.poll.interval.ms: 20000, session.timeout.ms: 10000 }";
  test.each([
    [
      "a long revoke callback",
      scenario(`count: 2, ${poll}, app: { onRevoke: 31s }`, ["at: 15s, do: scale, target: w, to: 3"]),
      "slow-callback",
      "in onPartitionsRevoked for 31 s",
    ],
    [
      "a long assign callback",
      scenario(
        `count: 1, client: librdkafka, ${poll}, app: { onAssign: 26s }`,
        ["at: 40s, do: scale, target: w, to: 2"],
        { warmup: "warmup: 0" },
      ),
      "slow-callback",
      "in onPartitionsAssigned for 26 s",
    ],
    [
      "a revoke callback of a member that is closing",
      scenario(`count: 2, ${poll}, app: { onRevoke: 14s }`, ["at: 15s, do: stop, target: w-1, grace: 60s"]),
      "slow-callback",
      "in onPartitionsRevoked for 14 s, so session.timeout.ms",
    ],
    [
      "a coordinator restart that outlasts librdkafka's own session timer",
      scenario(`count: 2, client: librdkafka, ${poll}`, ["at: 15s, do: restart, target: coordinator, down: 17s"]),
      "coordinator-outage",
      "2 members were evicted as a result",
    ],
    [
      "a coordinator restart that a synchronous commit waits for",
      scenario(
        "count: 2, config: { max.poll.interval.ms: 20000, max.poll.records: 10 }, app: { record: 140ms, commit: sync }",
        ["at: 15s, do: restart, target: coordinator, down: 33s"],
      ),
      "coordinator-outage",
      "2 members were evicted as a result",
    ],
  ])("%s", (_, yaml, kind, words) => {
    const findings = findingsOf(yaml);
    expect(findings[0]).toMatchObject({ kind, message: expect.stringContaining(words) });
    expect(findings.map((each) => each.kind)).not.toContain("unexplained-eviction");
    expect(followed(yaml, findings).evictions).toEqual([]);
  });

  test("the KIP-848 deadline to revoke", () => {
    const pool = "count: 1, config: { group.protocol: consumer, max.poll.interval.ms: 20000 }, app: { record: 19ms }";
    const yaml = scenario(pool, ["at: 12s, do: scale, target: w, to: 2"], { topic: "partitions: 6, backlog: 20000" });
    const findings = findingsOf(yaml);
    expect(findings[0].message).toMatch(/deadline to revoke partitions.*four polls/);
    expect(findings[0].changes).toEqual({ "max.poll.records": 100 });
    expect(followed(yaml, findings).evictions).toEqual([]);
  });

  test("a callback that the run's end cuts short", () => {
    const yaml = scenario(`count: 2, ${poll}, app: { onRevoke: 1h }`, ["at: 15s, do: scale, target: w, to: 3"]);
    expect(findingsOf(yaml).find(({ kind }) => kind === "slow-callback").message).toMatch(/onPartitionsRevoked from/);
  });
});

describe("a value covers all that would evict the member", () => {
  test("a stall and the batch that it fell into", () => {
    const pool = "count: 2, config: { max.poll.interval.ms: 10000 }, app: { record: 9ms }";
    const yaml = scenario(pool, ["at: 20s, do: stall, target: w-0, for: 7s"], {
      topic: "partitions: 2, backlog: 30000",
    });
    const [finding] = findingsOf(yaml);
    expect(finding).toMatchObject({ kind: "blocked-application", changes: { "max.poll.interval.ms": 30_000 } });
    expect(followed(yaml, [finding]).evictions).toEqual([]);
  });

  test("a fault that hit a member which was already out of the group", () => {
    const pool = "count: 2, config: { max.poll.interval.ms: 8000 }, app: { record: 60ms }";
    const steps = ["at: 20s, do: stall, target: w-0, for: 24s"];
    const yaml = scenario(pool, steps, { topic: "partitions: 2, backlog: 1000", warmup: "warmup: 0" });
    const findings = findingsOf(yaml);
    expect(findings.find(({ kind }) => kind === "ridden-out").message).toContain("had already been evicted");
    expect(followed(yaml, findings).evictions).toEqual([]);
  });

  test("librdkafka's session and its poll interval", () => {
    const pool = "count: 3, client: librdkafka, config: { max.poll.interval.ms: 60000 }";
    const yaml = scenario(pool, ["at: 20s, do: pause, target: w-1, for: 57s"]);
    const [finding] = findingsOf(yaml);
    expect(finding.changes).toEqual({ "session.timeout.ms": 90_000, "max.poll.interval.ms": 90_000 });
    expect(followed(yaml, [finding]).evictions).toEqual([]);
  });

  test("a stall among slow records gets smaller polls, not a poll interval of hours, and no stray near miss", () => {
    const pool = "count: 2, config: { group.protocol: consumer, max.poll.interval.ms: 10000 }, app: { commit: sync }";
    const steps = ["at: 10s, do: slow, target: w-1, record: 2s, for: 13s", "at: 13s, do: stall, target: w-1, for: 17s"];
    const findings = findingsOf(scenario(pool, steps, { topic: "partitions: 2, rate: 3" }));
    expect(changesOf(findings)).toEqual({ "max.poll.records": 1, "max.poll.interval.ms": 60_000 });
    expect(findings.map(({ message }) => message).join()).not.toContain("undefined");
  });
});

describe("advice is spelled as the client takes it", () => {
  const growth = ["at: 20s, do: partitions, topic: t, to: 8"];
  test.each([
    ["java", "metadata.max.age.ms=30000"],
    ["librdkafka", "topic.metadata.refresh.interval.ms=30000"],
  ])("the metadata refresh of %s", (client, words) => {
    const yaml = scenario(`count: 2, client: ${client}, config: { auto.offset.reset: earliest }`, growth);
    expect(findingsOf(yaml)[0].advice).toContain(`set ${words}.`);
  });

  test.each([
    ["java", "set auto.offset.reset=earliest."],
    ["kafkajs", "set fromBeginning=true."],
  ])("where %s starts on a new partition", (client, words) => {
    const yaml = scenario(`count: 2, client: ${client}, config: { metadata.max.age.ms: 30000 }`, growth);
    const findings = findingsOf(yaml);
    expect(findings[0]).toMatchObject({ kind: "skipped-records", advice: expect.stringContaining(words) });
    expect(followed(yaml, findings).metrics.records.skipped).toBe(0);
  });

  test("KafkaJS's session", () => {
    const [finding] = findingsOf(scenario("count: 2, client: kafkajs", ["at: 20s, do: pause, target: w-1, for: 61s"]));
    expect(finding.advice).toContain("set sessionTimeout=90000, rebalanceTimeout=90000.");
    expect(finding.kafkaLog.client).toEqual(["The coordinator is not aware of this member"]);
  });

  test.each([
    [
      "java",
      "=org.apache.kafka.clients.consumer.CooperativeStickyAssignor.",
      "called only with the partitions that move",
    ],
    ["librdkafka", "=cooperative-sticky.", "incremental_assign"],
  ])("the cooperative assignor of %s, which lowers the delay", (client, value, condition) => {
    const pool = `count: 6, client: ${client}, app: { onAssign: 2s }`;
    const yaml = scenario(pool, ["at: 20s, do: scale, target: w, to: 7"], {
      topic: "partitions: 48, rate: 48",
      duration: "50s",
    });
    const { findings, metrics } = play(yaml).summary;
    expect(findings[0].advice).toContain(STRATEGY + value);
    expect(findings[0].advice).toContain(condition);
    expect(followed(yaml, findings.slice(0, 1)).metrics.delayMs.mean).toBeLessThan(metrics.delayMs.mean);
  });

  test.each([
    [
      "java",
      "2 deploys: partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor,org",
    ],
    ["librdkafka", "Stop the whole group"],
  ])("the way to an assignor that %s members were refused for", (client, words) => {
    const pool = `count: 3, client: ${client}, config: { ${STRATEGY}: range }`;
    const yaml = scenario(pool, [
      `at: 20s, do: rollout, target: w, every: 20s, config: { ${STRATEGY}: cooperative-sticky }`,
    ]);
    expect(findingsOf(yaml).find(({ kind }) => kind === "refused-member").advice).toContain(words);
  });

  test.each([
    ["java", "client reason: the consumer is being closed"],
    ["librdkafka", "has left group through explicit `LeaveGroup` request"],
    ["kafkajs", "has left group through explicit `LeaveGroup` request"],
  ])("the broker's line when %s leaves", (client, line) => {
    const findings = findingsOf(
      scenario(`count: 2, client: ${client}`, ["at: 20s, do: restart, target: w-1, down: 9s"]),
    );
    expect(findings.find(({ kind }) => kind === "deploy-tax").kafkaLog.broker[0]).toBe(line);
  });
});

describe("one run gives one piece of advice", () => {
  test("a deploy with long-tailed records gets the same on every seed", () => {
    const yaml = `
duration: 130s
topics: { a: { partitions: 12, rate: 50 }, b: { partitions: 4, rate: 6 }, c: { partitions: 2, rate: 1 }, d: { partitions: 1 } }
members:
  w: { count: 6, concurrency: 2, names: fresh, startup: 10s, app: { record: { p50: 15ms, p99: 900ms }, commit: sync } }
timeline: [{ at: 20s, do: rollout, target: w, every: 15s, surge: true }]`;
    for (const seed of [1, 2, 3]) {
      const findings = findingsOf(yaml, { seed });
      expect(changesOf(findings)).toEqual({
        [STRATEGY]: ["cooperative-sticky"],
        "heartbeat.interval.ms": 1_000,
        "max.poll.records": 50,
      });
      expect(findings.map(({ advice }) => advice).join()).not.toContain("RoundRobin");
      expect(findings.find(({ kind }) => kind === "skew").changes).toEqual({ [STRATEGY]: ["cooperative-sticky"] });
    }
  });

  test("the size of a poll that ends a storm is not lowered again for the rebalances", () => {
    const steps = ["at: 20s, do: slow, target: w, record: 700ms", "at: 5m, do: scale, target: w, to: 4"];
    const yaml = scenario("count: 3, app: { record: 20ms, commit: sync }", steps, {
      topic: "partitions: 6, rate: 60",
      duration: "15m",
    });
    const findings = findingsOf(yaml);
    expect(changesOf(findings)["max.poll.records"]).toBe(50);
    const after = play(yaml, { set: ["max.poll.records=50"] }).summary;
    expect(after.evictions).toEqual([]);
    expect(after.findings.map(({ kind }) => kind)).toContain("slow-joiner");
    expect(changesOf(after.findings)).not.toHaveProperty("max.poll.records");
  });

  test("a crash does not shorten the session that a pause needs longer", () => {
    const crash = "at: 10s, do: kill, target: w-0";
    expect(changesOf(findingsOf(scenario("count: 3", [crash])))).toEqual({ "session.timeout.ms": 10_000 });
    const both = findingsOf(scenario("count: 3", [crash, "at: 60s, do: pause, target: w-1, for: 50s"]));
    expect(both.flatMap(({ changes }) => changes["session.timeout.ms"] ?? [])).toEqual([60_000]);
  });

  test("two faults that need longer poll intervals both get the longer one", () => {
    const steps = ["at: 10s, do: stall, target: w-0, for: 15s", "at: 40s, do: pause, target: w-1, for: 50s"];
    const findings = findingsOf(scenario("count: 3, config: { max.poll.interval.ms: 10000 }", steps));
    expect(findings.flatMap(({ changes }) => changes["max.poll.interval.ms"] ?? [])).toEqual([120_000, 120_000]);
  });
});

describe("advice aims at how long messages wait", () => {
  const deploy = (down) =>
    scenario("count: 4, app: { onAssign: 1s }", [`at: 20s, do: rollout, target: w, every: 50s, down: ${down}`], {
      topic: "partitions: 12, rate: 12",
      duration: "4m",
    });

  test("static membership is advised for a quick restart, and lowers the delay", () => {
    const { findings, metrics } = play(deploy("1s")).summary;
    expect(changesOf(findings)).toHaveProperty(["group.instance.id"], "$member");
    expect(followed(deploy("1s"), findings).metrics.delayMs.mean).toBeLessThan(metrics.delayMs.mean);
  });

  test("it is not advised for a slow restart", () => {
    const findings = findingsOf(deploy("40s"));
    expect(changesOf(findings)).not.toHaveProperty(["group.instance.id"]);
    expect(findings.find(({ kind }) => kind === "deploy-tax").advice).toContain("Static membership would not help");
  });

  test("a static member that is down for long is told to leave, not to keep its partitions for longer", () => {
    const yaml = scenario("count: 3, config: { group.instance.id: $member }", [
      "at: 10s, do: restart, target: w-1, down: 80s",
    ]);
    const { findings, metrics } = play(yaml).summary;
    expect(changesOf(findings)).toEqual({ "group.instance.id": null });
    expect(followed(yaml, findings).metrics.delayMs.max).toBeLessThan(metrics.delayMs.max / 5);
  });

  test("cooperative rebalancing is not advised where half of the partitions move", () => {
    const findings = findingsOf(scenario("count: 1, app: { onAssign: 1s }", ["at: 20s, do: scale, target: w, to: 2"]));
    expect(findings).not.toEqual([]);
    expect(changesOf(findings)).not.toHaveProperty([STRATEGY]);
  });

  test("nor for a group of one member", () => {
    const findings = findingsOf(scenario("count: 1", ["at: 20s, do: restart, target: w-0, down: 10s"]));
    expect(findings.map(({ kind }) => kind)).toEqual(["deploy-tax"]);
    expect(changesOf(findings)).not.toHaveProperty([STRATEGY]);
  });

  test("a group that is short of capacity is told what its worst period needs, in replicas too", () => {
    const steps = ["at: 100s, do: rate, topic: t, to: 390", "at: 105s, do: rate, topic: t, to: 0"];
    const pool = "count: 1, concurrency: 2, config: { max.poll.records: 10 }, app: { record: 100ms }";
    const [finding] = findingsOf(scenario(pool, steps, { topic: "partitions: 40, rate: 45" }));
    expect(finding.advice).toContain("Run at least 40 members (20 replicas)");
  });
});

test("new partitions that a static restart hid need a rebalance, not a quicker refresh", () => {
  const steps = ["at: 10s, do: partitions, topic: t, to: 8", "at: 20s, do: rollout, target: w, every: 10s"];
  const pool = "count: 2, config: { group.instance.id: $member, auto.offset.reset: earliest }";
  const [finding] = findingsOf(scenario(pool, steps));
  expect(finding).toMatchObject({ kind: "unowned-partitions", advice: expect.stringContaining("force one rebalance") });
  expect(finding.changes).toEqual({});
  const forced = play(scenario(pool, [...steps, "at: 60s, do: scale, target: w, to: 3"]));
  expect(forced.summary.metrics.unownedPartitions).toBe(0);
});

test("KafkaJS members with different topics are told that no rebalance helps", () => {
  const [finding] = findingsOf(`
duration: 1m
topics: { a: { partitions: 4 }, b: { partitions: 4 } }
members:
  old: { count: 1, client: kafkajs, subscribe: [a] }
  new: { count: 0, client: kafkajs, subscribe: [a, b] }
timeline: [{ at: 20s, do: scale, target: new, to: 1 }]`);
  expect(finding.advice).toContain("the same topics");
});

test("an idle KafkaJS member that holds up a rebalance is told of its fetch wait, not of its work", () => {
  const pool = "count: 3, client: kafkajs, config: { heartbeat.interval.ms: 1000 }";
  const yaml = scenario(pool, ["at: 21100ms, do: scale, target: w, to: 4"], {
    topic: "partitions: 6",
    duration: "40s",
  });
  const findings = findingsOf(yaml);
  expect(findings).toMatchObject([{ kind: "slow-joiner", changes: { "fetch.max.wait.ms": 500 } }]);
  expect(findings[0].advice).not.toContain("work");
  expect(followed(yaml, findings).findings).toEqual([]);
});
