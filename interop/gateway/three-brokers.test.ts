// The gateway in front of three real brokers: its guard, and a rolling restart under three kinds of client.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Kafka as KafkaJs, logLevel } from "kafkajs";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { Workbench } from "../../cli/testing.ts";
import { batchOf } from "../../coordinator/wire/testing.ts";
import { BrokerConnection } from "../../gateway/client/broker-connection.ts";
import { KafkaClient } from "../../gateway/client/kafka-client.ts";
import { TestGateway } from "../../gateway/passthrough/testing.ts";
import { RETIRED_TRANSACTION_TIMEOUT_MS } from "../../model/control.ts";
import { EmbeddedNetwork } from "../../netsim/embedded-network.ts";
import { freePort, startToxiproxy } from "../../netsim/toxiproxy-server.ts";
import { Code, errorName } from "../../protocol/errors.ts";
import { Reaper } from "../../runner/live/reaper.ts";
import { exampleCommand } from "../clients/examples.ts";
import { type Kafka, startCluster } from "../kafka/broker.ts";
import { driverCommand } from "../kafka/consumer.ts";
import { toxiproxyBinDir } from "../toxiproxy/build.ts";
import { kcat } from "../wire/kcat.ts";

const bench = new Workbench();
const network = new EmbeddedNetwork(1);
const reaper = new Reaper();
let brokers: Kafka[] = [];

beforeAll(async () => {
  brokers = await startCluster(3, {
    "auto.create.topics.enable": true,
    "default.replication.factor": 3,
    "group.initial.rebalance.delay.ms": 0,
    "transaction.state.log.num.partitions": 1,
    "broker.heartbeat.interval.ms": 500,
    // A restarted broker may have to wait for its old session to end before it can register.
    "broker.session.timeout.ms": 9_000,
  });
});
afterAll(async () => {
  await bench.remove();
  await network.close();
  await reaper.close();
  await Promise.all(brokers.map((broker) => broker.stop()));
});

function kafkaJsAt({ host, port }) {
  return new KafkaJs({ brokers: [`${host}:${port}`], logLevel: logLevel.NOTHING, retry: { retries: 10 } });
}

/** The names of the errors anywhere in a reply. */
function errorsIn(reply): string[] {
  const codes = Array.from(JSON.stringify(reply).matchAll(/rrorCode":(-?[1-9]\d*)/g), ([, code]) => Number(code));
  return [...new Set(codes.map(errorName))];
}

test("a program changes nothing that was there before, and what it creates is claimed", async () => {
  const owner = kafkaJsAt(brokers[0].address);
  const admin = owner.admin();
  await admin.connect();
  await admin.createTopics({ topics: [{ topic: "theirs", numPartitions: 1 }], waitForLeaders: false });
  await kcat(["-b", brokers[0].bootstrap, "-P", "-t", "theirs"], "a\nb\n");
  const direct = new KafkaClient([brokers[0].address], "owner");
  const offsets = [{ name: "theirs", partitions: [{ partitionIndex: 0, committedOffset: 1 }] }];
  await direct.sendToCoordinator("theirs", "OffsetCommit", { groupId: "theirs", topics: offsets }, ({ topics }) => [
    topics[0].partitions[0].errorCode,
  ]);
  const begin = async (client, transactionalId, transactionTimeout = 60_000) => {
    const producer = client.producer({ transactionalId, transactionTimeout });
    await producer.connect();
    return { producer, transaction: await producer.transaction() };
  };
  const theirs = await begin(owner, "theirs");
  await (await begin(owner, "retired", RETIRED_TRANSACTION_TIMEOUT_MS)).producer.disconnect();
  const state = async () => ({
    records: await admin.fetchTopicOffsets("theirs"),
    committed: await admin.fetchOffsets({ groupId: "theirs", topics: ["theirs"] }),
    configs: await admin.describeConfigs({ resources: [{ type: 2, name: "theirs", configNames: ["retention.ms"] }] }),
  });
  const before = await state();
  expect(before).toMatchObject({ records: [{ high: "2" }], committed: [{ partitions: [{ offset: "1" }] }] });

  const gateway = new TestGateway([brokers[0].address], network);
  const bootstrap = await gateway.bootstrapOf("m");
  const proxied = `${bootstrap.host}:${bootstrap.port}`;
  await expect(kcat(["-b", proxied, "-P", "-t", "theirs"], "c\n")).rejects.toThrow("Topic authorization failed");
  await expect(kcat(["-b", proxied, "-G", "theirs", "-e", "theirs"])).rejects.toThrow("Group authorization failed");
  expect(await kcat(["-b", proxied, "-C", "-e", "-t", "theirs"])).toEqual(["a", "b"]);

  const connection = await BrokerConnection.open(bootstrap, "program");
  const [{ topicId }] = (await direct.metadata(["theirs"])).topics;
  const partitionData = [{ records: batchOf([{}]) }];
  const topics = [{ name: "theirs", count: 5, partitions: [{ offset: 1, replicas: [1] }] }];
  const resources = [{ resourceType: 2, resourceName: "theirs", configs: [{ name: "retention.ms", value: "1" }] }];
  const attempts = {
    TOPIC: [
      ["Produce", 13, { acks: -1, topicData: [{ topicId, partitionData }] }],
      ["DeleteTopics", 6, { topics: [{ topicId }] }],
      ["DeleteTopics", 5, { topicNames: ["theirs", "__consumer_offsets"] }],
      ["DeleteRecords", 2, { topics }],
      ["CreatePartitions", 3, { topics }],
      ["AlterPartitionReassignments", 1, { topics }],
      ["AlterConfigs", 2, { resources }],
      ["IncrementalAlterConfigs", 1, { resources }],
    ],
    GROUP: [
      ["OffsetCommit", 9, { groupId: "theirs", topics }],
      ["TxnOffsetCommit", 5, { transactionalId: "unused", groupId: "theirs", topics }],
      ["OffsetDelete", 0, { groupId: "theirs", topics }],
      ["DeleteGroups", 2, { groupsNames: ["theirs"] }],
      ["ConsumerGroupHeartbeat", 1, { groupId: "theirs" }],
      ["StreamsGroupHeartbeat", 0, { groupId: "theirs" }],
    ],
    TRANSACTIONAL_ID: [["InitProducerId", 5, { transactionalId: "theirs", transactionTimeoutMs: 1_000 }]],
    CLUSTER: [
      ["CreateAcls", 3, { creations: [{}] }],
      ["IncrementalAlterConfigs", 1, { resources: [{ resourceType: 4 }] }],
      ["UnregisterBroker", 0, {}],
    ],
  };
  for (const [kind, requests] of Object.entries(attempts)) {
    for (const [api, version, body] of requests) {
      expect(errorsIn(await connection.sendVersion(api, version, body)), api).toEqual([`${kind}_AUTHORIZATION_FAILED`]);
      expect(gateway.reportsOf("request-refused")).toContainEqual(expect.objectContaining({ api, byLab: true }));
    }
  }
  expect(await state()).toEqual(before);
  // Their producer was not fenced.
  await theirs.transaction.send({ topic: "theirs", messages: [{ value: "c" }] });
  await theirs.transaction.commit();

  const program = kafkaJsAt(bootstrap);
  const ours = await begin(program, "retired");
  await kcat(["-b", proxied, "-P", "-t", "automatic"], "a\n");
  const made = await connection.send("CreateTopics", {
    topics: [{ name: "made", numPartitions: 3, replicationFactor: 3 }],
  });
  expect(made.topics[0].errorCode).toBe(Code.NONE);
  await ours.transaction.send({ topic: "automatic", messages: [{ value: "b" }] });
  const sent = [{ topic: "theirs", partitions: [{ partition: 0, offset: "2" }] }];
  await ours.transaction.sendOffsets({ consumerGroupId: "ours", topics: sent });
  await ours.transaction.commit();
  expect(gateway.reportsOf("name-claimed").map(({ kind, name }) => `${kind} ${name}`)).toEqual([
    "transactional-id retired",
    "topic automatic",
    "topic made",
    "group ours",
  ]);
  expect(gateway.observed.map(({ api }) => api)).toEqual(expect.arrayContaining(["TxnOffsetCommit", "EndTxn"]));
  const programAdmin = program.admin();
  await programAdmin.connect();
  expect((await programAdmin.listGroups()).groups.map(({ groupId }) => groupId).sort()).toEqual(["ours", "theirs"]);

  connection.close();
  direct.close();
  await Promise.all([admin, programAdmin, theirs.producer, ours.producer].map((client) => client.disconnect()));
});

/** How each client logs the port of every connection that it opens. */
const DIALS = {
  java: /Initiating connection to node [^ ]+:(\d+) /g,
  librdkafka: /Connecting to ipv4#[\d.]+:(\d+)/g,
  kafkajs: /connect: attempting to connect to [\d.]+:(\d+)/g,
};

/** A script that runs the client after which its member is named, with that logging on. */
async function clientScript(): Promise<string> {
  const quoted = (words) => words.map((word) => `'${word}'`).join(" ");
  const [python, consumer] = await exampleCommand("librdkafka");
  const withDebug = `import confluent_kafka as k, runpy; C = k.Consumer; k.Consumer = lambda c: C(c | {"debug": "broker"}); runpy.run_path("${consumer}", run_name="__main__")`;
  return bench.write(
    "client.sh",
    `case $MEMBER_NAME in
      java*) exec ${quoted(await driverCommand({ debug: ["org.apache.kafka.clients.NetworkClient"] }))};;
      librdkafka*) exec ${quoted([python, "-c", withDebug])};;
      *) NODE_DEBUG=net exec ${quoted(await exampleCommand("kafkajs"))};;
    esac`,
  );
}

test("a rolling restart is survived and shown, and every client dials only its own proxies", async () => {
  vi.stubEnv("PATH", `${toxiproxyBinDir()}:${process.env.PATH}`);
  const toxiproxy = await startToxiproxy(
    await freePort(),
    (pid) => reaper.adopt(pid),
    () => {},
  );
  const pool = (name) => ({ client: "app", config: { "group.id": name, "auto.offset.reset": "earliest" } });
  const members = { ...Object.fromEntries(Object.keys(DIALS).map((name) => [name, pool(name)])), lab: { count: 2 } };
  // A step on one link gives each client both links. The run ends long before it.
  const timeline = [{ at: "9m", do: "reset", target: "lab", link: "coordinator" }];
  const scenario = { duration: "10m", topics: { orders: { partitions: 6, rate: 30 } }, members, timeline };
  const out = join(bench.folder, "rolling");
  const cluster = brokers.map(({ bootstrap }) => bootstrap).join(",");
  const options = ["--json", "--out", out, "--kafka", cluster, "--toxiproxy", toxiproxy.url];
  const run = bench.start(
    "run",
    bench.write("rolling.yaml", JSON.stringify(scenario)),
    ...options,
    "--",
    "sh",
    await clientScript(),
  );

  const events = () =>
    readFileSync(join(out, "events.jsonl"), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const until = (check) => vi.waitFor(() => check(events()), { timeout: 90_000, interval: 500 });
  /** Every program is sent a record that was written after the log's last event. A partition gets five a second. */
  const allCatchUp = async () => {
    let offset = null;
    await until((log) => {
      offset ??= (log.at(-1).atMs / 1000) * 5;
      const ahead = log.filter(({ type, ranges }) => type === "delivered" && ranges.some(({ to }) => to > offset));
      expect(new Set(ahead.map(({ member }) => member)).size).toBe(3);
    });
  };
  let proxies = [];
  try {
    await allCatchUp();
    for (const [index, broker] of brokers.entries()) {
      const shows = (type) =>
        until((log) => expect(log).toContainEqual(expect.objectContaining({ type, broker: index + 1 })));
      broker.jvm.signal("SIGTERM");
      await Promise.all([broker.jvm.exited, shows("broker-left")]);
      await Promise.all([broker.startAgain(), shows("broker-joined")]);
      const isInSync = async () =>
        expect((await kcat(["-b", cluster, "-L"])).join("\n")).not.toMatch(/isrs: \d(,\d)?$/m);
      await vi.waitFor(isInSync, { timeout: 60_000, interval: 500 });
    }
    await allCatchUp();
    proxies = Object.values(await (await fetch(`${toxiproxy.url}/proxies`)).json());
  } finally {
    run.child.kill("SIGINT");
    await run.finished;
    await toxiproxy.release();
  }

  const summary = JSON.parse((await run.finished).stdout);
  expect(summary.metrics.records.skipped).toBe(0);
  const away = summary.findings.filter(({ kind }) => kind === "broker-away");
  expect(away.map(({ count }) => count)).toEqual([3, 3, 3, 3]);
  const lastReturnMs = events().findLast(({ type }) => type === "broker-joined").atMs;
  const working = events().filter(({ type, endMs }) => type === "processed" && endMs > lastReturnMs);
  expect(new Set(working.map(({ member }) => member)).size).toBe(5);

  for (const [client, pattern] of Object.entries(DIALS)) {
    const log = readFileSync(join(out, "members", `${client}-0.log`), "utf8");
    const dialled = [...new Set(Array.from(log.matchAll(pattern), ([, port]) => port))];
    const links = dialled.map((port) => {
      const name = proxies.find(({ listen }) => listen.endsWith(`:${port}`))?.name ?? `no proxy at ${port}`;
      return name.replace(/^rebalance-lab_|_[^_]+$/g, "");
    });
    const on = (link) => links.filter((name) => name === `${client}-0_${link}`).length;
    expect(on("data") + on("coordinator"), links.join()).toBe(links.length);
    // The bootstrap address and each broker, and at least two coordinators in turn.
    expect(on("data"), client).toBe(4);
    expect(on("coordinator"), client).toBeGreaterThanOrEqual(2);
  }
});
