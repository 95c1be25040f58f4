import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { bundledScenarios } from "./bundled.ts";
import { scenarioJsonSchema } from "./json-schema.ts";
import { openScenario, parseScenario, type ResolveOptions } from "./load.ts";

const BASE = `duration: 1m30s
topics:
  orders: { partitions: 12, rate: 600 }
members:
  worker:
    count: 3
    config:
      session.timeout.ms: 6000
      heartbeat.interval.ms: 1000
`;

/** Beside the config samples, so that `configFile` finds them. */
const PATH = fileURLToPath(new URL("../config-file/samples/s.yaml", import.meta.url));

/** Also holds every scenario here to the promise that its resolved text plays the same. */
function load(text: string, options: ResolveOptions = {}) {
  const resolved = parseScenario(text, PATH).resolve(options);
  const again = parseScenario(resolved.yaml, "s.yaml").resolve();
  expect(again.scenario).toEqual({ ...resolved.scenario, variant: null });
  return { ...resolved, ...resolved.scenario, pool: resolved.scenario.pools[0] };
}

function withSteps(...steps: string[]): string {
  return `${BASE}timeline:\n${steps.map((step) => `  - { ${step} }\n`).join("")}`;
}

test("fills in the defaults", () => {
  const { durationMs, topics, pool } = load(BASE);
  expect(durationMs).toBe(90_000);
  expect(topics).toEqual([
    { name: "orders", partitions: 12, rate: 600, backlog: 0, batchEveryMs: 500, recordBytes: 1000 },
  ]);
  expect(pool).toMatchObject({
    client: "java",
    given: ["session.timeout.ms", "heartbeat.interval.ms"],
    subscribe: { topics: ["orders"], regex: null },
    config: { "group.id": "lab", "session.timeout.ms": 6000, "max.poll.records": 500 },
    app: { commit: "auto", record: { p50Ms: 0, p99Ms: 0 } },
  });
});

test("quotes, CRLF and a BOM change nothing", () => {
  const clean = `${BASE}freshGroup: true\n`;
  const saved = `\uFEFF${clean.replace(/: (\d+|true)\b(?!m)/g, ': "$1"').replaceAll("\n", "\r\n")}`;
  expect(load(saved).scenario).toEqual(load(clean).scenario);
});

test.each([
  [
    "kill, target: [worker-1, leader]",
    { targets: [{ kind: "replica", pool: "worker", index: 1 }, { kind: "leader" }] },
  ],
  ["stop, target: coordinator", { graceMs: 30_000, targets: [{ kind: "coordinator" }] }],
  ["restart, target: worker", { downMs: 0, signal: "stop", targets: [{ kind: "pool", pool: "worker" }] }],
  ["scale, target: worker, to: 5", { pool: "worker", to: 5 }],
  ["rollout, target: worker, every: 10s", { everyMs: 10_000, batch: 1, surge: false }],
  ["pause, target: worker-0, within: 1.1s, when: stable", { forMs: null, withinMs: 1100, when: "stable" }],
  ["slow, target: worker, record: { p50: 1ms, p99: 2s }, for: 5s", { record: { p50Ms: 1, p99Ms: 2000 }, forMs: 5000 }],
  ["isolate, target: worker", { link: "all", direction: "both" }],
  ["latency, target: worker, delay: 250ms, link: data", { delayMs: 250, jitterMs: 0, link: "data" }],
  ["bandwidth, target: worker, rate: 10KB/s", { bytesPerSecond: 10_000 }],
  ["bandwidth, target: worker, rate: 1 MiB/s", { bytesPerSecond: 1_048_576 }],
  ["drop, target: worker-0, reply: SyncGroup", { lose: "reply", api: "SyncGroup", count: 1 }],
  ["partitions, topic: orders, to: 24", { topic: "orders", to: 24 }],
  ["rate, topic: orders, to: 0.5", { to: 0.5 }],
])("do: %s", (step, expected) => {
  expect(load(withSteps(`at: 1s, do: ${step}`)).timeline).toMatchObject([{ atMs: 1000, ...expected }]);
});

test("a manual commit turns auto-commit off, and the reverse", () => {
  expect(load(`${BASE}    app: { commit: async }`).pool?.config["enable.auto.commit"]).toBe(false);
  expect(load(`${BASE}      enable.auto.commit: false`).pool?.app.commit).toBe("sync");
});

test("assignors go by short or class name", () => {
  const text = `${BASE}      partition.assignment.strategy: org.apache.kafka.clients.consumer.CooperativeStickyAssignor, range`;
  expect(load(text).pool?.config["partition.assignment.strategy"]).toEqual(["cooperative-sticky", "range"]);
});

test("scaling and fresh names bring more targets into reach", () => {
  const kill = "at: 80s, do: kill, target: worker-5";
  expect(load(withSteps(kill, "at: 1s, do: scale, target: worker, to: 6")).timeline).toHaveLength(2);
  const rollout = withSteps(kill, "at: 1s, do: rollout, target: worker, every: 1s");
  expect(load(rollout.replace("count: 3", "count: 3\n    names: fresh")).timeline).toHaveLength(2);
  expect(() => load(rollout)).toThrow("unknown target");
});

test("rollouts build on each other in the order of time", () => {
  const { timeline, notices } = load(
    withSteps(
      "at: 50s, do: rollout, target: worker, every: 1s, config: { group.protocol: consumer, client.id: null }",
      "at: 10s, do: rollout, target: worker, every: 1s, config: { max.poll.records: 7, client.id: x }",
    ),
  );
  expect(timeline[0]).toMatchObject({
    given: ["group.protocol", "max.poll.records"],
    config: { "max.poll.records": 7, "client.id": null },
  });
  expect(notices.join()).toContain("dropped session.timeout.ms");
});

describe("variants and --set", () => {
  const text = `${withSteps("at: 1s, do: latency, target: worker, delay: 1s")}expect:
  rebalances: { atLeast: 1 }
  lag.max: 5
variants:
  as it is:
  other:
    members: { worker: { config: { session.timeout.ms: null } } }
    timeline: []
    expect: { rebalances: { atMost: 2 }, lag.max: null }
  kip848: { members: { worker: { config: { group.protocol: consumer }, subscribe: { regex: "ord.*" } } } }
`;

  test("maps merge, lists and bounds replace, and null removes", () => {
    const other = load(text, { variant: "other" });
    expect(other.pool).toMatchObject({ count: 3, given: ["heartbeat.interval.ms"] });
    expect(other.timeline).toEqual([]);
    expect(other.expect).toEqual([{ path: "rebalances", atMost: 2 }]);
    expect(load(text, { variant: "as it is" }).expect).toHaveLength(2);
  });

  test("a switch of protocol drops the other protocol's settings", () => {
    const { pool, notices } = load(text, { variant: "kip848" });
    expect(pool).toMatchObject({ given: ["group.protocol"], subscribe: { topics: ["orders"], regex: "ord.*" } });
    expect(notices).toHaveLength(2);
    const remote = BASE.replace(/session.*\n.*/, "group.protocol: consumer\n      group.remote.assignor: range");
    expect(load(remote, { set: ["group.protocol=classic"] }).notices.join()).toContain("dropped group.remote.assignor");
  });

  test("--set takes settings and paths", () => {
    const set = [
      "max.poll.records=5",
      "group.max.size=9",
      "timeline.0.delay=2s",
      "members.worker.count=4",
      "members.worker.config.group.id=1.10",
      "members.worker.app.record={ p50: 1ms, p99: 3ms }",
      "expect.rebalances.atMost=3",
      "expect.lag.max=null",
    ];
    expect(load(text, { set })).toMatchObject({
      coordinator: { "group.max.size": 9 },
      pool: { count: 4, config: { "max.poll.records": 5, "group.id": "1.10" }, app: { record: { p99Ms: 3 } } },
      timeline: [{ delayMs: 2000 }],
      expect: [{ path: "rebalances", atLeast: 1, atMost: 3 }],
    });
  });
});

test("settings that the lab does not model leave only their names", () => {
  const resolved = load(`${BASE}      sasl.jaas.config: hunter2`, { set: ["ssl.key.password=hunter2"] });
  expect(resolved.notices).toEqual([
    expect.stringContaining("sasl.jaas.config"),
    expect.stringContaining("ssl.key.password"),
  ]);
  expect(JSON.stringify(resolved)).not.toContain("hunter2");
});

test("a config file lies under the pool's own keys", () => {
  const resolved = load(`${BASE}      max.poll.records: null\n    configFile: application.yml`);
  expect(resolved.pool).toMatchObject({
    concurrency: 3,
    config: { "group.id": "orders", "session.timeout.ms": 6000, "max.poll.records": 500 },
    app: { commit: "per-record" },
  });
  expect(JSON.stringify(resolved)).not.toContain("hunter2");
  expect(load(`${BASE}    configFile: profiles.yml`).pool.app).toMatchObject({
    commit: "sync",
    commitOnRevoke: true,
    idleBetweenPollsMs: 250,
  });
  expect(load(`${BASE}    configFile: kafkajs.json`).pool).toMatchObject({
    client: "kafkajs",
    config: { "rebalance.timeout.ms": 90_000, "partition.assignment.strategy": ["roundrobin"] },
  });
});

test.each(["__proto__", "constructor", "10"])("%s is a name like any other", (name) => {
  const text = `duration: 9s
topics: { a: { partitions: 1 }, ${name}: { partitions: 2 } }
members: { ${name}: { config: { group.id: ${name} } } }
timeline: [{ at: 1s, do: kill, target: ${name}-0 }]
expect: { groups.${name}.rebalances: 1 }
variants: { ${name}: { members: { ${name}: { count: 2 } } } }`;
  const { topics, pool } = load(text, { variant: name, set: [`topics.${name}.rate=5`] });
  expect(topics).toMatchObject([{ name: "a" }, { name, rate: 5 }]);
  expect(pool).toMatchObject({ name, count: 2 });
  expect(Object.keys(Object.prototype)).toEqual([]);
});

test("anchors and merge keys work", () => {
  const text = `${BASE.replace("worker:", "worker: &pool")}  spare: { <<: *pool, count: 1 }`;
  expect(load(text).pools[1]).toMatchObject({ count: 1, config: { "session.timeout.ms": 6000 } });
});

test("the list of bundled scenarios agrees with their files", () => {
  const listed = bundledScenarios();
  expect(listed.map(({ name }) => openScenario(name))).toMatchObject(listed);
});

test("the JSON Schema is current (npm run schema)", () => {
  expect(JSON.parse(readFileSync("scenarios/scenario.schema.json", "utf8"))).toEqual(scenarioJsonSchema());
});
