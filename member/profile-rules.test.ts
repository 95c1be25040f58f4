// How the profiles differ when a join goes wrong or topics change. interop/clients/rules.test.ts has the real clients.
import { describe, expect, test } from "vitest";
import { type Playthrough, play } from "../runner/testing.ts";

function run(members: string, steps: string[], coordinator = ""): Playthrough {
  const played = play(`
duration: 4m
topics: { a: { partitions: 6, rate: 6 }, b: { partitions: 6, rate: 6 } }
coordinator: { ${coordinator} }
members: { ${members} }
timeline: [${steps.map((step) => `{ ${step} }`).join(", ")}]`);
  expect(played.summary.violations).toEqual([]);
  return played;
}

const pool = (client: string, count: number, config = "", rest = "subscribe: [a]"): string =>
  `{ client: ${client}, count: ${count}, config: { ${config} }, ${rest} }`;

/** In whole seconds. */
const timesOf = (events: { atMs: number }[], sinceMs = 20_000): number[] =>
  events.flatMap(({ atMs }) => (atMs >= sinceMs ? Math.round(atMs / 1000) : []));

const outageSeconds = ({ summary }: Playthrough): number => Math.round(Number(summary.metrics.recoveryMs.max) / 1000);

const COOPERATIVE = "partition.assignment.strategy: cooperative-sticky";

describe("librdkafka's own session timer", () => {
  // The longer session outlasts request.timeout.ms, which does not limit the wait for a SyncGroup.
  test.each([45, 90])("does not run while it waits %d s for a dead leader", (seconds) => {
    const played = run(`w: ${pool("librdkafka", 2, `session.timeout.ms: ${seconds * 1000}`)}`, [
      "at: 30s, do: scale, target: w, to: 3",
      "at: 30s, when: completing-rebalance, do: kill, target: leader",
    ]);
    expect(played.summary.metrics.evictions.sessionTimeout).toBe(1);
    expect(outageSeconds(played)).toBe(seconds);
    expect(played.of("disconnected")).toEqual([]);
  });

  test("does not run inside a callback, so a member that was cut off meanwhile keeps its id", () => {
    const rest = "subscribe: [a], app: { onRevoke: 30s }";
    const played = run(`w: ${pool("librdkafka", 1, "session.timeout.ms: 10000", rest)}`, [
      "at: 30s, do: scale, target: w, to: 2",
      "at: 35s, do: restart, target: coordinator, down: 15s",
    ]);
    expect(played.summary.metrics.evictions.sessionTimeout).toBe(0);
    expect(played.of("member-added").filter(({ member }) => member === "w-0")).toHaveLength(1);
  });

  test.each([
    { session: 10, evictions: 2, outage: 30 },
    { session: 45, evictions: 0, outage: 20 },
  ])("of $session s makes a restart of 20 s cost $outage s", ({ session, evictions, outage }) => {
    const config = `session.timeout.ms: ${session * 1000}, reconnect.backoff.max.ms: 200`;
    const played = run(`w: ${pool("librdkafka", 2, config)}`, ["at: 1m, do: restart, target: coordinator, down: 20s"]);
    expect([played.summary.metrics.evictions.sessionTimeout, outageSeconds(played)]).toEqual([evictions, outage]);
  });
});

test("librdkafka's heartbeats keep their phase through a short rebalance, and Java's fall into step", () => {
  const spreadMs = (client: string): number => {
    const played = run(`w: ${pool(client, 5)}`, ["at: 30s, do: stop, target: w-4", "at: 50s, do: stop, target: w-3"]);
    const heardMs = played.of("revoked").flatMap(({ member, atMs }) => (atMs > 50_000 && member !== "w-3" ? atMs : []));
    return Math.max(...heardMs) - Math.min(...heardMs);
  };
  expect(spreadMs("java")).toBeLessThan(150);
  expect(spreadMs("librdkafka")).toBeGreaterThan(300);
});

describe("a refused member", () => {
  const TO_COOPERATIVE = `at: 30s, do: rollout, target: w, every: 30s, config: { ${COOPERATIVE} }`;

  test("of librdkafka tries every 2 s, and joins once the last old member has gone", () => {
    const played = run(`w: ${pool("librdkafka", 3, "partition.assignment.strategy: range")}`, [TO_COOPERATIVE]);
    expect(played.of("fatal")).toEqual([]);
    expect(timesOf(played.of("join-refused"))).toEqual([30, 60]);
    const tries = timesOf(played.of("joining").filter(({ member }) => member === "w-0"));
    expect(tries.slice(0, 4)).toEqual([30, 32, 34, 36]);
    expect(played.observed.groups[0]?.assignment.map(({ partitions }) => partitions[0]?.partitions.length)).toEqual([
      2, 2, 2,
    ]);
    expect(played.summary.findings.map(({ kind }) => kind)).toContain("refused-member");
  });

  test.each([
    { error: "GROUP_MAX_SIZE_REACHED", config: "", broker: "group.max.size: 1" },
    { error: "INVALID_SESSION_TIMEOUT", config: "session.timeout.ms: 5000", broker: "" },
  ])("survives $error only if it is librdkafka", ({ error, config, broker }) => {
    for (const client of ["librdkafka", "java", "kafkajs"]) {
      const members = `w: ${pool(client, 1)}, late: ${pool(client, 0, config)}`;
      const played = run(members, ["at: 30s, do: scale, target: late, to: 1"], broker);
      expect([...played.of("join-refused"), ...played.of("fatal")]).toMatchObject([
        { type: client === "librdkafka" ? "join-refused" : "fatal", error },
      ]);
    }
  });

  test("of librdkafka closes at once when it is stopped", () => {
    const played = run(`w: ${pool("librdkafka", 1, "session.timeout.ms: 5000")}`, ["at: 31s, do: stop, target: w"]);
    expect(timesOf(played.of("process-exited"))).toEqual([31]);
  });

  test("of librdkafka fails if another has taken its instance id", () => {
    const config = "group.instance.id: shared";
    const members = `w: ${pool("librdkafka", 1, config)}, twin: ${pool("librdkafka", 0, config)}`;
    const played = run(members, ["at: 30s, do: scale, target: twin, to: 1"]);
    expect(played.of("fatal")).toMatchObject([{ member: "w-0", error: "FENCED_INSTANCE_ID" }]);
  });
});

describe("a second topic", () => {
  const mixed = (client: string, old: string, added: string, steps: string[] = []): Playthrough =>
    run(`old: ${pool(client, 2, "", `subscribe: [${old}]`)}, new: ${pool(client, 0, "", `subscribe: [${added}]`)}`, [
      ...steps,
      "at: 1m, do: scale, target: new, to: 1",
    ]);

  test("stays unread while a KafkaJS member without it leads", () => {
    expect(mixed("kafkajs", "a", "a, b").summary.metrics.unownedPartitions).toBe(6);
    expect(mixed("kafkajs", "a", "a, b", ["at: 2m, do: stop, target: old"]).summary.metrics.unownedPartitions).toBe(0);
  });

  test("is dealt to a KafkaJS follower without it, which ignores that share and stays", () => {
    const { metrics } = mixed("kafkajs", "a, b", "a").summary;
    expect([metrics.unownedPartitions, metrics.rebalances]).toEqual([2, 1]);
  });

  test.each(["java", "librdkafka"])("is assigned whole by a %s leader that has not seen it grow", (client) => {
    const played = mixed(client, "a", "a, b", ["at: 30s, do: partitions, topic: b, to: 9"]);
    expect(played.summary.metrics.unownedPartitions).toBe(0);
  });
});

describe("a topic that has grown", () => {
  const GROW = "at: 40s, do: partitions, topic: a, to: 9";
  const withFollower = (client: string, config: string, followerConfig: string, steps: string[]): Playthrough =>
    run(`first: ${pool(client, 1, config)}, follower: ${pool(client, 0, followerConfig)}`, [
      "at: 10s, do: scale, target: follower, to: 1",
      ...steps,
    ]);

  test.each([
    ["java", 3],
    ["librdkafka", 0],
    ["kafkajs", 0],
  ])("has, after a rebalance led by %s, %d partitions unowned", (client, unowned) => {
    const played = withFollower(client, "", "", [GROW, "at: 1m, do: scale, target: follower, to: 2"]);
    expect(played.summary.metrics.unownedPartitions).toBe(unowned);
  });

  test.each([
    { client: "librdkafka", assignor: "cooperative-sticky", unowned: 0 },
    { client: "librdkafka", assignor: "range", unowned: 3 },
    { client: "java", assignor: "cooperative-sticky", unowned: 3 },
  ])("and that only a $client follower under $assignor sees has $unowned unowned", ({ client, assignor, unowned }) => {
    const config = `partition.assignment.strategy: ${assignor}`;
    const played = withFollower(client, config, `${config}, metadata.max.age.ms: 20000`, [GROW]);
    expect(played.summary.metrics.unownedPartitions).toBe(unowned);
  });

  test("costs librdkafka a second rebalance when the leader's own refresh sees it", () => {
    const config = "metadata.max.age.ms: 100000";
    const played = run(`w: ${pool("librdkafka", 1, config)}`, [GROW, "at: 1m, do: scale, target: w, to: 2"]);
    expect(played.summary.metrics.rebalances).toBe(2);
  });
});
