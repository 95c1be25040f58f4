// Rules in which the clients differ. Each case checks one figure twice: with the real client on real Kafka, and with its
// profile on the virtual clock. The real side waits on events, so its steps do not fall at the times of the lab's.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Admin, Kafka as KafkaJs, logLevel, Partitioners } from "kafkajs";
import { afterAll, beforeAll, describe, type TestContext, test, vi } from "vitest";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { type Playthrough, play } from "../../runner/testing.ts";
import { type Kafka, linesAbout, startKafka } from "../kafka/broker.ts";
import { type ConsumerSpec, JavaConsumer } from "../kafka/consumer.ts";
import { type Jvm, loggedAtMs } from "../kafka/jvm.ts";
import { exampleCommand, type RealClient } from "./examples.ts";
import { PARTITIONS, RECORDS, startExample, TOPIC } from "./trial.ts";

const SESSION_MS = 10_000;
const TIMERS = { "session.timeout.ms": SESSION_MS, "heartbeat.interval.ms": 1_000 };
const BROKER = {
  "group.initial.rebalance.delay.ms": 0,
  "group.consumer.heartbeat.interval.ms": 1_000,
  "group.consumer.min.heartbeat.interval.ms": 1_000,
};
/** The machine may be busy. Every wrong rule is out by a whole session. */
const TOLERANCE_MS = 3_000;
const EVICTED = "has failed, removing it from the group";

vi.setConfig({ maxConcurrency: 12 });

let kafka: Kafka;
let admin: Admin;
let folder: string;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "client-rules-"));
  [kafka] = await Promise.all([startKafka(BROKER), exampleCommand("librdkafka")]);
  const client = new KafkaJs({ brokers: [kafka.bootstrap], logLevel: logLevel.NOTHING, connectionTimeout: 10_000 });
  admin = client.admin();
  await admin.connect();
  const topics = [TOPIC, "other", "grows-range", "grows-cooperative-sticky"];
  await admin.createTopics({
    topics: topics.map((topic) => ({ topic, numPartitions: PARTITIONS })),
    waitForLeaders: false,
  });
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

/** A group on real Kafka, whose members are killed when the test ends. */
class RealGroup {
  constructor(
    private readonly id: string,
    private readonly onTestFinished: TestContext["onTestFinished"],
  ) {}

  async start(
    client: RealClient,
    name: string,
    config: Partial<ConsumerSettings> = {},
    topics = [TOPIC],
  ): Promise<Jvm> {
    const member = await startExample(client, {
      name,
      bootstrap: kafka.bootstrap,
      groupId: this.id,
      topics,
      config: { ...TIMERS, ...config },
      recordMs: 100,
      acksFile: join(folder, `${this.id}-${name}`),
    });
    this.onTestFinished(() => member.kill());
    return member;
  }

  async bootJava(name: string, { config, app }: Pick<ConsumerSpec, "config" | "app">): Promise<JavaConsumer> {
    const settings = { "group.protocol": "consumer", "auto.offset.reset": "earliest", ...config };
    const spec = { name, bootstrap: kafka.bootstrap, groupId: this.id, topics: [TOPIC], config: settings, app };
    const member = await JavaConsumer.boot(spec);
    this.onTestFinished(() => member.kill());
    return member;
  }

  /** Waits until this member has finished a record. */
  reads(name: string): Promise<void> {
    return vi.waitFor(async () => {
      if ((await readFile(join(folder, `${this.id}-${name}`))).length === 0) throw new Error(`${name} read nothing.`);
    }, 60_000);
  }

  /** When the broker logged this phrase about the group. */
  timesOf(phrase: string): number[] {
    return linesAbout(kafka, this.id).flatMap((line) => (line.includes(phrase) ? loggedAtMs(line) : []));
  }

  /** Waits until the broker has logged this phrase `count` times, and resolves to the last of those times. */
  says(phrase: string, count = 1): Promise<number> {
    return kafka.jvm.until(`"${phrase}" about group ${this.id}`, () => this.timesOf(phrase)[count - 1]);
  }
}

function playLab(members: object, timeline: object[]): Playthrough {
  const topics = { [TOPIC]: { partitions: PARTITIONS, backlog: RECORDS }, other: { partitions: PARTITIONS } };
  return play(JSON.stringify({ duration: "60s", topics, coordinator: BROKER, members, timeline }));
}

function pool(client: RealClient, count: number, config: object = {}, subscribe = [TOPIC]): object {
  return { client, count, subscribe, config: { ...TIMERS, ...config }, app: { record: "100ms" } };
}

describe.concurrent("librdkafka", () => {
  test("waits for a dead leader's assignment for one session, and keeps its id", async ({ expect, onTestFinished }) => {
    const group = new RealGroup("dead-leader", onTestFinished);
    const leader = await group.start("librdkafka", "leader");
    await group.says("with 1 members");
    const [follower, third] = [await group.start("librdkafka", "follower"), await group.start("librdkafka", "third")];
    await group.says("with 3 members");
    await Promise.all([group.reads("follower"), group.reads("third")]);
    // The frozen follower holds the rebalance open, so the leader dies between its JoinGroup and the reply.
    const generations = group.timesOf("Stabilized group").length;
    follower.signal("SIGSTOP");
    third.signal("SIGTERM");
    await group.says("has left group");
    await sleep(3_500);
    await leader.kill();
    follower.signal("SIGCONT");
    const stuckMs = await group.says("Stabilized group", generations + 1);
    const realMs = (await group.says("Stabilized group", generations + 2)) - stuckMs;

    const { metrics } = playLab({ w: pool("librdkafka", 3) }, [
      { at: "20s", do: "scale", target: "w", to: 4 },
      { at: "20s", when: "completing-rebalance", do: "kill", target: "leader" },
    ]).summary;
    expect([group.timesOf(EVICTED).length, metrics.evictions.sessionTimeout]).toEqual([1, 1]);
    for (const ms of [realMs, Number(metrics.recoveryMs.max)])
      expect(Math.abs(ms - SESSION_MS)).toBeLessThan(TOLERANCE_MS);
  });

  test("tries again while its assignor is refused, and joins when it can", async ({ expect, onTestFinished }) => {
    const cooperative: Partial<ConsumerSettings> = { "partition.assignment.strategy": ["cooperative-sticky"] };
    const group = new RealGroup("refused", onTestFinished);
    const old = await group.start("librdkafka", "old");
    await group.reads("old");
    const fresh = await group.start("librdkafka", "new", cooperative);
    const refusals = (): string[] => fresh.log.filter((line) => line.includes("INCONSISTENT_GROUP_PROTOCOL"));
    await fresh.until("two refusals", () => refusals().length >= 2);
    old.signal("SIGTERM");
    await group.reads("new");

    const lab = playLab({ old: pool("librdkafka", 1), new: pool("librdkafka", 0, cooperative) }, [
      { at: "10s", do: "scale", target: "new", to: 1 },
      { at: "20s", do: "stop", target: "old" },
    ]);
    expect(lab.of("join-refused")).toMatchObject([{ member: "new-0", error: "INCONSISTENT_GROUP_PROTOCOL" }]);
    expect(lab.of("processed").map(({ member }) => member)).toContain("new-0");
  });

  test.for([
    { assignor: "range", rebalances: 0 },
    { assignor: "cooperative-sticky", rebalances: 1 },
  ] as const)(
    "under $assignor, a follower that sees its topic grow causes $rebalances rebalances",
    async ({ assignor, rebalances }, { expect, onTestFinished }) => {
      const topic = `grows-${assignor}`;
      const rare: Partial<ConsumerSettings> = { "partition.assignment.strategy": [assignor] };
      const often = { ...rare, "metadata.max.age.ms": 2_000 };
      const group = new RealGroup(topic, onTestFinished);
      await group.start("librdkafka", "leader", rare, [topic]);
      await group.says("with 1 members");
      await group.start("librdkafka", "follower", often, [topic]);
      await group.says("with 2 members", assignor === "range" ? 1 : 2);
      await sleep(2_000);
      const before = group.timesOf("Stabilized group").length;
      await admin.createPartitions({ topicPartitions: [{ topic, count: 2 * PARTITIONS }] });
      await sleep(8_000);
      expect(group.timesOf("Stabilized group").length - before).toBe(rebalances);

      const lab = playLab({ first: pool("librdkafka", 1, rare), follower: pool("librdkafka", 0, often) }, [
        { at: "10s", do: "scale", target: "follower", to: 1 },
        { at: "20s", do: "partitions", topic: TOPIC, to: 2 * PARTITIONS },
      ]);
      expect(lab.of("generation-reached").filter(({ atMs }) => atMs > 20_000)).toHaveLength(rebalances);
    },
  );
});

describe.concurrent("KafkaJS", () => {
  test.for([
    { name: "one topic", first: [TOPIC], second: [TOPIC, "other"], unowned: 4 },
    { name: "both topics", first: [TOPIC, "other"], second: [TOPIC], unowned: 2 },
  ])(
    "a leader that reads $name leaves $unowned of 8 partitions unread",
    async ({ first, second, unowned }, { expect, onTestFinished }) => {
      const group = new RealGroup(`leader-of-${first.length}`, onTestFinished);
      const leader = await group.start("kafkajs", "leader", {}, first);
      await group.reads("leader");
      const follower = await group.start("kafkajs", "follower", {}, second);
      const taken = async (member: Jvm, join: number): Promise<number> => {
        const joins = (): string[] => member.output.filter((line) => line.includes("has joined the group"));
        const { memberAssignment } = JSON.parse(await member.until("its assignment", () => joins()[join]));
        return Object.values(memberAssignment).flat().length;
      };
      expect(2 * PARTITIONS - (await taken(leader, 1)) - (await taken(follower, 0))).toBe(unowned);

      const lab = playLab({ first: pool("kafkajs", 1, {}, first), follower: pool("kafkajs", 0, {}, second) }, [
        { at: "10s", do: "scale", target: "follower", to: 1 },
      ]);
      expect(lab.summary.metrics.unownedPartitions).toBe(unowned);
    },
  );
});

describe.concurrent("the Java client under KIP-848", () => {
  const BATCH_MS = 3_000;
  const config = { "group.protocol": "consumer", "max.poll.records": 30 };
  const record = { p50Ms: 100, p99Ms: 100 };
  const javaPool = (settings: object, app: object): object => ({
    subscribe: [TOPIC],
    config: settings,
    app: { record: "100ms", ...app },
  });

  // Whether a poll is reported is a race in the real client. Short batches give it many chances to lose that race.
  test("misses a max.poll.interval.ms that fits only one of its batches", async ({ expect, onTestFinished }) => {
    const tight = { ...config, "max.poll.records": 10, "max.poll.interval.ms": 1_800 };
    const group = new RealGroup("two-batches", onTestFinished);
    const member = await group.bootJava("a", {
      config: { ...tight, "enable.auto.commit": false },
      app: { record, commit: "sync" },
    });
    member.start();
    await member.until("a poll timeout", () => member.log.some((line) => line.includes("poll timeout has expired")));
    expect(playLab({ a: javaPool(tight, { commit: "sync" }) }, []).of("poll-expired").length).toBeGreaterThan(0);
  });

  // A listener's two callbacks now and then share a poll, when that poll has found no record to return between them.
  test.for([
    { rebalanceListener: true, batches: 2, realBatches: [1, 2] },
    { rebalanceListener: false, batches: 1, realBatches: [1] },
  ])(
    "with rebalanceListener $rebalanceListener, acknowledges $batches batches after it stops fetching",
    async ({ rebalanceListener, batches, realBatches }, { expect, onTestFinished }) => {
      const group = new RealGroup(`listener-${rebalanceListener}`, onTestFinished);
      const spec = { config, app: { record, commit: "auto", rebalanceListener } } as const;
      const [busy, joiner] = await Promise.all([group.bootJava("a", spec), group.bootJava("b", spec)]);
      const loggedMs = (phrase: string, count: number): Promise<number> =>
        busy.until(phrase, () => busy.log.filter((line) => line.includes(phrase)).map(loggedAtMs)[count - 1]);
      busy.start();
      await loggedMs("Resetting offset for partition", PARTITIONS);
      await sleep(BATCH_MS);
      const reconciled = busy.log.filter((line) => line.includes("Reconciling assignment")).length;
      const acknowledged = busy.log.filter((line) => line.includes("RECONCILING to ACKNOWLEDGING")).length;
      joiner.start();
      const stoppedMs = await loggedMs("Reconciling assignment", reconciled + 1);
      const realMs = (await loggedMs("RECONCILING to ACKNOWLEDGING", acknowledged + 1)) - stoppedMs;
      expect(realBatches).toContain(Math.round(realMs / BATCH_MS));

      const lab = playLab({ a: javaPool(config, { rebalanceListener }) }, [
        { at: "20s", do: "scale", target: "a", to: 2 },
      ]);
      const [stopped] = lab.of("fetching-stopped");
      const assigned = lab.of("assigned").findLast(({ member }) => member === "a-0");
      expect(Math.round((Number(assigned?.atMs) - Number(stopped?.atMs)) / BATCH_MS)).toBe(batches);
    },
  );
});

// This comes last, because it takes the broker away.
test("after a restart that outlasts its session, librdkafka waits for its old id to expire", async (context) => {
  const { expect, onTestFinished } = context;
  const sessionMs = 6_000;
  // Without a limit on the backoff, the member could reconnect later than its old id expires.
  const config = { "session.timeout.ms": sessionMs, "reconnect.backoff.max.ms": 500 };
  const group = new RealGroup("restart", onTestFinished);
  const member = await group.start("librdkafka", "only", config);
  await group.reads("only");
  await admin.disconnect();
  kafka.jvm.signal("SIGTERM");
  await kafka.jvm.exited;
  await member.until("its session to lapse", () => member.log.some((line) => line.includes("SESSTMOUT")));
  await kafka.startAgain();
  const loadedMs = await group.says("Loaded classic group");
  const realMs = (await group.says("Stabilized group")) - loadedMs;

  const { metrics } = playLab({ w: pool("librdkafka", 1, config) }, [
    { at: "20s", do: "restart", target: "coordinator", down: "10s" },
  ]).summary;
  expect([group.timesOf(EVICTED).length, metrics.evictions.sessionTimeout]).toEqual([1, 1]);
  for (const ms of [realMs, Number(metrics.recoveryMs.max) - 10_000])
    expect(Math.abs(ms - sessionMs)).toBeLessThan(TOLERANCE_MS);
});
