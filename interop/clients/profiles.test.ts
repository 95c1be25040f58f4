// Each case is played twice: by the real client on real Kafka, and by its profile on the virtual clock.
import { readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Admin, Kafka as KafkaJs, logLevel, Partitioners } from "kafkajs";
import { afterAll, beforeAll, describe, test, vi } from "vitest";
import { CLIENTS, refusalOf } from "../../model/clients.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { type Kafka, startKafka } from "../kafka/broker.ts";
import { Jvm } from "../kafka/jvm.ts";
import { confluentKafkaPython, exampleCommand, type RealClient } from "./examples.ts";
import { type Case, PARTITIONS, playProfile, playReal, RECORDS, startExample, TOPIC } from "./trial.ts";

/** Heartbeat phases differ, librdkafka looks at its timers only now and then, and the machine may be busy. */
const TOLERANCE_MS = 2_000;

vi.setConfig({ maxConcurrency: 8 });

let kafka: Kafka;
let admin: Admin;
let folder: string;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "profiles-"));
  [kafka] = await Promise.all([startKafka({ "group.initial.rebalance.delay.ms": 0 }), exampleCommand("librdkafka")]);
  // Kafka's own tools would each cost the start of a JVM.
  const client = new KafkaJs({ brokers: [kafka.bootstrap], logLevel: logLevel.NOTHING, connectionTimeout: 10_000 });
  admin = client.admin();
  await admin.connect();
  await admin.createTopics({ topics: [{ topic: TOPIC, numPartitions: PARTITIONS }], waitForLeaders: false });
  const producer = client.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  const messages = Array.from({ length: RECORDS }, (_, index) => ({ partition: index % PARTITIONS, value: "record" }));
  await vi.waitFor(() => admin.fetchTopicOffsets(TOPIC), 60_000);
  await producer.send({ topic: TOPIC, messages });
  await producer.disconnect();
});
afterAll(async () => {
  await admin?.disconnect();
  await kafka?.stop();
  await rm(folder, { recursive: true, force: true });
});

const CUT_OFF = { recordMs: 100, cut: { atMs: 3_000, forMs: 11_000 }, forMs: 20_000 };
const SLOW = { recordMs: 11_000, forMs: 15_000 };

const CASES: Record<string, Case & { evicts: string[] }> = {
  "librdkafka leaves when one record outlasts its poll timer": {
    client: "librdkafka",
    config: { "max.poll.interval.ms": 7_000 },
    ...SLOW,
    evicts: ["maxPoll"],
  },
  "librdkafka survives a record that outlasts only its session": { client: "librdkafka", ...SLOW, evicts: [] },
  "librdkafka, cut off, works until its session lapses": {
    client: "librdkafka",
    ...CUT_OFF,
    evicts: ["sessionTimeout"],
  },
  "KafkaJS loses its session to a slow record, and takes one of its other partition before it rejoins": {
    client: "kafkajs",
    ...SLOW,
    evicts: ["sessionTimeout"],
  },
  "KafkaJS survives a batch that outlasts its session": { client: "kafkajs", ...SLOW, recordMs: 2_700, evicts: [] },
  "KafkaJS, cut off, stops at its next heartbeat": { client: "kafkajs", ...CUT_OFF, evicts: ["sessionTimeout"] },
};

describe.concurrent("a profile and its real client", () => {
  test.for(Object.entries(CASES).map(([name, each], index) => ({ name, each, groupId: `case-${index}` })))(
    "$name",
    async ({ each, groupId }, { expect }) => {
      const profile = playProfile(each);
      const real = await playReal(each, kafka, groupId, folder);
      const both = JSON.stringify({ real, profile });
      expect(real.evictions, both).toEqual(each.evicts);
      expect(profile.evictions, both).toEqual(real.evictions);
      expect(profile.rebalances, both).toBe(real.rebalances);
      expect(profile.resumed, both).toBe(real.resumed);
      expect(Math.abs(profile.evictedMs - real.evictedMs), both).toBeLessThan(TOLERANCE_MS);
      expect(Math.abs(profile.stoppedMs - real.stoppedMs), both).toBeLessThan(TOLERANCE_MS);
    },
  );

  test.for<RealClient>(["librdkafka", "kafkajs"])(
    "agree on whether %s commits the record in hand, and the example closes cleanly",
    async (client, { expect, onTestFinished }) => {
      const groupId = `in-hand-${client}`;
      const acksFile = join(folder, groupId);
      const committed = async (): Promise<number> => {
        const [offsets] = await admin.fetchOffsets({ groupId, topics: [TOPIC] });
        return offsets?.partitions.reduce((sum, { offset }) => sum + Math.max(0, Number(offset)), 0) ?? 0;
      };
      const config = { "auto.commit.interval.ms": 500, "session.timeout.ms": 30_000 };
      const { bootstrap } = kafka;
      const member = await startExample(client, {
        name: "solo",
        bootstrap,
        groupId,
        config,
        recordMs: 6_000,
        acksFile,
      });
      onTestFinished(() => member.kill());
      const acks = (): number => readFileSync(acksFile, "utf8").split("\n").length - 1;

      await member.until("its first record", () => acks() === 1);
      await sleep(2_000);
      expect(await committed()).toBe(CLIENTS[client].autoCommit === "background" ? 2 : 1);
      member.signal("SIGTERM");
      expect(await member.exited).toBe(0);
      expect([acks(), await committed()]).toEqual([2, 2]);
      expect((await admin.describeGroups([groupId])).groups[0]?.state).toBe("Empty");
    },
  );
});

// These come afterwards, so that their processes do not compete with the timed cases.
describe.concurrent("the profile and real librdkafka", () => {
  test.for<Partial<ConsumerSettings>>([
    { "max.poll.interval.ms": 44_999 },
    { "max.poll.interval.ms": 45_000 },
    { "max.poll.interval.ms": 1_000, "group.protocol": "consumer" },
    { "heartbeat.interval.ms": 50_000 },
    { "partition.assignment.strategy": ["sticky"] },
    { "partition.assignment.strategy": ["cooperative-sticky"] },
    { "partition.assignment.strategy": ["range", "cooperative-sticky"] },
  ])("agree on whether to accept %j", async (config, { expect }) => {
    const settings = Object.entries({ "group.id": "none", ...config }).map(([name, value]) => [name, String(value)]);
    const program =
      "import confluent_kafka, json, sys; confluent_kafka.Consumer(dict(json.loads(sys.argv[1]))).close()";
    const python = new Jvm("Python", [await confluentKafkaPython(), "-c", program, JSON.stringify(settings)]);
    const accepted = (await python.exited) === 0;
    const refusal = refusalOf("librdkafka", { ...CLIENTS.librdkafka.defaults, ...config });
    expect(refusal === null, python.log.join("\n")).toBe(accepted);
  });
});
