import { expect, test } from "vitest";
import { BadInput } from "../../util/failures.ts";
import { openScenario, parseScenario } from "./load.ts";

/** Five lines, so that what a case adds starts on line 6. */
const HEAD = "duration: 40s\ntopics: { orders: { partitions: 12 } }\nmembers:\n  worker:\n    count: 3\n";

function refusal(attempt: () => unknown): string {
  try {
    attempt();
  } catch (error) {
    if (error instanceof BadInput) return error.message;
    throw error;
  }
  return "accepted";
}

const config = (settings: string): string => `    config: { ${settings} }`;
const step = (keys: string): string => `timeline:\n  - { at: 1s, do: ${keys} }`;

test.each<[string, number, string]>([
  ["timelin: []", 6, 'unknown key "timelin"; did you mean "timeline"?'],
  ["__proto__: {}", 6, 'unknown key "__proto__"'],
  ["    concurency: 2", 6, 'did you mean "concurrency"?'],
  ["    workers: { count: 2 }", 6, "workers belongs under a pool's app"],
  ["    app: { autoscale: { max: 2 } }", 6, "autoscale belongs directly under a pool"],
  ["    count: 4", 6, 'duplicate key "count"'],
  ["    app: [", 6, "broken YAML"],
  ["\tnames: fresh", 6, "spaces, not tabs"],
  ["version: 2\nnewKey: 1", 6, "version 2 is newer"],
  ["---\nduration: 1s", 7, "one YAML document"],
  ["drain: 30", 6, 'drain is "30", but must be a duration with its unit'],
  ["warmup: 40s", 6, "shorter than duration"],
  ["    subscribe:\n      - order", 7, 'unknown topic "order"; did you mean "orders"?'],
  ["    subscribe: { regex: a }", 6, "needs group.protocol: consumer"],
  [`${config("group.protocol: consumer")}\n    subscribe: { regex: "(?=a)" }`, 7, "not an RE2 regular expression"],
  ["    configFile: missing.properties", 6, "cannot read missing.properties: no such file"],
  ["  leader: {}", 6, "already a target"],
  ["  worker-1: {}", 6, "already a target"],
  ["  a b: {}", 6, "only letters"],
  [config("sesion.timeout.ms: 1"), 6, 'did you mean "session.timeout.ms"?'],
  [config("bootstrap.server: a"), 6, 'did you mean "bootstrap.servers"?'],
  [config("constructor: 1"), 6, "unknown consumer setting"],
  [config("group.max.size: 1"), 6, "belongs under coordinator"],
  [config("session.timeout.ms: 3000"), 6, "heartbeat.interval.ms (3000) must be below session.timeout.ms (3000)"],
  [config("partition.assignment.strategy: cooperative"), 6, 'did you mean "cooperative-sticky"?'],
  [config("group.protocol: consumer, session.timeout.ms: 9000"), 6, "cannot be set when group.protocol=consumer"],
  [config("group.remote.assignor: range"), 6, "cannot be set when group.protocol=classic"],
  [config("rebalance.timeout.ms: 1"), 6, "not a setting of the java client"],
  [`${config("group.instance.id: $member")}\n    client: kafkajs`, 6, "not a setting of the kafkajs client"],
  [`${config("partition.assignment.strategy: sticky")}\n    client: librdkafka`, 6, "has no sticky assignor"],
  [`${config("enable.auto.commit: true")}\n    app: { commit: sync }`, 7, "contradicts enable.auto.commit"],
  [`${config("client.id: a")}\n    app: { rebalanceListener: false, onAssign: 1s }`, 7, "needs a rebalance listener"],
  ["    app: { record: { p50: 2s, p99: 1s } }", 6, "at least p50"],
  ["    app: { slowRecords: [{ topic: orders, partition: 12, offset: 0, takes: 1s }] }", 6, "partitions 0 to 11"],
  ["coordinator:\n  group.consumer.session.timeout.ms: 6000", 7, "group.consumer.min.session.timeout.ms (45000)"],
  [step("paus, target: worker"), 7, 'did you mean "pause"?'],
  [step("pause"), 7, 'the pause step needs "target"'],
  [step("slow, target: worker"), 7, 'needs "record"'],
  [step("kill, target: worker, for: 1s"), 7, 'unknown key "for"'],
  [step("kill, target: wroker-1"), 7, 'did you mean "worker-1"?'],
  [step("kill, target: worker-3"), 7, 'did you mean "worker-2"?'],
  [step("kill, target: worker-0/1"), 7, "concurrency is 1"],
  [step("kill, target: worker, within: 40s"), 7, "after the end"],
  [step("isolate, target: coordinator"), 7, "cannot target the coordinator"],
  [step("scale, target: worker-0, to: 1"), 7, "one whole pool"],
  [step("rollout, target: worker, down: 1s"), 7, "down needs every"],
  [step("rollout, target: worker, every: 20s"), 7, "3 batches starts at 41s, after the end"],
  [step("rollout, target: worker, every: 1s, surge: true"), 7, "needs names: fresh"],
  [step("partitions, topic: orders, to: 12"), 7, "can only grow"],
  [step("drop, target: worker"), 7, "either request or reply"],
  [step("bandwidth, target: worker, rate: 10"), 7, "10KB/s"],
  [`    client: app\n${step("stall, target: worker-0")}`, 8, "your own program"],
  ["expect:\n  evictions.session: 1", 7, 'did you mean "evictions.sessionTimeout"?'],
  ["expect:\n  groups.lap.rebalances: 1", 7, 'unknown group "lap"; did you mean "lab"?'],
  ["expect:\n  groups.lab.rebalance: 1", 7, 'did you mean "groups.lab.rebalances"?'],
  ["expect:\n  rebalances: { atLeast: 2, atMost: 1 }", 7, "can never be"],
  ["variants:\n  v:\n    members:\n      worker: { count: many }", 9, '(in variant "v")'],
  ["variants:\n  v:\n    members:\n      wroker: null", 9, 'unknown pool "wroker"'],
  ["variants:\n  v:\n    drian: null", 8, 'did you mean "drain"?'],
  [`${step("kill, target: worker")}\nvariants:\n  v:\n    duration: 500ms`, 10, "after the end"],
  ["    concurrency: 20000", 5, "too many members: the limit is 50,000"],
  [step("scale, target: worker, to: 50001"), 7, "50000"],
  ["variants:\n  v: { topics: { more: { partitions: 1000000 } } }", 7, "too many partitions"],
  ["drain: 169h", 6, "limit of 168h"],
  [`a: ${"[".repeat(40)}${"]".repeat(40)}`, 6, "nested deeper"],
  [`a: ${"[".repeat(20_000)}${"]".repeat(20_000)}`, 6, "nested deeper"],
  ["drain: !!omap [a: 1]", 6, "must be a single value"],
  ["a: &a [*a]", 6, "nested deeper"],
])("case %#", (added, line, cause) => {
  const message = refusal(() => parseScenario(HEAD + added, "s.yaml"));
  expect(message).toContain(cause);
  expect(message).toMatch(new RegExp(`^s\\.yaml:${line}: [^\\n]+$`));
});

test.each([
  [
    "sesion.timeout.ms=1",
    '--set sesion.timeout.ms: unknown setting or path "sesion.timeout.ms"; did you mean "session',
  ],
  ["session.timeout.ms=10", "--set session.timeout.ms: heartbeat.interval.ms (3000) must be below"],
  ["members.wroker.count=1", '--set members.wroker.count: unknown pool "wroker"'],
  ["members.worker.count=x", '--set members.worker.count: count is "x"'],
  ["timeline.3.at=1s", '--set timeline.3.at: there is no item "3"'],
  ["duration", "must be key=value"],
])("--set %s", (flag, message) => {
  const source = parseScenario(HEAD + step("kill, target: worker"), "s.yaml");
  expect(refusal(() => source.resolve({ set: [flag] }))).toContain(message);
});

test("unknown variants and scenarios", () => {
  const source = parseScenario(`${HEAD}variants: { patient: {} }`, "s.yaml");
  expect(refusal(() => source.resolve({ variant: "patent" }))).toContain('did you mean "patient"?');
  expect(refusal(() => source.resolve({ variant: "eager" }))).toMatch(/"eager"; the only one is "patient"$/);
  expect(refusal(() => openScenario("no-such"))).toContain('unknown scenario "no-such"');
});

test.each([
  ["    heights: 1", /unknown key "heights"/],
  [step("freeze, target: worker"), /must be one of kill, /],
  [step("kill, target: database"), /unknown target "database"; the choices are "worker", /],
  [config("max.poll.bytes: 1"), /unknown consumer setting "max.poll.bytes"$/],
  [config("partition.assignment.strategy: fair"), /among range, /],
  ["    client: sarama", /must be one of java, /],
  ["    subscribe: [payments]", /unknown topic "payments"; the only one is "orders"$/],
  ["expect:\n  throughput: 1", /unknown metric "throughput"$/],
  ["expect:\n  delayMs.avg: 1", /unknown metric "delayMs.avg"$/],
])("no name is suggested for %j, since none is close", (added, cause) => {
  const message = refusal(() => parseScenario(HEAD + added, "s.yaml"));
  expect(message).toMatch(cause);
  expect(message).not.toContain("did you mean");
});

test.each([
  [config("max_poll_interval_ms: 1"), "max.poll.interval.ms"],
  [config("sessionTimeoutMs: 1"), "session.timeout.ms"],
  ["expect:\n  sessionTimeout: 1", "evictions.sessionTimeout"],
])("another spelling or the end of a name is close: %j", (added, meant) => {
  expect(refusal(() => parseScenario(HEAD + added, "s.yaml"))).toContain(`did you mean "${meant}"?`);
});

test("files that are too much", () => {
  const levels = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`);
  expect(refusal(() => parseScenario(`a0: &a0 x\n${levels.join("\n")}`, "s.yaml"))).toContain("too many values");
  expect(refusal(() => parseScenario("#".repeat(3e6), "s.yaml"))).toContain("larger than the limit");
  const steps = `timeline: [&s { at: 1s, do: kill, target: worker }${", *s".repeat(10_000)}]`;
  expect(refusal(() => parseScenario(HEAD + steps, "s.yaml"))).toContain("too many steps");
});

test.each(['"hunter2\\q"', "*hunter2", "|hunter2", '"a" hunter2', "a: hunter2"])(
  "broken YAML keeps %s to itself",
  (value) => {
    const message = refusal(() => parseScenario(`${HEAD}    config:\n      ssl.key.password: ${value}`, "s.yaml"));
    expect(message).toMatch(/^s.yaml:7: broken YAML/);
    expect(message).not.toContain("hunter2");
  },
);
