// Each real client produces, and runs unmodified as a scenario's members.
import { join } from "node:path";
import { Kafka, logLevel } from "kafkajs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { Workbench } from "../../cli/testing.ts";
import { runScenario, startLab } from "../../library/index.ts";
import { driverCommand } from "../kafka/consumer.ts";
import { Jvm, javaCommand } from "../kafka/jvm.ts";
import { exampleCommand } from "./examples.ts";
import { goClients } from "./go.ts";

const bench = new Workbench();
let consumers: Record<string, [string, ...string[]]>;

beforeAll(async () => {
  const [java, librdkafka, go] = await Promise.all([driverCommand(), exampleCommand("librdkafka"), goClients()]);
  const kafkajs = await exampleCommand("kafkajs");
  consumers = { java, librdkafka, kafkajs, "franz-go": [join(go, "franz")], sarama: [join(go, "sarama")] };
});
afterAll(() => bench.remove());

const PROTOCOLS = {
  classic: { "session.timeout.ms": 4_000, "heartbeat.interval.ms": 1_000 },
  consumer: { "group.protocol": "consumer" },
};

const COORDINATOR = {
  "group.initial.rebalance.delay.ms": 0,
  "group.min.session.timeout.ms": 4_000,
  "group.consumer.min.session.timeout.ms": 4_000,
  "group.consumer.session.timeout.ms": 4_000,
  "group.consumer.min.heartbeat.interval.ms": 1_000,
  "group.consumer.heartbeat.interval.ms": 1_000,
};

function play(client: string, name: string, scenario: object) {
  const common = { drain: "30s", topics: { orders: { partitions: 4, rate: 20 } }, coordinator: COORDINATOR };
  const file = bench.write(`${name}.yaml`, JSON.stringify({ ...common, ...scenario }));
  return runScenario(join(bench.folder, file), { command: consumers[client] });
}

function pool(protocol: string, client: string, count: number, more = {}): object {
  const config = { ...PROTOCOLS[protocol], "fetch.max.wait.ms": 200, ...more };
  return { client, count, config, app: { commit: "sync" } };
}

// A busy machine makes a run `disturbed`, so these go by what happened and not by the verdict.
describe.concurrent("as a scenario's members", () => {
  test("KafkaJS sees one broker unless a step needs two, and so loses its session to a slow record", async () => {
    const scenario = {
      duration: "12s",
      topics: { orders: { partitions: 1, rate: 1 } },
      coordinator: COORDINATOR,
      members: { worker: pool("classic", "app", 1) },
    };
    const file = join(bench.folder, bench.write("slow-record.yaml", JSON.stringify(scenario)));
    const { metrics } = await runScenario(file, { command: ["env", "WORK_MS=7000", ...consumers.kafkajs] });
    expect(metrics.evictions.sessionTimeout).toBeGreaterThanOrEqual(1);
  });

  test.for([
    ["java", "classic"],
    ["librdkafka", "classic"],
    ["java", "consumer"],
    ["librdkafka", "consumer"],
    ["kafkajs", "classic"],
    ["franz-go", "classic"],
    ["sarama", "classic"],
  ])("%s (%s) recovers from a pause, a partition and a kill, and loses nothing", async ([client, protocol]) => {
    const summary = await play(client, `${client}-${protocol}`, {
      duration: "48s",
      members: { worker: pool(protocol, "app", 2) },
      timeline: [
        { at: "15s", do: "pause", target: "worker-0", for: "6s" },
        { at: "28s", do: "isolate", target: "worker-1", for: "6s" },
        { at: "41s", do: "kill", target: "worker-0" },
      ],
    });
    const { evictions, metrics, assignment, violations, reasons } = summary;
    expect(
      evictions.map(({ member, kind, fault }) => [member, kind, fault?.kind]),
      reasons.join("\n"),
    ).toEqual([
      ["worker-0", "sessionTimeout", "pause"],
      ["worker-1", "sessionTimeout", "isolate"],
      ["worker-0", "sessionTimeout", "kill"],
    ]);
    expect({ assignment, violations }).toEqual({
      assignment: { "worker-1": { orders: [0, 1, 2, 3] } },
      violations: [],
    });
    expect(metrics).toMatchObject({ unrecovered: 0, lag: { final: 0 }, records: { skipped: 0, undecided: 0 } });
    expect(metrics.records.processed).toBeGreaterThan(20 * 30);
    // No partition can recover from the kill before the session has ended.
    expect(metrics.recoveryMs.max).toBeGreaterThan(3_000);
  });

  test.for([
    ["classic", { "partition.assignment.strategy": "cooperative-sticky" }],
    ["consumer", {}],
  ])("Java and the lab's members share a group (%s), and each takes over from the other", async ([protocol, more]) => {
    const { evictions, metrics, assignment, violations } = await play("java", `mixed-${protocol}`, {
      duration: "36s",
      members: { real: pool(protocol, "app", 1, more), model: pool(protocol, "java", 1, more) },
      timeline: [
        { at: "15s", do: "pause", target: "real", for: "8s" },
        { at: "29s", do: "kill", target: "model" },
      ],
    });
    expect(evictions.map(({ member }) => member)).toEqual(["real-0", "model-0"]);
    expect({ assignment, violations }).toEqual({ assignment: { "real-0": { orders: [0, 1, 2, 3] } }, violations: [] });
    // Two partitions go to the lab's member and back, and then its own follow.
    expect(metrics.partitionsMoved).toBeGreaterThanOrEqual(6);
    expect(metrics).toMatchObject({ unrecovered: 0, lag: { final: 0 }, records: { skipped: 0 } });
  });

  test("Java's reason for leaving shows that its poll timer expired", async () => {
    const slowRecords = [{ topic: "orders", partition: 0, offset: 5, takesMs: 600_000 }];
    const members = { worker: pool("classic", "app", 1, { "max.poll.interval.ms": 4_000 }) };
    consumers.stuck = ["env", `DRIVER_APP=${JSON.stringify({ slowRecords })}`, ...consumers.java];
    const { metrics } = await play("stuck", "stuck", { duration: "25s", drain: 0, warmup: 0, members });
    expect(metrics).toMatchObject({ evictions: { maxPoll: 1, sessionTimeout: 0 }, causes: { "max-poll": 1 } });
  });
});

const VALUES = Array.from({ length: 20 }, (_, index) => `value-${index}`);

const PYTHON_PRODUCER = `
import os, sys
from confluent_kafka import Producer
producer = Producer({"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], "enable.idempotence": True})
for value in sys.argv[1:]: producer.produce(os.environ["KAFKA_TOPICS"], value)
sys.exit(producer.flush(30))`;

test.concurrent.for(["java", "librdkafka", "kafkajs", "franz-go", "sarama"])(
  "what %s produces is read back",
  async (client, { onTestFinished }) => {
    const lab = await startLab({ topics: { mail: { partitions: 3 } }, coordinator: COORDINATOR });
    const kafka = new Kafka({ brokers: [lab.bootstrap], logLevel: logLevel.NOTHING });
    const reader = kafka.consumer({ groupId: "reader", maxWaitTimeInMs: 100 });
    onTestFinished(() => reader.disconnect().finally(lab.close));

    if (client === "kafkajs") {
      const producer = kafka.producer();
      await producer.connect();
      await producer.send({ topic: "mail", messages: VALUES.map((value) => ({ value })) });
      await producer.disconnect();
    } else {
      const tool = [...(await javaCommand("org.apache.kafka.tools.ConsoleProducer")), "--topic", "mail"];
      const command = {
        java: [...tool, "--bootstrap-server", lab.bootstrap],
        librdkafka: [consumers.librdkafka[0], "-c", PYTHON_PRODUCER, ...VALUES],
      }[client] ?? [...consumers[client], ...VALUES];
      const producer = new Jvm(client, command, { KAFKA_BOOTSTRAP_SERVERS: lab.bootstrap, KAFKA_TOPICS: "mail" });
      producer.input.end(VALUES.join("\n"));
      expect(await producer.exited, producer.log.join("\n")).toBe(0);
    }

    const read: string[] = [];
    await reader.subscribe({ topics: ["mail"], fromBeginning: true });
    await reader.run({ eachMessage: async ({ message }) => void read.push(String(message.value)) });
    await vi.waitFor(() => expect(read.toSorted()).toEqual(VALUES.toSorted()), 30_000);
  },
);
