// What real services and admin tools do around their consumers, against the lab's Kafka listener.
import { spawn } from "node:child_process";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { BrokerConnection } from "../../gateway/client/broker-connection.ts";
import { countRecords } from "../../model/ranges.ts";
import { readBatchHeader } from "../../protocol/wire/record-batch.ts";
import { kafkaClasspath } from "../kafka/classpath.ts";
import { Jvm, javaCommand, runTool } from "../kafka/jvm.ts";
import { kcat } from "./kcat.ts";
import { LabBroker } from "./lab-broker.ts";

const TIMEOUT = { timeout: 60_000 };
const COMPRESSIONS = ["gzip", "snappy", "lz4", "zstd"];
const OUTPUTS = ["java", "kcat"].flatMap((client) =>
  COMPRESSIONS.map((codec, index) => ({ client, codec, compression: index + 1, topic: `${client}-${codec}` })),
);
const RECORDS = 2_000;
// biome-ignore lint/suspicious/noTemplateCurlyInString: These are the placeholders of a records file.
const ORDER = { key: "key-${n}", value: `{"id":"\${id}","note":"${"für Zoë ".repeat(20)}"}`, headers: [["n", "${n}"]] };

let broker: LabBroker;
let admin: BrokerConnection;
let bootstrap: string;
let orders: string[];

const reports = (type: string, fields = {}) =>
  broker.reports.filter((each) => each.type === type && Object.entries(fields).every(([key, is]) => each[key] === is));
const tool = (name: string, args: string) =>
  runTool(`org.apache.kafka.tools.${name}`, ["--bootstrap-server", bootstrap, ...args.split(" ")]);

beforeAll(async () => {
  await kafkaClasspath();
  const topics = [
    { name: "orders", partitions: 1, backlog: RECORDS, records: [ORDER] },
    ...OUTPUTS.map(({ topic }) => ({ name: topic, partitions: 1 })),
  ];
  broker = await LabBroker.start(topics, {}, { runId: "run", doneTopics: OUTPUTS.map(({ topic }) => topic) });
  const address = await broker.listen();
  bootstrap = `${address.host}:${address.port}`;
  admin = await BrokerConnection.connect(address);
  orders = await kcat(["-b", bootstrap, "-X", "check.crcs=true", "-C", "-t", "orders", "-e", "-f", "%k %h %s\n"]);
});
afterAll(async () => {
  admin?.close();
  await broker?.stop();
});

test("a real consumer reads the user's own keys, headers and values", () => {
  expect(orders).toHaveLength(RECORDS);
  expect(orders[41]).toMatch(/^key-42 n=42 \{"id":"[\da-f-]{36}","note":"(für Zoë )+"\}$/);
});

test.for(OUTPUTS)("the ids in $codec batches from $client are found", async ({ client, codec, compression, topic }) => {
  const input = `${orders.join("\n")}\n`;
  if (client === "kcat") {
    await kcat(["-b", bootstrap, "-P", "-t", topic, "-z", codec, "-X", "linger.ms=200"], input);
  } else {
    // A batch this large has several blocks in snappy and lz4.
    const args = [
      "--bootstrap-server",
      bootstrap,
      "--topic",
      topic,
      "--compression-codec",
      codec,
      "--batch-size",
      "300000",
    ];
    const producer = new Jvm("producer", [...(await javaCommand("org.apache.kafka.tools.ConsoleProducer")), ...args]);
    producer.input.end(input);
    expect(await producer.exited).toBe(0);
  }
  const found = () => reports("batch-produced", { topic }).flatMap(({ ids }) => ids);
  await expect.poll(() => countRecords(found())).toBe(RECORDS);
  expect(found().map(({ from }) => from)).toEqual([0, ...found().map(({ to }) => to)].slice(0, -1));

  const [largest] = reports("batch-produced", { topic }).sort((a, b) => b.to - b.from - (a.to - a.from));
  const { responses } = await admin.sendVersion("Fetch", 12, {
    topics: [{ topic, partitions: [{ fetchOffset: largest.from }] }],
  });
  expect(readBatchHeader(responses[0].partitions[0].records)).toMatchObject({ compression });
});

test("kafka-topics creates, grows, describes and deletes a topic", async () => {
  const topics = (args: string) => tool("TopicCommand", `--topic audit ${args}`);
  await topics("--create --partitions 2 --replication-factor 3 --config cleanup.policy=compact");
  await topics("--alter --partitions 5");
  const described = await topics("--describe");
  expect(described[0]).toMatch(/Topic: audit\s.*PartitionCount: 5\s.*Configs: cleanup.policy=compact$/);
  expect(described.filter((line) => /Partition: \d\s+Leader: 1/.test(line))).toHaveLength(5);
  await topics("--delete");
  const { topics: left } = await admin.sendVersion("Metadata", 12, { topics: null });
  expect(left.map(({ name }) => name)).not.toContain("audit");
  expect(reports("request-refused", { byLab: true })).toEqual([]);
});

test("kafka-consumer-groups deletes a group's offsets, and then the group", async () => {
  const groups = (args: string) => tool("consumer.group.ConsumerGroupCommand", `--group old ${args}`);
  await kcat(["-b", bootstrap, "-X", "auto.offset.reset=earliest", "-e", "-G", "old", "orders"]);
  expect(reports("client-settings", { group: "old" })).toMatchObject([
    { protocol: "classic", assignors: ["range", "roundrobin"], sessionTimeoutMs: 45_000, rebalanceTimeoutMs: 300_000 },
  ]);
  expect((await groups("--delete-offsets --topic orders")).join("\n")).toMatch(/orders +0 +Successful/);
  expect(reports("offsets-deleted")).toMatchObject([{ group: "old", offsets: [{ committed: RECORDS }] }]);
  expect((await groups("--delete")).join("\n")).toMatch(/was successful/);
  expect((await admin.sendVersion("ListGroups", 5, {})).groups).toEqual([]);
});

test("a producer creates its topic by using it", async () => {
  await kcat(["-b", bootstrap, "-P", "-t", "unannounced"], "hello\n");
  expect(await kcat(["-b", bootstrap, "-C", "-t", "unannounced", "-e"])).toEqual(["hello"]);
});

test.for([
  ["transactional.id=tx", /no transactions/],
  ["security.protocol=ssl", /uses TLS/],
  ["security.protocol=sasl_plaintext sasl.mechanism=PLAIN sasl.username=u sasl.password=p", /no SASL/],
  ["api.version.request=false broker.version.fallback=0.9.0", /version 1 of Produce/],
])("a producer with %s is named with the reason for its refusal", async ([settings, message]) => {
  const member = settings.split(" ")[0];
  const { host, port } = await broker.listen(member);
  const args = [
    "-b",
    `${host}:${port}`,
    "-P",
    "-t",
    "kcat-gzip",
    ...settings.split(" ").flatMap((each) => ["-X", each]),
  ];
  const producer = spawn("kcat", args, { stdio: ["pipe", "ignore", "ignore"] });
  onTestFinished(() => void producer.kill("SIGKILL"));
  producer.stdin.end("hello\n");
  await expect.poll(() => reports("request-refused", { member, byLab: true })[0]?.message, TIMEOUT).toMatch(message);
});

test("a share consumer, which would give up silently if its API were not advertised, is named too", async () => {
  const command = await javaCommand("org.apache.kafka.tools.consumer.ConsoleShareConsumer");
  const consumer = new Jvm("share consumer", [...command, "--bootstrap-server", bootstrap, "--topic", "orders"]);
  onTestFinished(() => consumer.kill());
  await expect
    .poll(() => reports("request-refused", { api: "ShareGroupHeartbeat" })[0], TIMEOUT)
    .toMatchObject({ byLab: true });
});
