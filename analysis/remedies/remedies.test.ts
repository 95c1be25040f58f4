import { describe, expect, test } from "vitest";
import { CLIENTS, refusalOf } from "../../model/clients.ts";
import { BROKER_DEFAULTS } from "../../protocol/settings.ts";
import { deploysOf } from "./deploys.ts";
import { SESSIONS_MS } from "./ladders.ts";
import { assignor, consumerProtocol, cooperativeSticky, dynamicMembership, staticMembership } from "./membership.ts";
import { withRemedy } from "./remedy.ts";
import { pollIntervalCovering, quickerHeartbeats, recordsPerPoll, sessionCovering, sessionOf } from "./timers.ts";

const consumer = (client, settings = {}, broker = {}) => ({
  client,
  settings: { ...CLIENTS[client].defaults, ...settings },
  broker: { ...BROKER_DEFAULTS, ...broker },
});
const STRATEGY = "partition.assignment.strategy";

describe("remedies", () => {
  test("there is none where the client lacks the setting, or it is already so", () => {
    const kafkajs = consumer("kafkajs");
    expect([
      recordsPerPoll(consumer("librdkafka"), 50),
      recordsPerPoll(consumer("java"), 500),
      pollIntervalCovering(kafkajs, 400_000),
      pollIntervalCovering(consumer("java"), 200_000),
      cooperativeSticky(kafkajs),
      staticMembership(kafkajs),
      consumerProtocol(kafkajs, []),
      assignor(consumer("librdkafka"), "sticky"),
      dynamicMembership(consumer("java")),
      sessionCovering(consumer("java"), 30_000),
      sessionCovering(consumer("java"), Infinity),
      quickerHeartbeats(consumer("java", { "group.protocol": "consumer" })),
    ]).toEqual(Array(12).fill(null));
  });

  test("a session brings the settings that must go with it", () => {
    expect(sessionCovering(consumer("librdkafka"), 400_000).changes).toEqual({
      "session.timeout.ms": 600_000,
      "max.poll.interval.ms": 600_000,
    });
    expect(sessionOf(consumer("kafkajs"), 90_000).changes).toEqual({
      "session.timeout.ms": 90_000,
      "rebalance.timeout.ms": 90_000,
    });
    expect(sessionOf(consumer("java"), 6_000).changes).toEqual({
      "session.timeout.ms": 6_000,
      "heartbeat.interval.ms": 2_000,
    });
    expect(sessionOf(consumer("java", { "group.protocol": "consumer" }), 90_000)).toMatchObject({
      changes: {},
      brokerChanges: { "group.consumer.session.timeout.ms": 90_000, "group.consumer.max.session.timeout.ms": 90_000 },
    });
  });

  test.each(["java", "librdkafka", "kafkajs"])("%s and its broker accept every session of the ladder", (client) => {
    const before = consumer(client, { "session.timeout.ms": 40_000, "heartbeat.interval.ms": 13_000 });
    for (const sessionMs of SESSIONS_MS) {
      const { settings, broker } = withRemedy(before, sessionOf(before, sessionMs));
      expect(refusalOf(client, settings)).toBeNull();
      expect(3 * settings["heartbeat.interval.ms"]).toBeLessThanOrEqual(sessionMs);
      expect(broker["group.max.session.timeout.ms"]).toBeGreaterThanOrEqual(sessionMs);
    }
  });

  test("KIP-848 removes the classic settings that are set, and names librdkafka's incremental calls", () => {
    const remedy = consumerProtocol(consumer("librdkafka"), ["session.timeout.ms", "group.id"]);
    expect(remedy.changes).toEqual({ "group.protocol": "consumer", "session.timeout.ms": null });
    expect(remedy.conditions.join(" ")).toContain("incremental_assign");
  });
});

describe("the order of deploys", () => {
  const cooperative = { [STRATEGY]: ["cooperative-sticky"] };

  test("an assignor that the group does not list takes two deploys, and static ids come last", () => {
    const changes = { ...cooperative, "group.instance.id": "$member", "max.poll.records": 50 };
    expect(deploysOf(consumer("java", { [STRATEGY]: ["range"] }), changes).map((each) => each.changes)).toEqual([
      { "max.poll.records": 50, [STRATEGY]: ["cooperative-sticky", "range"] },
      cooperative,
      { "group.instance.id": "$member" },
    ]);
    expect(deploysOf(consumer("java"), cooperative)).toMatchObject([{ changes: cooperative, rolling: true }]);
  });

  test("librdkafka stops the whole group, and waits out the sessions of static members", () => {
    const changes = { ...cooperative, "session.timeout.ms": 90_000 };
    expect(deploysOf(consumer("librdkafka"), changes)).toMatchObject([{ changes, rolling: false, waitMs: 0 }]);
    expect(deploysOf(consumer("librdkafka", { "group.instance.id": "$member" }), changes)).toMatchObject([
      { changes, rolling: false, waitMs: 48_000 },
    ]);
  });

  test("KIP-848 is one rolling deploy, unless the broker forbids the upgrade", () => {
    const changes = { "group.protocol": "consumer", [STRATEGY]: null };
    expect(deploysOf(consumer("librdkafka", cooperative), changes)).toMatchObject([{ changes, rolling: true }]);
    const forbidden = consumer("java", {}, { "group.consumer.migration.policy": "disabled" });
    expect(deploysOf(forbidden, changes)).toMatchObject([{ changes, rolling: false }]);
  });
});
