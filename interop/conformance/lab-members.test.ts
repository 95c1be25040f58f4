// The bundled scenarios, played by the lab's own members on real Kafka with `run --kafka`.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ofType } from "../../analysis/observations/processes.ts";
import { Workbench } from "../../cli/testing.ts";
import { openScenario } from "../../input/scenario/load.ts";
import { play } from "../../runner/testing.ts";
import { type Kafka, startKafka } from "../kafka/broker.ts";
import { oldBrokerClasspath } from "../kafka/classpath.ts";
import { loggedRemovals } from "../kafka/removals.ts";

/** The longest come first. More than this many at once would disturb each other on two cores. */
const LANES = 4;
const CLASSIC = ["tour", "gc-pause", "illegal-generation", "max-poll", "network-partition", "scale-out"];
/** The `kip848` variants of `tour` and `illegal-generation` each need a broker with another session timeout. */
const KIP_848 = ["gc-pause", "max-poll", "network-partition", "scale-out"];

const CLASSIC_SETTINGS = { "group.initial.rebalance.delay.ms": 400, "group.min.session.timeout.ms": 3_000 };
const KIP_848_SETTINGS = {
  "group.consumer.session.timeout.ms": 6_000,
  "group.consumer.min.session.timeout.ms": 6_000,
  "group.consumer.heartbeat.interval.ms": 1_000,
  "group.consumer.min.heartbeat.interval.ms": 1_000,
  "group.consumer.assignment.interval.ms": 0,
};

const classic = CLASSIC.map((name) => ({ name, variant: null }));
const BROKERS = [
  {
    version: "4.4",
    start: () => startKafka({ ...CLASSIC_SETTINGS, ...KIP_848_SETTINGS }),
    runs: [...classic, ...KIP_848.map((name) => ({ name, variant: "kip848" }))],
  },
  {
    version: "3.9",
    start: async () => startKafka(CLASSIC_SETTINGS, { classpath: await oldBrokerClasspath() }),
    runs: classic,
  },
];

const bench = new Workbench();
afterAll(() => bench.remove());

describe.for(BROKERS)("on Kafka $version", ({ version, start, runs }) => {
  let kafka: Kafka;
  const results = new Map();

  beforeAll(async () => {
    kafka = await start();
    const waiting = [...runs];
    const playLane = async () => {
      for (let run = waiting.shift(); run; run = waiting.shift()) {
        const variant = run.variant ? ["--variant", run.variant] : [];
        results.set(run, await bench.play(run.name, "--kafka", kafka.bootstrap, "--network", "embedded", ...variant));
      }
    };
    await Promise.all(Array.from({ length: LANES }, playLane));
  });
  afterAll(() => kafka?.stop());

  test.for(runs)("$name, variant $variant, passes with the lab coordinator's top finding", (run) => {
    const { summary, events } = results.get(run);
    const [started] = ofType(events, "run-started");
    const lab = play(openScenario(run.name).text, { variant: run.variant }).summary;
    const topOf = ({ findings: [top] }) => top && { kind: top.kind, steps: top.steps };
    expect.soft(summary).toMatchObject({ verdict: "pass", reasons: [], broker: "kafka" });
    expect.soft(started.kafka.version).toBe(version);
    expect.soft(topOf(summary)).toEqual(topOf(lab));
    expect.soft(summary.history.map(({ cause }) => cause)).not.toContain("unknown");
    expect.soft(summary.unchecked).toContain("no-early-eviction");

    // When the run is over, its clean-up takes the remaining members out, which the broker logs as leaving.
    const named = (removals) => removals.map(({ memberId, reason }) => `${memberId} ${reason}`).sort();
    const inferred = named(ofType(events, "member-removed"));
    const logged = named(loggedRemovals(kafka, `${started.kafka.prefix}lab`));
    expect.soft(inferred).toEqual(logged.filter((each) => !each.endsWith(" left") || inferred.includes(each)));
  });
});
