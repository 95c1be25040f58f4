// Ends the broker that coordinates six groups of Java consumers, on a cluster of three, and measures what follows.
import { statSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KafkaClient } from "../../gateway/client/kafka-client.ts";
import { type Kafka, linesAbout, startCluster } from "./broker.ts";
import { type ConsumerSpec, JavaConsumer } from "./consumer.ts";
import { Jvm, javaCommand, loggedAtMs, runTool } from "./jvm.ts";

export const SESSION_MS = 12_000;
export const HEARTBEAT_MS = 1_000;
const CLASSIC = { "session.timeout.ms": SESSION_MS, "heartbeat.interval.ms": HEARTBEAT_MS };
const KIP_848 = { "group.protocol": "consumer" };
const AUTO_COMMIT = { "auto.commit.interval.ms": 200, "auto.offset.reset": "earliest" };

/** Times are in milliseconds after the signal. */
interface SteadyMember {
  callbacks: number;
  errors: string[];
  longestCommitGapMs: number;
  longestRecordGapMs: number;
}

interface FailoverFacts {
  /** When the new coordinator began and ended loading. */
  loadMs: [number, number];
  steady: Record<"classic" | "kip848" | "syncCommits", SteadyMember>;
  /** When the member that was killed before the signal was evicted. */
  evictedMs: Record<"classic" | "kip848", number>;
  /** The member that was waiting at the barrier: its errors, and when it first had partitions. */
  joiner: { errors: string[]; assignedMs: number };
}

function longestGapMs(timesMs: number[], fromMs: number, toMs: number): number {
  const bounded = [fromMs, ...timesMs.filter((each) => each > fromMs && each < toMs), toMs];
  return Math.max(...bounded.slice(1).map((each, index) => each - (bounded[index] as number)));
}

function commitTimesMs({ log }: JavaConsumer): number[] {
  return log.filter((line) => /Received OFFSET_COMMIT response .*errorCode=0/.test(line)).map(loggedAtMs);
}

function hasPartitions(member: JavaConsumer): Promise<boolean> {
  return member.until("its assignment", () => member.owned("orders").length > 0);
}

/** The topic lives on another broker, so that only the coordinator moves. */
async function createTopicAwayFromCoordinator(brokers: Kafka[]): Promise<{ coordinator: Kafka; others: Kafka[] }> {
  const client = new KafkaClient([(brokers[0] as Kafka).address], "failover-trial", 90_000);
  const { port } = await client.retrying(() => client.coordinatorOf("classic")).finally(() => client.close());
  const coordinator = brokers.find(({ address }) => address.port === port) as Kafka;
  const others = brokers.filter((broker) => broker !== coordinator);
  const id = brokers.indexOf(others[0] as Kafka) + 1;
  const create = ["--bootstrap-server", coordinator.bootstrap, "--topic", "orders", "--create"];
  await runTool("org.apache.kafka.tools.TopicCommand", [...create, `--replica-assignment=${id},${id}`]);
  return { coordinator, others };
}

export async function failOver(signal: "SIGTERM" | "SIGKILL"): Promise<FailoverFacts> {
  const brokers = await startCluster(3, {
    "broker.session.timeout.ms": null,
    "group.initial.rebalance.delay.ms": 0,
    "group.consumer.heartbeat.interval.ms": HEARTBEAT_MS,
    "group.consumer.min.heartbeat.interval.ms": HEARTBEAT_MS,
    "group.consumer.session.timeout.ms": SESSION_MS,
    "group.consumer.min.session.timeout.ms": SESSION_MS,
  });
  const folder = await mkdtemp(join(tmpdir(), "failover-"));
  const jvms: Jvm[] = [];
  let sampler: NodeJS.Timeout | undefined;
  try {
    const { coordinator, others } = await createTopicAwayFromCoordinator(brokers);
    const bootstrap = others.map((broker) => broker.bootstrap).join();
    const feed = ["--bootstrap-server", bootstrap, "--topic=orders", "--throughput=10", "--max-messages=3000"];
    jvms.push(new Jvm("producer", [...(await javaCommand("org.apache.kafka.tools.VerifiableProducer")), ...feed]));
    const boot = async (name: string, config: ConsumerSpec["config"], more: Partial<ConsumerSpec> = {}) => {
      const spec = { name, bootstrap, groupId: name, topics: ["orders"], acksFile: join(folder, name) };
      const member = await JavaConsumer.boot({ ...spec, config: { ...AUTO_COMMIT, ...config }, ...more });
      jvms.push(member);
      return member;
    };
    const [joiner, ...members] = await Promise.all([
      boot("joiner", CLASSIC, { groupId: "barrier" }),
      boot("classic", CLASSIC),
      boot("kip848", KIP_848),
      boot("syncCommits", { ...CLASSIC, "enable.auto.commit": false }, { app: { commit: "sync" } }),
      boot("dead-classic", CLASSIC),
      boot("dead-kip848", KIP_848),
      boot("late", CLASSIC, { groupId: "barrier" }),
    ]);
    const [classic, kip848, syncCommits, deadClassic, deadKip848, late] = members;
    for (const member of members) member.start();
    await Promise.all(members.map(hasPartitions));
    const steady = { classic, kip848, syncCommits };
    const recordTimesMs = new Map(Object.keys(steady).map((name): [string, number[]] => [name, []]));
    sampler = setInterval(() => {
      for (const [name, timesMs] of recordTimesMs) timesMs.push(statSync(join(folder, name)).mtimeMs);
    }, 20);
    await syncCommits.until("its commits", () => commitTimesMs(syncCommits).length > 10);

    late.stall(600_000);
    joiner.start();
    await joiner.until("the barrier", () => linesAbout(coordinator, "barrier").join().includes("old generation 1"));
    await Promise.all([deadClassic.kill(), deadKip848.kill()]);
    const signalMs = Date.now();
    coordinator.jvm.signal(signal);

    const loggedMs = async (pattern: RegExp): Promise<number> => {
      const lines = (): string[] => others.flatMap(({ jvm }) => jvm.log);
      const find = () => lines().find((line) => pattern.test(line) && loggedAtMs(line) >= signalMs);
      return loggedAtMs(await joiner.until(String(pattern), find)) - signalMs;
    };
    const loadMs: [number, number] = [
      await loggedMs(/Scheduling loading of metadata from __consumer_offsets/),
      await loggedMs(/Finished loading of metadata from __consumer_offsets/),
    ];
    late.stall(0);
    const evictedMs = {
      classic: await loggedMs(/in group dead-classic has failed/),
      kip848: await loggedMs(/dead-kip848\] Member .* session expired/),
    };
    await hasPartitions(joiner);
    const endMs = Date.now();
    const errorsOf = (member: JavaConsumer): string[] => [
      ...new Set(member.errorReplies().flatMap(({ atMs, api, error }) => (atMs >= signalMs ? `${api} ${error}` : []))),
    ];
    const measure = (name: keyof typeof steady): SteadyMember => ({
      callbacks: steady[name].events().filter((event) => event.atMs >= signalMs && "partitions" in event).length,
      errors: errorsOf(steady[name]),
      longestCommitGapMs: longestGapMs(commitTimesMs(steady[name]), signalMs, endMs),
      longestRecordGapMs: Math.round(longestGapMs(recordTimesMs.get(name) ?? [], signalMs, endMs)),
    });
    const assignedMs = (joiner.events().find(({ type }) => type === "assigned")?.atMs ?? Number.NaN) - signalMs;
    return {
      loadMs,
      steady: { classic: measure("classic"), kip848: measure("kip848"), syncCommits: measure("syncCommits") },
      evictedMs,
      joiner: { errors: errorsOf(joiner), assignedMs },
    };
  } finally {
    clearInterval(sampler);
    await Promise.all([...jvms.map((jvm) => jvm.kill()), ...brokers.map((broker) => broker.stop())]);
    await rm(folder, { recursive: true, force: true });
  }
}
