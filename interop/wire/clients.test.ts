// Real clients against the lab's Kafka listener.
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CompressionTypes, Kafka, logLevel } from "kafkajs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { BrokerConnection } from "../../gateway/client/broker-connection.ts";
import { FrameSplitter } from "../../protocol/wire/frame-splitter.ts";
import { decodeRequest } from "../../protocol/wire/frames.ts";
import { kafkaClasspath } from "../kafka/classpath.ts";
import { JavaConsumer } from "../kafka/consumer.ts";
import { Jvm, javaCommand, runTool } from "../kafka/jvm.ts";
import { kcat } from "./kcat.ts";
import { LabBroker } from "./lab-broker.ts";

const TIMEOUT = { timeout: 60_000 };
const GROUPS_TOOL = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand";
const lines = (count: number) => Array.from({ length: count }, (_, index) => `record ${index}`);

let broker: LabBroker;
let admin: BrokerConnection;
let bootstrap: string;
let folder: string;

beforeAll(async () => {
  await kafkaClasspath();
  folder = await mkdtemp(join(tmpdir(), "wire-"));
  broker = await LabBroker.start([
    { name: "generated", partitions: 2, backlog: 3_000 },
    { name: "from-java", partitions: 1 },
    { name: "from-kcat", partitions: 1 },
  ]);
  const address = await broker.listen();
  bootstrap = `${address.host}:${address.port}`;
  admin = await BrokerConnection.connect(address);
});
afterAll(async () => {
  admin?.close();
  await Promise.all([broker?.stop(), rm(folder, { recursive: true })]);
});

async function committed(groupId: string): Promise<Record<string, number[]>> {
  const { topics } = await admin.sendVersion("OffsetFetch", 7, { groupId, topics: null });
  return Object.fromEntries(topics.map(({ name, partitions }) => [name, partitions.map((p) => p.committedOffset)]));
}

/** Puts a member's listener behind two relays, in place of its two proxies. Each relay records the APIs that pass. */
async function twoLinks(member: string) {
  const listener = await broker.listen(member);
  const relay = async () => {
    const apis = new Set<string>();
    const server = createServer((client) => {
      const upstream = connect(listener);
      const splitter = new FrameSplitter(Infinity);
      client.on("data", (chunk) => splitter.push(chunk).map((frame) => apis.add(decodeRequest(frame).api)));
      client.on("error", () => upstream.destroy()).pipe(upstream);
      upstream.on("error", () => client.destroy()).pipe(client);
    });
    await once(server.listen(0, listener.host), "listening");
    onTestFinished(() => void server.close());
    return { apis, address: { host: listener.host, port: server.address().port } };
  };
  const [data, coordinator] = [await relay(), await relay()];
  broker.advertise(member, { data: data.address, coordinator: coordinator.address });
  const expectApart = (joinApi: string) => {
    const carried = ({ apis }) => ["Fetch", joinApi, "OffsetCommit"].filter((api) => apis.has(api));
    expect([carried(data), carried(coordinator)]).toEqual([["Fetch"], [joinApi, "OffsetCommit"]]);
  };
  return { bootstrap: `${data.address.host}:${data.address.port}`, expectApart };
}

test("Java's idempotent producer writes compressed batches that kcat reads", async () => {
  const command = await javaCommand("org.apache.kafka.tools.ConsoleProducer");
  const args = ["--bootstrap-server", bootstrap, "--topic", "from-java", "--compression-codec", "lz4"];
  const producer = new Jvm("producer", [...command, ...args]);
  producer.input.end(lines(50).join("\n"));
  expect(await producer.exited).toBe(0);
  expect(producer.log.join("\n")).toMatch(/ProducerId set to \d+/);
  expect(await kcat(["-b", bootstrap, "-C", "-t", "from-java", "-e"])).toEqual(lines(50));
});

test.for([
  ["classic", "JoinGroup"],
  ["consumer", "ConsumerGroupHeartbeat"],
])("Java consumes and commits, and the groups tool sees it: group.protocol=%s", async ([protocol, joinApi]) => {
  const name = `java-${protocol}`;
  const links = await twoLinks(name);
  const acksFile = join(folder, name);
  const config = { "group.protocol": protocol, "auto.offset.reset": "earliest", "enable.auto.commit": false };
  const topics = ["generated"];
  const consumer = await JavaConsumer.boot({
    name,
    bootstrap: links.bootstrap,
    groupId: name,
    topics,
    config,
    acksFile,
  });
  onTestFinished(() => consumer.kill());
  consumer.start();
  await expect.poll(() => committed(name), TIMEOUT).toEqual({ generated: [1500, 1500] });

  const [listed, described] = await Promise.all([
    runTool(GROUPS_TOOL, ["--bootstrap-server", bootstrap, "--list", "--state", "stable", "--type", protocol]),
    runTool(GROUPS_TOOL, ["--bootstrap-server", bootstrap, "--describe", "--group", name]),
  ]);
  expect(listed.slice(1).map((line) => line.trim().toLowerCase().split(/ +/))).toEqual([[name, protocol, "stable"]]);
  expect(described.join("\n")).toMatch(new RegExp(`${name} +generated +1 +1500 +1500 +0 +\\S+ +${name} +${name}`));

  expect(await consumer.close()).toBe(0);
  expect((await readFile(acksFile, "utf8")).split("\n")).toHaveLength(3_001);
  links.expectApart(joinApi);
  const about = (type: string) => broker.reports.filter((report) => report.type === type && report.member === name);
  expect(about("member-removed")).toMatchObject([{ reason: "left" }]);
  expect(about("fetch-started").flatMap(({ positions }) => positions.map(({ from }) => from))).toEqual([0, 0]);
  expect(
    about("delivered")
      .flatMap(({ ranges }) => ranges)
      .reduce((sum, { from, to }) => sum + to - from, 0),
  ).toBe(3_000);
});

test("KafkaJS creates a topic, produces, consumes and commits", async () => {
  const links = await twoLinks("kafkajs");
  const kafka = new Kafka({ brokers: [links.bootstrap], logLevel: logLevel.NOTHING });
  const [manager, producer] = [kafka.admin(), kafka.producer({ idempotent: true })];
  const consumer = kafka.consumer({ groupId: "kafkajs", maxWaitTimeInMs: 200 });
  onTestFinished(() => Promise.all([manager, producer, consumer].map((client) => client.disconnect())));
  await Promise.all([manager, producer, consumer].map((client) => client.connect()));
  expect(await manager.createTopics({ topics: [{ topic: "from-kafkajs", numPartitions: 1 }] })).toBe(true);

  const produced: string[] = [];
  const generated: [unknown, unknown][] = [];
  await consumer.subscribe({ topics: ["from-kafkajs", "generated"], fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ topic, partition, message: { value, offset } }) => {
      if (topic === "generated") generated.push([JSON.parse(value), { topic, partition, offset: Number(offset) }]);
      else produced.push(String(value));
    },
  });
  const messages = lines(20).map((value) => ({ value }));
  await producer.send({ topic: "from-kafkajs", messages: messages.slice(0, 5) });
  await producer.send({ topic: "from-kafkajs", messages: messages.slice(5), compression: CompressionTypes.GZIP });
  await expect.poll(() => committed("kafkajs"), TIMEOUT).toEqual({ generated: [1500, 1500], "from-kafkajs": [20] });

  expect(produced).toEqual(lines(20));
  expect(generated).toHaveLength(3_000);
  expect(generated.map(([value]) => value)).toEqual(generated.map(([, place]) => place));
  expect((await manager.describeGroups(["kafkajs"])).groups).toMatchObject([{ state: "Stable", members: [{}] }]);
  await expect(producer.send({ topic: "generated", messages })).rejects.toThrow(/invalid topic/);
  links.expectApart("JoinGroup");
});

test("kcat produces, and consumes in a group", async () => {
  const links = await twoLinks("kcat");
  await kcat(["-b", links.bootstrap, "-P", "-t", "from-kcat"], `${lines(30).join("\n")}\n`);
  const settings = ["-X", "auto.offset.reset=earliest", "-X", "check.crcs=true"];
  const read = await kcat(["-b", links.bootstrap, ...settings, "-e", "-G", "kcat", "from-kcat", "generated"]);
  expect(read.filter((line) => line.startsWith("record"))).toEqual(lines(30));
  expect(new Set(read).size).toBe(3_030);
  expect(await committed("kcat")).toEqual({ generated: [1500, 1500], "from-kcat": [30] });
  links.expectApart("JoinGroup");
});
