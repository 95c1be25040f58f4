import { describe, expect, test } from "vitest";
import { play } from "../runner/testing.ts";

const INTERVAL_MS = 3_000;
const BUSY = { app: { record: { p50: "20ms", p99: "200ms" } } };
const SEEDS = [1, 2, 3, 4, 5, 6, 7, 8, 9];

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Six members, and a seventh that joins at `atS`. */
function scaleOut({ quietFor, pool = BUSY, atS = 15, rate = 108, seed = 1 }) {
  const scenario = {
    duration: `${atS + 15}s`,
    quietFor,
    topics: { t: { partitions: 18, rate } },
    members: { w: { count: 6, ...pool } },
    timeline: [{ at: `${atS}s`, within: "3s", do: "scale", target: "w", to: 7 }],
  };
  return play(JSON.stringify(scenario), { seed });
}

/** The shortest part of the interval that holds the first members' heartbeats, as those that heard of the rebalance show. */
function spreadMs(run) {
  const refused = run.of("exchange").filter(({ api, error }) => api === "Heartbeat" && error !== "NONE");
  const first = new Map(refused.toReversed().map(({ member, atMs }) => [member, atMs]));
  expect(first.size).toBe(6);
  const phases = [...first.values()].map((atMs) => atMs % INTERVAL_MS).sort((a, b) => a - b);
  const gaps = phases.map((phase, index) => (phases[index + 1] ?? phases[0] + INTERVAL_MS) - phase);
  return INTERVAL_MS - Math.max(...gaps);
}

const medianSpreadMs = (options) => median(SEEDS.map((seed) => spreadMs(scaleOut({ ...options, seed }))));

describe("heartbeats", () => {
  test("of idle members stay nearly in step", () => {
    expect(medianSpreadMs({ quietFor: 0, rate: 0, atS: 300 })).toBeLessThan(200);
  });

  test("of busy Java members drift apart, as far in played time as under quietFor", () => {
    const playedMs = medianSpreadMs({ quietFor: 0, atS: 315 });
    const skippedMs = medianSpreadMs({ quietFor: "5m" });
    expect(playedMs).toBeGreaterThan(3 * medianSpreadMs({ quietFor: 0 }));
    expect(skippedMs / playedMs).toBeGreaterThan(0.6);
    expect(skippedMs / playedMs).toBeLessThan(1.6);
  });

  test.each(["java", "librdkafka", "kafkajs"])("of %s are spread over the interval by default", (client) => {
    // Six uniform phases span 59% of the interval on average.
    expect(medianSpreadMs({ pool: { ...BUSY, client } })).toBeGreaterThan(0.45 * INTERVAL_MS);
  });

  test("under KIP-848 are spread by default, and not by a short quiet time", () => {
    const pool = { count: 18, config: { "group.protocol": "consumer" } };
    const spanMs = (quietFor) => {
      const scenario = {
        duration: "45s",
        quietFor,
        topics: { t: { partitions: 18 } },
        members: { w: pool },
        timeline: [{ at: "32s", do: "partitions", topic: "t", to: 36 }],
      };
      const granted = play(JSON.stringify(scenario)).of("granted");
      const heardMs = granted.map(({ atMs }) => atMs).filter((atMs) => atMs > 32_000);
      return new Set(heardMs.map((atMs) => Math.floor((atMs % 5_000) / 500))).size * 500;
    };
    expect(spanMs("1m")).toBeLessThanOrEqual(2_000);
    expect(spanMs(undefined)).toBeGreaterThanOrEqual(3_500);
  });

  test.each([{}, { "group.protocol": "consumer" }])(
    "are never held back by quietFor, so no session ends (%o)",
    (config) => {
      const classic =
        "group.protocol" in config ? config : { "session.timeout.ms": 6_000, "heartbeat.interval.ms": 5_800 };
      const scenario = {
        duration: "60s",
        topics: { t: { partitions: 20 } },
        coordinator: { "group.consumer.session.timeout.ms": 5_200, "group.consumer.min.session.timeout.ms": 5_200 },
        members: { w: { count: 20, config: { ...classic, "enable.auto.commit": false } } },
      };
      expect(play(JSON.stringify(scenario)).of("member-removed")).toEqual([]);
    },
  );
});

test("one more member costs a long-quiet eager group more than a cooperative one, as on real Kafka", () => {
  const paused = (config) =>
    median(SEEDS.map((seed) => scaleOut({ pool: { ...BUSY, config }, seed }).summary.metrics.pausedPartitionSeconds));
  expect(paused({})).toBeGreaterThan(2 * paused({ "partition.assignment.strategy": "cooperative-sticky" }));
});

test("the first members' startup lies before time 0, and a later member's does not", () => {
  const { of } = scaleOut({ pool: { startup: "8s" } });
  const joinedMs = (member) => of("joining").find((event) => event.member === member).atMs;
  expect(joinedMs("w-0")).toBeLessThan(10);
  expect(joinedMs("w-6") - of("step-fired")[0].atMs).toBeCloseTo(8_000, -2);
});
