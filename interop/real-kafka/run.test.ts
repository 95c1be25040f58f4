// `--kafka` as users call it, on one real broker: what a run leaves there, and what the loss check makes of transactions.
import { once } from "node:events";
import { copyFileSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { type Admin, Kafka as KafkaJs, logLevel, Partitioners } from "kafkajs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Workbench } from "../../cli/testing.ts";
import { KafkaClient } from "../../gateway/client/kafka-client.ts";
import { parseScenario } from "../../input/scenario/load.ts";
import { ID_PLACEHOLDER } from "../../model/record-ids.ts";
import { createTopics, deleteTopics } from "../../runner/kafka/cluster-names.ts";
import { RunResources } from "../../runner/kafka/run-resources.ts";
import { packagePath } from "../../util/package.ts";
import { type Kafka, listenOnLoopback, startKafka } from "../kafka/broker.ts";
import { LIGHT_FLAGS } from "../kafka/jvm.ts";
import { billingCommand } from "../services/billing.ts";
import { EXAMPLE, exampleJar } from "../services/invoice-service.ts";
import { kcat } from "../wire/kcat.ts";

const SESSION_MS = 3_000;
const STABLE = /Stable after/;
const KAFKAJS_SERVICE = [process.execPath, packagePath("cli", "test-service.mjs"), "produce"];

const bench = new Workbench();
let kafka: Kafka;
let admin: Admin;
let onKafka: string[];
const securedListeners = { tls: "", sasl: "" };

async function freeAddress(): Promise<string> {
  const server = createServer();
  const { host, port } = await listenOnLoopback(server);
  await once(server.close(), "close");
  return `${host}:${port}`;
}

/** All that is on the cluster, apart from Kafka's own topics, as another client sees it. */
async function contents() {
  const topics = (await admin.listTopics()).filter((name) => !name.startsWith("__")).sort();
  const groups = (await admin.listGroups()).groups.map(({ groupId }) => groupId).sort();
  const offsets = await admin.fetchOffsets({ groupId: "accounting" });
  return { topics, groups, offsets, records: await kcat(["-C", "-e", "-q", "-b", kafka.bootstrap, "-t", "ledger"]) };
}

let before: Awaited<ReturnType<typeof contents>>;

beforeAll(async () => {
  Object.assign(securedListeners, { tls: await freeAddress(), sasl: await freeAddress() });
  const timers = (kind: string) => ({
    [`group.${kind}.session.timeout.ms`]: SESSION_MS,
    [`group.${kind}.min.session.timeout.ms`]: SESSION_MS,
    [`group.${kind}.heartbeat.interval.ms`]: 1_000,
    [`group.${kind}.min.heartbeat.interval.ms`]: 1_000,
  });
  kafka = await startKafka(
    {
      ...timers("streams"),
      "group.initial.rebalance.delay.ms": 200,
      "group.min.session.timeout.ms": SESSION_MS,
      "transaction.state.log.num.partitions": 1,
      "transaction.state.log.replication.factor": 1,
      "transaction.state.log.min.isr": 1,
      "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
      "listener.security.protocol.map":
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
      "sasl.enabled.mechanisms": "PLAIN",
      "listener.name.sasl_plaintext.plain.sasl.jaas.config":
        "org.apache.kafka.common.security.plain.PlainLoginModule required;",
    },
    { moreListeners: [`SSL://${securedListeners.tls}`, `SASL_PLAINTEXT://${securedListeners.sasl}`] },
  );
  onKafka = ["--kafka", kafka.bootstrap];
  admin = new KafkaJs({ brokers: [kafka.bootstrap], logLevel: logLevel.NOTHING }).admin();
  await admin.connect();
  await admin.createTopics({ topics: [{ topic: "ledger", numPartitions: 1 }], waitForLeaders: false });
  await kcat(["-P", "-b", kafka.bootstrap, "-t", "ledger"], "one\ntwo\n");
  await admin.setOffsets({ groupId: "accounting", topic: "ledger", partitions: [{ partition: 0, offset: "1" }] });
  before = await contents();
  bench.write("ids.jsonl", JSON.stringify({ key: ID_PLACEHOLDER, value: { order: ID_PLACEHOLDER } }));
});

afterAll(async () => {
  bench.remove();
  await admin?.disconnect();
  await kafka?.stop();
});

function scenario(name: string, file: object): string {
  return bench.write(`${name}.yaml`, JSON.stringify(file));
}

/** The lab's own members, under the names of what is on the cluster already. */
function ledgerScenario(name: string, rest: object, config: object = {}): string {
  const topics = { ledger: { partitions: 2, rate: 100, backlog: 50 } };
  const members = { worker: { count: 1, config: { "group.id": "accounting", ...config } } };
  return scenario(name, { duration: "2m", topics, members, ...rest });
}

function serviceScenario(): string {
  const topics = { orders: { partitions: 2, rate: 20, records: "ids.jsonl" }, invoices: { partitions: 1 } };
  return scenario("service", {
    duration: "2m",
    topics,
    members: { worker: { count: 1, done: { topics: ["invoices"] } } },
  });
}

describe("somebody else's cluster", () => {
  test("is unchanged after a pass, a failure and Ctrl-C", async () => {
    const timeline = [
      { at: "1s", do: "partitions", topic: "ledger", to: 3 },
      { at: "2s", do: "rate", topic: "ledger", to: 300 },
    ];
    const config = { "metadata.max.age.ms": 200, "auto.offset.reset": "earliest", "auto.commit.interval.ms": 200 };
    const passing = ledgerScenario("pass", { duration: "3s", drain: "30s", warmup: 0, timeline }, config);
    const failing = ledgerScenario(
      "fail",
      { duration: "2s", expect: { rebalances: 9 } },
      { "group.protocol": "consumer" },
    );
    const interrupt = async (...args: string[]) => {
      const run = bench.start("run", ...onKafka, ...args);
      await run.printed(STABLE);
      run.child.kill("SIGINT");
      return (await run.finished).code;
    };
    const [passed, failed, ...interrupted] = await Promise.all([
      bench.play(passing, ...onKafka),
      bench.play(failing, ...onKafka),
      interrupt(ledgerScenario("static", {}, { "group.instance.id": "$member" })),
      interrupt(serviceScenario(), "--", ...KAFKAJS_SERVICE),
    ]);
    expect([passed.code, failed.code, ...interrupted]).toEqual([0, 1, 130, 130]);
    expect(await contents()).toEqual(before);

    const { events, summary } = passed;
    expect(events[0]).toMatchObject({
      kafka: { version: "4.4", brokers: 1 },
      scenario: { coordinator: { "group.initial.rebalance.delay.ms": 200 } },
    });
    const { end } = events.find(({ type }) => type === "offsets-final");
    const written = end.reduce((sum, offset) => sum + offset);
    // The backlog, two seconds at 100 and one at 300. The steps' timers can be a little late.
    expect(Math.abs(written - 550)).toBeLessThan(100);
    expect(end).toHaveLength(3);
    expect(summary.metrics).toMatchObject({ records: { processed: written, skipped: 0 }, delayMs: { count: written } });
  });

  test("keeps what a killed runner leaves under the run's name, which `clean` removes", async () => {
    const runs = [
      bench.start("run", ledgerScenario("killed", {}), ...onKafka),
      bench.start("run", serviceScenario(), ...onKafka, "--", ...KAFKAJS_SERVICE),
    ];
    for (const run of runs) await run.printed(STABLE).then(() => run.child.kill("SIGKILL"));
    const { topics } = await contents();
    const names = topics.flatMap((name) => /^rebalance-lab-[\da-f]{8}/.exec(name) ?? []);
    expect(topics.map((name) => name.replace(/[\da-f]{8}/, "ID")).sort()).toEqual([
      "invoices",
      "ledger",
      "orders",
      "rebalance-lab-ID-fixed-names",
      "rebalance-lab-ID-ledger",
    ]);
    const again = await bench.run("run", serviceScenario(), ...onKafka, "--", ...KAFKAJS_SERVICE);
    expect([again.code, again.stderr]).toEqual([
      2,
      expect.stringMatching(/topic orders.*group lab.*rebalance-lab clean/),
    ]);

    // A topic of the same name that somebody has made since is not the run's.
    await admin.deleteTopics({ topics: ["invoices"] });
    await admin.createTopics({ topics: [{ topic: "invoices", numPartitions: 1 }], waitForLeaders: false });
    expect((await bench.run("clean", ...onKafka)).stdout).toMatch(/ {2}topic orders\n.* {2}group lab\n/s);
    expect((await bench.run("clean", ...onKafka, ...names)).code).toBe(0);
    expect(await contents()).toEqual({ ...before, topics: ["invoices", "ledger"] });
    await admin.deleteTopics({ topics: ["invoices"] });
  });

  test("refuses a program that needs its names, and listeners that are not plaintext, in one line each", async () => {
    const file = ledgerScenario(
      "taken",
      { coordinator: { "group.initial.rebalance.delay.ms": 200 } },
      { "group.protocol": "classic" },
    );
    const outcomes = await Promise.all([
      bench.run("run", file, ...onKafka, "--", ...KAFKAJS_SERVICE),
      ...[securedListeners.tls, securedListeners.sasl, await freeAddress()].map((at) =>
        bench.run("run", file, "--kafka", at),
      ),
    ]);
    expect(outcomes.map(({ code, stderr }) => [code, ...stderr.trimEnd().split("\n")])).toEqual([
      [2, expect.stringContaining("already has the topic ledger, the group accounting")],
      [2, expect.stringContaining("uses TLS")],
      [2, expect.stringContaining("asks for SASL")],
      [3, expect.stringContaining("is not available (ECONNREFUSED)")],
    ]);
    expect(await contents()).toEqual(before);
  });
});

describe("a run with fixed names", () => {
  const client = () => {
    const opened = new KafkaClient([kafka.address], "test");
    onTestFinished(() => opened.close());
    return opened;
  };

  /** What a run creates for a program in the group `shipping`, without any process. */
  async function resourcesFor(topic: string, more = {}) {
    const members = { worker: { config: { "group.id": "shipping" } } };
    const file = { duration: "1m", topics: { [topic]: { partitions: 1 } }, members, ...more };
    const { scenario } = parseScenario(JSON.stringify(file), "s.yaml").resolve({ ownProgram: true });
    return new RunResources(client(), scenario, (await client().metadata([])).clusterId);
  }

  test("is refused a group that another run has, also before that group exists", async () => {
    const [first, second] = await Promise.all(["a", "b"].map((topic) => resourcesFor(topic, { freshGroup: true })));
    await first.create();
    await expect(second.create()).rejects.toThrow(`The run ${first.runName} has the group shipping.`);
    const commit = { groupId: "shipping", topics: [{ name: "a", partitions: [{ committedOffset: 0 }] }] };
    await client().sendToCoordinator("shipping", "OffsetCommit", commit, () => []);
    await second.remove(client());
    expect((await contents()).groups).toContain("shipping");
    await first.remove(client());
    expect(await contents()).toEqual(before);
  });

  test("that was cleaned while it played leaves the next run's topics and groups", async () => {
    const [first, second] = await Promise.all([resourcesFor("a"), resourcesFor("a")]);
    await first.create();
    expect((await bench.run("clean", ...onKafka, first.runName)).code).toBe(0);
    await second.create();
    const playing = await contents();
    await first.recordNames();
    expect(await first.remove(client())).toEqual(["topic a", "group shipping"]);
    expect(await contents()).toEqual(playing);
    expect(await second.remove(client())).toEqual([]);
    expect(await contents()).toEqual(before);
  });

  test("that was killed is cleaned without fencing a producer that has taken its transactional id since", async () => {
    const killed = await resourcesFor("a");
    await killed.create();
    const write = async (transactionalId: string, topic: string) => {
      const own = new KafkaJs({ brokers: [kafka.bootstrap], logLevel: logLevel.NOTHING, retry: { retries: 10 } });
      const producer = own.producer({ transactionalId, createPartitioner: Partitioners.DefaultPartitioner });
      onTestFinished(() => producer.disconnect());
      await producer.connect();
      const transaction = await producer.transaction();
      await transaction.send({ topic, messages: [{ value: "x" }] });
      return { producer, transaction };
    };
    for (const name of ["abandoned", "taken"]) killed.claim({ type: "name-claimed", kind: "transactional-id", name });
    await killed.recordNames();
    await createTopics(client(), [{ name: "theirs", partitions: 1 }]);
    const [abandoned, taken] = [await write("abandoned", "a"), await write("taken", "theirs")];
    await taken.transaction.commit();

    const { stdout } = await bench.run("clean", ...onKafka, killed.runName);
    expect(stdout).toMatch(/ {2}transactional id abandoned\n {2}but not the transactional id taken,/);
    await expect(abandoned.transaction.commit()).rejects.toThrow(/epoch|fenced/i);
    const next = await taken.producer.transaction();
    await next.send({ topic: "theirs", messages: [{ value: "y" }] });
    await next.commit();
    await deleteTopics(client(), ["theirs"]);
    expect(await contents()).toEqual(before);
  });
});

interface Service {
  /** Its group's id, and the start of its topics' names. */
  name: string;
  input: string;
  records: string;
  outputs: string[];
  args: string[];
}

/**
 * Pauses one of two instances, cuts the other off, and kills the first. `committed` and `written` are what kcat finds in
 * the output topics at the end, with each isolation level.
 */
async function playFaults({ name, input, records, outputs, args }: Service, bootSeconds = 14) {
  const at = (seconds: number) => `${bootSeconds + seconds}s`;
  const file = scenario(name, {
    duration: at(21),
    drain: "1m",
    topics: Object.fromEntries([
      [input, { partitions: 4, rate: 8, records }],
      ...outputs.map((topic) => [topic, { partitions: 4 }]),
    ]),
    members: { worker: { count: 2, subscribe: [input], done: { topics: outputs }, config: { "group.id": name } } },
    timeline: [
      { at: at(0), do: "pause", target: "worker-0", for: "4500ms" },
      { at: at(7), do: "isolate", target: "worker-1", for: "4500ms" },
      { at: at(14), do: "kill", target: "worker-0" },
    ],
  });
  const read = (level: string) =>
    `for topic in ${outputs.join(" ")}; do kcat -C -e -q -b ${kafka.bootstrap} -t $topic -X isolation.level=${level}; done`;
  const verify = `${read("read_uncommitted")} > ${name}.written; ${read("read_committed")} | tee ${name}.committed`;
  const out = `${name}-${bootSeconds}`;
  const { stdout, stderr } = await bench.run(
    "run",
    file,
    ...onKafka,
    "--json",
    "--out",
    out,
    "--verify",
    verify,
    ...args,
  );
  if (stdout === "") throw new Error(stderr);
  const linesOf = (path: string) => readFileSync(join(bench.folder, path), "utf8").trimEnd().split("\n");
  const events = linesOf(`${out}/events.jsonl`).map((line) => JSON.parse(line));
  const readers = events.filter(({ type, atMs }) => type === "delivered" && atMs < 1_000 * bootSeconds);
  // On a busy machine the instances may not be working yet when the faults begin.
  if (new Set(readers.map(({ member }) => member)).size < 2 && bootSeconds < 50)
    return playFaults({ name, input, records, outputs, args }, 2 * bootSeconds);

  const summary = JSON.parse(stdout);
  // Java processes that boot side by side can make the lab's timers late. That does not affect the counts.
  expect(summary.reasons.filter((reason) => !reason.includes(" ms late at "))).toEqual([]);
  expect(summary.refused.filter(({ byLab }) => byLab)).toEqual([]);
  const [committed, written] = ["committed", "written"].map((kind) =>
    linesOf(`${name}.${kind}`).map((line) => /[\da-f-]{36}/.exec(line)?.[0]),
  );
  const fed = events.find(({ type, topic }) => type === "offsets-final" && topic === input).end.reduce((a, b) => a + b);
  const inTopics = summary.done.filter(({ kind }) => kind === "topic").reduce((sum, each) => sum + each.records, 0);
  expect([new Set(committed).size, inTopics]).toEqual([fed, fed]);
  expect(summary.metrics.records).toMatchObject({ skipped: 0, undecided: 0, duplicated: committed.length - fed });
  return { ...summary.metrics, committed, written };
}

async function streams(name: string, ...settings: string[]): Promise<Service> {
  const own = [`application.id=${name}`, `session.timeout.ms=${SESSION_MS}`, "commit.interval.ms=1000", ...settings];
  const command = [...(await billingCommand()), "streams", join(bench.folder, name), ...own];
  const args = ["--env", `TOPIC_PREFIX=${name}-`, "--", ...command];
  return { name, input: `${name}-orders`, records: "ids.jsonl", outputs: [`${name}-invoices`], args };
}

/** Kills the service while one of its transactions is open. Kafka aborts that only after the run has ended. */
async function playOpenTransaction(killSeconds = 15) {
  const program = [process.execPath, packagePath("interop", "real-kafka", "open-transaction.mjs")];
  const file = scenario("payments", {
    duration: `${killSeconds + 1}s`,
    topics: { payments: { partitions: 2, id: "key" }, receipts: { partitions: 1 } },
    members: { worker: { count: 1, done: { topics: ["receipts"] }, config: { "group.id": "payments" } } },
    timeline: [{ at: `${killSeconds}s`, do: "kill", target: "worker-0" }],
  });
  const service = [...program, "serve", `${1_000 * (killSeconds + 5)}`];
  const { summary } = await bench.play(file, ...onKafka, "--feed", `"${program.join('" "')}" feed`, "--", ...service);
  // On a busy machine the service may not have got that far.
  return summary.metrics.commits.accepted < 2 && killSeconds < 50 ? playOpenTransaction(2 * killSeconds) : summary;
}

const EXACTLY_ONCE = ["processing.guarantee=exactly_once_v2", "producer.transaction.timeout.ms=5000"];

describe.concurrent("through a pause, an isolation and a kill", () => {
  test("a transactional Spring service loses and repeats nothing", async () => {
    copyFileSync(join(EXAMPLE, "orders.jsonl"), join(bench.folder, "orders.jsonl"));
    const variables = [
      "spring",
      `JAVA_TOOL_OPTIONS=${LIGHT_FLAGS.join(" ")} -Xmx128m`,
      "SPRING_KAFKA_PRODUCER_TRANSACTIONIDPREFIX={member}-",
    ];
    const settings = [
      "producer.properties.transaction.timeout.ms=5000",
      `consumer.properties.session.timeout.ms=${SESSION_MS}`,
      "consumer.heartbeat-interval=1s",
    ];
    const command = ["java", "-jar", await exampleJar(), ...settings.map((setting) => `--spring.kafka.${setting}`)];
    const args = [...variables.flatMap((variable) => ["--env", variable]), "--", ...command];
    const service = {
      name: "invoicing",
      input: "orders",
      records: "orders.jsonl",
      outputs: ["invoices", "orders-dlt"],
      args,
    };
    const { records, evictions } = await playFaults(service, 18);
    expect(records.duplicated).toBe(0);
    expect(evictions.sessionTimeout).toBeGreaterThanOrEqual(3);
  });

  test("Kafka Streams with exactly_once_v2 loses and repeats nothing, although it has aborted output", async () => {
    const { records, evictions, committed, written } = await playFaults(await streams("once", ...EXACTLY_ONCE), 18);
    expect(records.duplicated).toBe(0);
    expect(evictions.sessionTimeout).toBeGreaterThanOrEqual(3);
    expect(written.length).toBeGreaterThan(committed.length);
  });
});

describe.concurrent("through the same faults", () => {
  test("Kafka Streams with at_least_once has as many duplicates as a recount finds", async () => {
    const { records } = await playFaults(await streams("least"));
    expect(records.duplicated).toBeGreaterThan(0);
  });

  test("under group.protocol=streams the loss check works, and the group's figures are unknown", async () => {
    const changes = ["group.protocol=streams", "session.timeout.ms", "heartbeat.interval.ms", ...EXACTLY_ONCE];
    const { records, rebalances, evictions, delayMs } = await playFaults(await streams("protocol", ...changes));
    expect([records.duplicated, rebalances, evictions.sessionTimeout]).toEqual([0, null, null]);
    // A frozen instance keeps its partitions for a session.
    expect(delayMs.max).toBeGreaterThan(SESSION_MS);
  });

  test("a killed producer's open transaction is waited for, and markers and aborted input are not lost", async () => {
    const summary = await playOpenTransaction();
    expect(summary).toMatchObject({ metrics: { records: { skipped: 2, undecided: 0 } }, done: [{ records: 40 }] });
  });
});

test("the programs' topics, groups and internal topics went with their runs", async () => {
  expect(await contents()).toEqual(before);
});

test("a cluster that vanishes ends the run with one line, exit 3 and the results so far", async () => {
  const run = bench.start("run", ledgerScenario("vanishing", { warmup: 0 }), ...onKafka, "--json");
  await run.printed(/takes ledger/);
  await kafka.jvm.kill();
  const { code, stdout } = await run.finished;
  const { reasons, metrics } = JSON.parse(stdout);
  expect(reasons[0]).toMatch(
    /^[^\n]*is not available \(ECONNREFUSED\)[^\n]*rebalance-lab clean --kafka \S+ rebalance-lab-/,
  );
  expect([code, metrics.rebalances]).toEqual([3, 1]);
});
