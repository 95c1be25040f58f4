import { expect, test } from "vitest";
import { parseScenario } from "../../input/scenario/load.ts";
import { readBootstrap } from "../../library/kafka.ts";
import { BROKER_DEFAULTS } from "../../protocol/settings.ts";
import { BadInput } from "../../util/failures.ts";
import { releaseOf } from "./broker-version.ts";
import { adaptToCluster, checkPlayableOnKafka } from "./playable.ts";

function adapt(file: object, { brokers = [{}], hasConsumerProtocol = true, ownProgram = false } = {}) {
  const whole = { duration: "1m", topics: { orders: { partitions: 2, rate: 10 } }, members: { worker: {} }, ...file };
  const { scenario } = parseScenario(JSON.stringify(whole), "s.yaml").resolve({ ownProgram });
  const settings = new Map(brokers.map((own, index) => [index + 1, { ...BROKER_DEFAULTS, ...own }]));
  return adaptToCluster(scenario, { version: "3.9", clusterId: "c", hasConsumerProtocol, settings });
}

const withConfig = (config: object) => ({ members: { worker: { config } } });
const withStep = (step: object) => ({ timeline: [{ at: "5s", ...step }] });
const KIP_848 = { "group.protocol": "consumer" };
const STRICT = { brokers: [{}, { "group.min.session.timeout.ms": 50_000 }] };

test.each([
  [
    "a step on the coordinator",
    withStep({ do: "restart", target: "coordinator" }),
    {},
    /restart step acts on the coordinator/,
  ],
  ["a failover", withStep({ do: "failover", target: "coordinator" }), {}, /failover step acts on the coordinator/],
  ["the lab's own fencing", { coordinator: { fencing: "generation-first" } }, {}, /Kafka has no fencing/],
  ["a session below any broker's minimum", {}, STRICT, /45000, which is below .* of 50000/],
  [
    "such a session after a rollout",
    withStep({ do: "rollout", target: "worker", every: "5s", config: { "session.timeout.ms": 7_000 } }),
    { brokers: [{ "group.min.session.timeout.ms": 8_000 }] },
    /session.timeout.ms 7000/,
  ],
  ["a session above the maximum", {}, { brokers: [{ "group.max.session.timeout.ms": 30_000 }] }, /above/],
  ["KIP-848 on an old broker", withConfig(KIP_848), { hasConsumerProtocol: false }, /\(Kafka 3.9\) does not have/],
  [
    "an assignor that the cluster lacks",
    withConfig({ ...KIP_848, "group.remote.assignor": "range" }),
    { brokers: [{ "group.consumer.assignors": ["uniform"] }] },
    /has only uniform/,
  ],
  [
    "brokers that disagree",
    {},
    { brokers: [{}, { "group.initial.rebalance.delay.ms": 0 }] },
    /3000 on broker 1 and 0 on broker 2/,
  ],
  [
    "a rate that a step makes too high",
    withStep({ do: "rate", topic: "orders", to: 30_000 }),
    {},
    /asks for 30000 records/,
  ],
  ["too large a backlog", { topics: { orders: { partitions: 2, backlog: 2_000_000 } } }, {}, /asks for 2000 MB/],
])("%s is refused", (_, file, cluster, message) => {
  expect(() => adapt(file, cluster)).toThrow(BadInput);
  expect(() => adapt(file, cluster)).toThrow(message);
});

test("a program is not refused for a session timeout that the scenario does not give it", () => {
  expect(adapt({}, { ...STRICT, ownProgram: true }).notices).toEqual([]);
});

test("the cluster's settings replace the scenario's, and the notice names those that matter to its protocol", () => {
  const brokers = [{ "group.initial.rebalance.delay.ms": 0, "group.consumer.session.timeout.ms": 50_000 }];
  const { scenario, notices } = adapt({}, { brokers });
  expect(scenario.coordinator).toMatchObject(brokers[0]);
  expect(notices).toEqual([expect.stringMatching(/: group.initial.rebalance.delay.ms is 0, not 3000\.$/)]);
  expect(adapt(withConfig(KIP_848), { brokers }).notices).toEqual([
    expect.stringMatching(/: group.consumer.session.timeout.ms is 50000, not 45000\.$/),
  ]);
});

test.each([
  [21, "3.9"],
  [25, "4.0"],
  [33, "4.4"],
  [40, "newer than 4.4"],
])("metadata.version %i is Kafka %s", (level, release) => {
  expect(releaseOf({ supported: new Map([["metadata.version", level]]), finalized: new Map() })).toBe(release);
});

test("--kafka takes addresses as bootstrap.servers has them", () => {
  expect(readBootstrap("a:1, PLAINTEXT://b.c:2,[::1]:3")).toEqual([
    { host: "a", port: 1 },
    { host: "b.c", port: 2 },
    { host: "::1", port: 3 },
  ]);
  for (const text of ["", "localhost", "a:0", "a:1,", "http://a:1"])
    expect(() => readBootstrap(text)).toThrow(/host:port/);
  expect(() => readBootstrap("SASL_SSL://a:1")).toThrow(/needs a PLAINTEXT listener/);
});

test("a rate that is injected later has the limit of one in the timeline", () => {
  const { scenario } = adapt({});
  checkPlayableOnKafka(scenario, [{ do: "rate", topic: "orders", to: 100 }]);
  expect(() => checkPlayableOnKafka(scenario, [{ do: "rate", topic: "orders", to: 20_001 }])).toThrow(/20001 records/);
});
