// The findings about load name the right limit, and their advice is played and must end the problem.
import { expect, test } from "vitest";
import { play } from "../../runner/testing.ts";

function scenario({ topic = "partitions: 4, rate: 8", pool = "count: 2", app, steps = "", top = "duration: 60s" }) {
  return `${top}
dependencies: { db: { concurrency: 2 } }
topics: { t: { ${topic}, batchEvery: 2s } }
members: { w: { ${pool}, app: { ${app} } } }
timeline: [${steps}]`;
}

const kindsOf = ({ findings }) => findings.map(({ kind }) => kind);

/** Plays the scenario, and again with the advice of its finding of this kind. */
function follow(parts, kind) {
  const before = play(scenario(parts)).summary;
  expect(kindsOf(before)).toContain(kind);
  const finding = before.findings.find((each) => each.kind === kind);
  const set = Object.entries({ ...finding.changes, ...finding.scenarioChanges }).map((entry) => entry.join("="));
  const after = play(scenario(parts), { set }).summary;
  expect([...before.violations, ...after.violations]).toEqual([]);
  return { before, finding, after };
}

const ADVISES_MEMBERS = /Run at least|(?<!not) add (partitions and )?members|only if you add partitions/;

test.each([
  ["a dependency that is full", { pool: "count: 6", app: "record: 400ms, uses: db" }, "saturated-dependency"],
  [
    "a dependency that one member cannot fill",
    { pool: "count: 1", app: "record: 400ms, uses: db" },
    "too-little-capacity",
  ],
  ["a dependency behind workers", { app: "record: 400ms, uses: db, workers: { count: 8 }" }, "saturated-dependency"],
  [
    "a hot partition",
    { topic: "partitions: 4, rate: 8, weights: { 2: 9 }", pool: "count: 5", app: "record: 250ms" },
    "hot-partition",
  ],
])("no finding advises more members for %s", (_, parts, kind) => {
  const { findings } = play(scenario(parts)).summary;
  expect(findings[0].kind).toBe(kind);
  expect(findings.map(({ advice }) => advice).join(" ")).not.toMatch(ADVISES_MEMBERS);
});

test("the slots that a saturated dependency is said to need are enough", () => {
  const yaml = scenario({ pool: "count: 4", app: "record: 400ms, uses: db, commit: sync" });
  expect(play(yaml).summary.findings[0].advice).toMatch(/below 250 ms.* more than 3 slots/);
  for (const change of ["dependencies.db.concurrency=4", "members.w.app.record=240ms"])
    expect(kindsOf(play(yaml, { set: [change] }).summary)).toEqual([]);
});

test("a dependency that another group fills is named as the limit of both", () => {
  const { findings } = play(`
duration: 60s
dependencies: { db: { concurrency: 2 } }
topics: { a: { partitions: 6, rate: 20 }, b: { partitions: 1, rate: 4 } }
members:
  busy: { count: 6, subscribe: a, config: { group.id: busy }, app: { record: 200ms, uses: db } }
  light: { subscribe: b, config: { group.id: light }, app: { record: 200ms, uses: db } }`).summary;
  expect(findings.map(({ kind }) => kind)).toEqual(["saturated-dependency", "saturated-dependency"]);
  expect(findings.find(({ group }) => group === "light").advice).toContain("other groups held 1.7");
});

test("the members that are advised allow for weights and workers", () => {
  const yaml = scenario({
    topic: "partitions: 8, rate: 20, weights: { 0: 3 }",
    app: "record: 300ms, workers: { count: 2 }",
  });
  expect(play(yaml).summary.findings[0].advice).toContain("Run at least 8 members");
  expect(kindsOf(play(yaml, { set: ["members.w.count=8"] }).summary)).toEqual([]);
});

test.each(["java", "librdkafka"])("the workers that are advised for a hot partition keep up, with %s", (client) => {
  const parts = {
    topic: "partitions: 4, rate: 12, weights: { 0: 9 }",
    pool: `count: 2, client: ${client}`,
    app: "record: 300ms",
  };
  const { before, after } = follow(parts, "hot-partition");
  expect(kindsOf(after)).toEqual([]);
  expect(after.metrics.delayMs.max).toBeLessThan(before.metrics.delayMs.max / 5);
});

test.each([
  ["java", "max.poll.interval.ms: 45000"],
  ["java", "group.protocol: consumer, max.poll.interval.ms: 45000"],
  ["librdkafka", "session.timeout.ms: 10000, max.poll.interval.ms: 15000"],
  ["kafkajs", "session.timeout.ms: 10000"],
])("the advice on retries ends the evictions of %s with %s", (client, config) => {
  const { before, after } = follow(
    {
      top: "duration: 5m",
      topic: "partitions: 2, rate: 1, backlog: 900",
      pool: `count: 2, client: ${client}, config: { ${config}, fetch.max.wait.ms: 2000 }`,
      app: "record: 2ms, failures: { share: 1%, retries: 2, backoff: 10s }",
    },
    "slow-retries",
  );
  expect(kindsOf(before)).not.toContain("poison-record");
  expect(after.evictions).toEqual([]);
});

test("the advice on a storm allows for the queue at a dependency", () => {
  const parts = {
    top: "duration: 4m",
    topic: "partitions: 8, backlog: 4000",
    pool: "count: 8, config: { max.poll.interval.ms: 15000 }",
    app: "record: 100ms, uses: db",
  };
  const { finding, after } = follow(parts, "storm");
  expect(finding.message).toContain("waiting for a slot");
  expect(after.evictions).toEqual([]);
});

const BUSY = { topic: "partitions: 4, rate: 4, backlog: 900", top: "duration: 100s" };

test.each([
  ["a kill", "java", "do: kill"],
  ["a stop", "librdkafka", "do: stop"],
])("records that %s leaves in the queue are the application's loss, with %s", (_, client, step) => {
  const pool = `count: 2, client: ${client}, config: { enable.auto.commit: true }`;
  const parts = { ...BUSY, pool, app: "record: 1s, workers: { count: 4 }", steps: `{ at: 20s, ${step}, target: w-0 }` };
  const { before, after } = follow(parts, "commit-ahead-of-work");
  expect(before.metrics.records.skipped).toBeGreaterThan(300);
  expect(kindsOf(before)).not.toContain("skipped-records");
  expect(after.metrics.records.skipped).toBe(0);
});

test.each([
  ["runs out", "drain: 2s", "count: 2", "do: scale, target: w, to: 3"],
  ["outlasts the grace period", "drain: 5m", "count: 2", "do: stop, target: w-0, grace: 20s"],
  [
    "outlasts the poll interval",
    "drain: 5m",
    "count: 2, config: { max.poll.interval.ms: 20000 }",
    "do: scale, target: w, to: 3",
  ],
])("the advice on a drain that %s lets the workers finish", (_, drain, pool, step) => {
  const parts = { ...BUSY, pool, app: `record: 1s, workers: { count: 4, ${drain} }`, steps: `{ at: 20s, ${step} }` };
  const { before, after } = follow(parts, "slow-drain");
  expect(kindsOf(before)).not.toContain("duplicates-on-revoke");
  expect([after.evictions, after.metrics.records.duplicated]).toEqual([[], 0]);
  expect(kindsOf(after)).not.toContain("slow-drain");
});
