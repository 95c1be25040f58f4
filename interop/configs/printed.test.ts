// Real clients start with a sample config to which a printed block was applied. What they then report must be what the
// importer reads from the same text.
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Kafka, logLevel } from "kafkajs";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { readSample } from "../../input/config-file/testing.ts";
import { writeConsumerConfig } from "../../input/config-file/write.ts";
import { CLIENTS } from "../../model/clients.ts";
import { assignorClass, CLASSIC_ONLY_SETTINGS } from "../../protocol/settings.ts";
import { confluentKafkaPython } from "../clients/examples.ts";
import { kafkaClasspath } from "../kafka/classpath.ts";
import { Jvm, javaCommand, LIGHT_FLAGS } from "../kafka/jvm.ts";
import { LabBroker } from "../wire/lab-broker.ts";
import { springClasspath } from "./spring.ts";

const HOSTNAME = "pod-7";
const CLASSIC = {
  "group.instance.id": "$member",
  "partition.assignment.strategy": ["cooperative-sticky"],
  "session.timeout.ms": 33_000,
  "heartbeat.interval.ms": 1_100,
  "max.poll.interval.ms": 77_000,
  "metadata.max.age.ms": 61_000,
};
const JAVA = { ...CLASSIC, "max.poll.records": 42 };
const KIP_848 = {
  "group.protocol": "consumer",
  ...Object.fromEntries(CLASSIC_ONLY_SETTINGS.map((key) => [key, null])),
};

let springJars: string;
let python: string;

beforeAll(async () => {
  [springJars, python] = await Promise.all([springClasspath(), confluentKafkaPython(), kafkaClasspath()]);
});

// Each test has a broker of its own, so that the members of an earlier one are not in its group.
async function start(name, changes) {
  const broker = await LabBroker.start([{ name: "scans", partitions: 6 }]);
  const folder = await mkdtemp(join(tmpdir(), "configs-"));
  onTestFinished(() => Promise.all([broker.stop(), rm(folder, { recursive: true })]).then());
  const { host, port } = await broker.listen();
  const { readBack, appliedText } = writeConsumerConfig(changes, readSample(name));
  const intended = { ...CLIENTS[readBack.client].defaults, ...readBack.settings };
  expect(intended).toMatchObject(Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== null)));
  const members = () => [
    ...new Map(
      broker.reports.filter(({ type }) => type === "member-added").map((each) => [each.memberId, each]),
    ).values(),
  ];
  return { bootstrap: `${host}:${port}`, folder, text: appliedText(), file: readBack, intended, members };
}

function launch(command, env = {}) {
  const jvm = new Jvm("The client", command, { HOSTNAME, ...env });
  onTestFinished(() => jvm.kill());
  return jvm;
}

/** The values in the last `ConsumerConfig values:` block must be the intended ones, for every modelled setting. */
function expectLogged(lines, intended) {
  const block = lines.slice(lines.findLastIndex((line) => line.includes("ConsumerConfig values:")) + 1);
  const pairs = block.slice(0, block.indexOf("")).map((line) => line.replaceAll("class ", "").trim().split(" = "));
  const { "client.id": _client, "group.instance.id": _id, "rebalance.timeout.ms": _timeout, ...settings } = intended;
  const asLogged = (value) => (Array.isArray(value) ? `[${value.map(assignorClass).join(", ")}]` : String(value));
  const expected = Object.entries(settings).map(([key, value]) => [key, asLogged(value)]);
  expect(Object.fromEntries(pairs)).toMatchObject(Object.fromEntries(expected));
}

describe("the Java client", () => {
  test.each([
    ["static and cooperative", JAVA, HOSTNAME],
    ["KIP-848", KIP_848, null],
  ])("starts with a printed .properties file: %s", async (_, changes, instanceId) => {
    const { bootstrap, folder, text, intended, members } = await start("consumer.properties", changes);
    const path = join(folder, "consumer.properties");
    await writeFile(path, text.replace("broker:9092", bootstrap));
    const command = await javaCommand("org.apache.kafka.tools.consumer.ConsoleConsumer");
    const jvm = launch([...command, "--bootstrap-server", bootstrap, "--topic", "scans", "--command-config", path]);
    await jvm.until("its join", () => members().length > 0);
    expectLogged(jvm.log, intended);
    expect(members()).toMatchObject([{ instanceId, protocol: intended["group.protocol"] }]);
  });
});

describe("Spring", () => {
  const variables = (list) => Object.fromEntries(list.map(({ name, value }) => [name, value]));
  const inFile = (name) => (text) => ({ files: { [name]: text }, env: {}, args: [] });
  // What Kubernetes, Compose or the chart would hand to the container.
  const unpack = {
    "application.properties": inFile("application.properties"),
    "application.yml": inFile("application.yml"),
    "profiles.yml": inFile("application.yml"),
    "cloud-stream.yml": inFile("application.yml"),
    "statefulset.yaml": (text) => {
      const [files, shared, , set] = parseAllDocuments(text).map((document) => document.toJS());
      const { env, args } = set.spec.template.spec.containers[1];
      const { "logback.xml": _, ...configs } = files.data;
      return { files: configs, env: { ...shared.data, ...variables(env), BATCH: shared.data.batch }, args };
    },
    "compose.yaml": (text) => {
      const entries = Object.entries(parse(text).services.parcels.environment);
      return {
        files: {},
        env: Object.fromEntries(entries.map(([key, value]) => [key, value.replace("$$", "$")])),
        args: [],
      };
    },
    "values.yaml": (text) => {
      const { config, extraEnv } = parse(text);
      return { files: { "application.yml": JSON.stringify(config) }, env: variables(extraEnv), args: [] };
    },
  };

  test.each([
    ["application.properties", JAVA],
    ["application.yml", KIP_848],
    ["profiles.yml", JAVA],
    // With so few changes, the sample's own layers decide the other values.
    ["cloud-stream.yml", { "group.instance.id": "$member", "metadata.max.age.ms": 61_000 }],
    ["statefulset.yaml", JAVA],
    ["compose.yaml", JAVA],
    ["values.yaml", JAVA],
  ])("starts with a printed %s", async (name, changes) => {
    const { bootstrap, folder, text, file, intended, members } = await start(name, changes);
    const { files, env, args } = unpack[name](text);
    for (const [fileName, content] of Object.entries(files)) await writeFile(join(folder, fileName), content);
    const main = file.framework === "Spring Boot" ? "Listener" : "Binding";
    const own = [`--spring.config.location=${folder}/`, `--spring.kafka.bootstrap-servers=${bootstrap}`];
    const noTopics = "--spring.cloud.stream.kafka.binder.auto-create-topics=false";
    const jvm = launch(["java", ...LIGHT_FLAGS, "-cp", springJars, main, ...own, noTopics, ...args], env);
    const count = file.concurrency ?? 1;
    await jvm.until("its consumers' joins", () => members().length >= count);

    expectLogged(jvm.output, intended);
    const ids = Array.from({ length: count }, (_, index) =>
      intended["group.instance.id"] ? `${HOSTNAME}-${index}` : null,
    );
    expect(
      members()
        .map(({ instanceId }) => instanceId)
        .sort(),
    ).toEqual(ids);
    const container = await jvm.until("its container's settings", () =>
      jvm.output.find((line) => line.startsWith("container ")),
    );
    expect(container).toBe(
      `container ${file.app.commit === "per-record" ? "RECORD" : "BATCH"} ${file.app.idleBetweenPollsMs}`,
    );
  });
});

describe("librdkafka", () => {
  // With debug=conf it logs every setting that differs from its default.
  const program = (settings, bootstrap) => `
import json, types
import confluent_kafka
os = types.SimpleNamespace(environ={"BROKERS": ""})
Producer = dict
def Consumer(settings):
    real = confluent_kafka.Consumer({**settings, "bootstrap.servers": "${bootstrap}", "debug": "conf"})
    real.subscribe(["scans"])
    while not real.assignment():
        real.poll(0.1)
${settings}`;

  test.each([
    ["librdkafka.json", (text) => `Consumer(json.loads(${JSON.stringify(text)}))`, CLASSIC],
    ["python.txt", (text) => text, CLASSIC],
    ["librdkafka.json", (text) => `Consumer(json.loads(${JSON.stringify(text)}))`, KIP_848],
  ])("starts with a printed %s, %#", async (name, asPython, changes) => {
    const { bootstrap, text, members } = await start(name, changes);
    // The writer says that the application must fill in the name.
    const settings = asPython(text.replace(`\${HOSTNAME}`, HOSTNAME));
    const { stderr } = await promisify(execFile)(python, ["-c", program(settings, bootstrap)], { timeout: 60_000 });
    if (changes === KIP_848) return expect(members()).toMatchObject([{ protocol: "consumer" }]);
    expect(members()).toMatchObject([{ instanceId: HOSTNAME, sessionTimeoutMs: 33_000, rebalanceTimeoutMs: 77_000 }]);
    expect(stderr).toContain("partition.assignment.strategy = cooperative-sticky");
    expect(stderr).toContain("heartbeat.interval.ms = 1100");
    expect(stderr).toContain("topic.metadata.refresh.interval.ms = 61000");
  });
});

describe("KafkaJS", () => {
  test.each([
    ["kafkajs.json", (text) => JSON.parse(text).consumer],
    ["kafkajs.txt", (text) => new Function(`return ${/\.consumer\((.*?)\);/s.exec(text)[1]}`)()],
  ])("starts with a printed %s", async (name, optionsIn) => {
    const changes = {
      "session.timeout.ms": 33_000,
      "rebalance.timeout.ms": 77_000,
      "heartbeat.interval.ms": 1_100,
      "fetch.max.wait.ms": 50,
    };
    const { bootstrap, text, members } = await start(name, changes);
    const consumer = new Kafka({ brokers: [bootstrap], logLevel: logLevel.NOTHING }).consumer(optionsIn(text));
    await consumer.connect();
    await consumer.subscribe({ topic: "scans" });
    await consumer.run({ eachMessage: async () => {} });
    await expect.poll(members).toMatchObject([{ sessionTimeoutMs: 33_000, rebalanceTimeoutMs: 77_000 }]);
    await consumer.disconnect();
  });
});
