import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Kafka, startKafka } from "./broker.ts";
import { driverCommand, JavaConsumer } from "./consumer.ts";
import { runTool } from "./jvm.ts";

const RECORDS = 20;

let kafka: Kafka;
let folder: string;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "acks-"));
  kafka = await startKafka({ "group.initial.rebalance.delay.ms": 0 });
  await kafka.createTopic("orders", 1);
  await kafka.produce("orders", RECORDS);
});
afterAll(() => Promise.all([kafka?.stop(), rm(folder, { recursive: true })]));

async function acksIn(file: string): Promise<unknown[]> {
  const lines = (await readFile(file, "utf8")).split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}

test.for(["classic", "consumer"])("runs on the lab's environment alone: group.protocol=%s", async (protocol) => {
  const acksFile = join(folder, protocol);
  const config = { "group.protocol": protocol, "auto.offset.reset": "earliest", "enable.auto.commit": false };
  const consumer = new JavaConsumer("app", await driverCommand(), {
    KAFKA_BOOTSTRAP_SERVERS: kafka.bootstrap,
    KAFKA_GROUP_ID: protocol,
    KAFKA_TOPICS: "orders",
    KAFKA_CONSUMER_CONFIG: JSON.stringify({ ...config, "group.instance.id": null }),
    MEMBER_NAME: "app-0/1",
    REBALANCE_LAB_ACKS: acksFile,
  });
  onTestFinished(() => consumer.kill());
  consumer.input.end();

  const all = Array.from({ length: RECORDS }, (_, offset) => ({ topic: "orders", partition: 0, offset }));
  await expect.poll(() => acksIn(acksFile), { timeout: 60_000 }).toEqual(all);
  expect(await consumer.close()).toBe(0);
  expect(consumer.events().map(({ type }) => type)).toEqual(["booted", "assigned", "revoked", "closed"]);

  const args = ["--bootstrap-server", kafka.bootstrap, "--describe", "--group", protocol];
  const described = await runTool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", args);
  expect(described.join("\n")).toMatch(new RegExp(`orders +0 +${RECORDS} +${RECORDS} +0 `));
});

test("spends the application's time, and finishes its batch before it closes", async () => {
  const acksFile = join(folder, "slow");
  const slowRecords = [{ topic: "orders", partition: 0, offset: 3, takesMs: 1_000 }];
  const consumer = await JavaConsumer.boot({
    name: "slow",
    bootstrap: kafka.bootstrap,
    groupId: "slow",
    topics: ["orders"],
    config: { "auto.offset.reset": "earliest" },
    app: { record: { p50Ms: 100, p99Ms: 100 }, slowRecords, onAssignMs: 700, commit: "per-record" },
    acksFile,
  });
  onTestFinished(() => consumer.kill());
  consumer.start();
  await expect.poll(() => acksIn(acksFile), { timeout: 60_000 }).not.toEqual([]);
  expect(await consumer.close()).toBe(0);

  expect(await acksIn(acksFile)).toHaveLength(RECORDS);
  const [, assigned, revoked] = consumer.events();
  expect(Number(revoked?.atMs) - Number(assigned?.atMs)).toBeGreaterThanOrEqual(700 + 1_000 + (RECORDS - 1) * 100);
});
