// `serve` beside a real broker, and a live member beside a real Java consumer. It needs Linux's /proc.
// Kafka also writes each generation to its log, which a cluster replicates; the lab does not replicate.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Summary } from "../analysis/summary.ts";
import { childrenOf, Workbench } from "../cli/testing.ts";
import { BrokerConnection } from "../gateway/client/broker-connection.ts";
import { startKafka } from "../interop/kafka/broker.ts";
import { driverCommand } from "../interop/kafka/consumer.ts";
import type { Address } from "../ipc/child.ts";
import { Code, coordinatorMoved } from "../protocol/errors.ts";
import { FILES } from "../runner/run-folder.ts";
import { type Figure, inTurns, median } from "./figure.ts";
import { GrowingGroup } from "./growing-group.ts";
import { accepted, joinEachAlone, load } from "./heartbeat-load.ts";
import { cpuMicros, pssMiB } from "./process.ts";

const GROUP_SIZE = 1_000;
/** The warm-up is long enough for the JVM's optimizing compiler: 200,000 heartbeats, and 20,000 joins. */
const ROUNDS = { warmup: 20, measured: 21 };
const LAUNCHES = { warmup: 0, measured: 5 };
const SETTLE_MS = 30;

/** What kafka-server-start.sh and kafka-run-class.sh pass. */
const KAFKA_JVM = {
  heapMiB: 1024,
  jvmFlags: [
    "-Xms1G",
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
  ],
};

const NO_DELAY = "group.initial.rebalance.delay.ms";

interface Server {
  address: Address;
  launchedMs: number;
  pids(): number[];
  stop(): Promise<unknown>;
}

/** Kafka makes its offsets topic at the first FindCoordinator, and refuses joins until it has loaded that. */
async function firstJoin(address: Address): Promise<void> {
  const client = await BrokerConnection.connect(address);
  const request = { groupId: "first", sessionTimeoutMs: 300_000, protocolType: "consumer" };
  for (const deadlineMs = performance.now() + 60_000; performance.now() < deadlineMs; await sleep(10)) {
    if ((await client.sendVersion("FindCoordinator", 0, { key: request.groupId })).errorCode !== Code.NONE) continue;
    const reply = await client.sendVersion("JoinGroup", 0, { ...request, protocols: [{ name: "range" }] });
    if (coordinatorMoved(reply.errorCode) || reply.errorCode === Code.COORDINATOR_LOAD_IN_PROGRESS) continue;
    accepted(reply);
    return client.close();
  }
  throw new Error("No JoinGroup succeeded within a minute.");
}

function launchLab(bench: Workbench): Promise<Server> {
  const launchedMs = performance.now();
  const { child, printed, finished } = bench.start("serve", "--port", "0", "--set", `${NO_DELAY}=0`);
  return printed("Ctrl-C").then((text) => ({
    address: { host: "127.0.0.1", port: Number(/Kafka clients: .*:(\d+)/.exec(text)?.[1]) },
    launchedMs,
    pids: () => [child.pid as number, ...childrenOf(child).map(({ pid }) => pid)],
    stop: () => (child.kill("SIGKILL") ? finished : Promise.resolve()),
  }));
}

/** Its storage is formatted before the launch. Its offsets topic has one partition, not 50, which is in its favour. */
async function launchKafka(): Promise<Server> {
  const { address, jvm, stop } = await startKafka({ [NO_DELAY]: 0 }, KAFKA_JVM);
  return { address, launchedMs: jvm.launchedMs, pids: () => [jvm.pid as number], stop };
}

function memoryMiB(pids: number[]): number {
  return pids.reduce((sum, pid) => sum + pssMiB(pid), 0);
}

async function coldStart(launch: () => Promise<Server>): Promise<{ ms: number; mib: number }> {
  const server = await launch();
  try {
    await firstJoin(server.address);
    return { ms: performance.now() - server.launchedMs, mib: memoryMiB(server.pids()) };
  } finally {
    await server.stop();
  }
}

async function heartbeatMicros(servers: Server[]): Promise<number[][]> {
  const sides = await Promise.all(
    servers.map(async ({ address, pids }) => {
      const client = await BrokerConnection.connect(address);
      const members = await joinEachAlone(client);
      return { client, members, ...load(address, pids(), members) };
    }),
  );
  const micros = await inTurns(
    sides.map(({ microsPerBeat }) => microsPerBeat),
    ROUNDS,
  );
  for (const { client, members, links } of sides) {
    for (const link of links) link.close();
    // The load reads no replies, but a member that was refused once would be refused now.
    for (const member of members) accepted(await client.sendVersion("Heartbeat", 4, member));
    client.close();
  }
  return micros;
}

/** A server's work after its last reply must not count against the next one. */
async function timed(pids: number[], play: () => Promise<void>): Promise<{ ms: number; cpuMs: number }> {
  await sleep(SETTLE_MS);
  const [startMicros, startMs] = [cpuMicros(pids), performance.now()];
  await play();
  return { ms: performance.now() - startMs, cpuMs: (cpuMicros(pids) - startMicros) / 1000 };
}

/** Each round adds a member, and the first that counts makes it `GROUP_SIZE`. */
async function rebalances(servers: Server[]): Promise<{ ms: number; cpuMs: number }[][]> {
  const groups = servers.map(({ address, pids }) => ({ group: new GrowingGroup(address), pids: pids() }));
  try {
    // The first member joins alone, because a new group's first rebalance does not wait for others.
    for (const { group } of groups)
      for (const count of [1, GROUP_SIZE - ROUNDS.warmup - 2]) await group.grow(count, (play) => play());
    const sides = groups.map(
      ({ group, pids }) =>
        () =>
          group.grow(1, (play) => timed(pids, play)),
    );
    return await inTurns(sides, ROUNDS);
  } finally {
    for (const { group } of groups) group.close();
  }
}

async function underLoad(bench: Workbench): Promise<Figure[]> {
  const servers = [await launchLab(bench), await launchKafka()];
  try {
    for (const { address } of servers) await firstJoin(address);
    const beats = (await heartbeatMicros(servers)).map((micros) => 1e6 / median(micros));
    const rounds = await rebalances(servers);
    const ms = medians(rounds, "ms");
    return [
      ...beside("heartbeats", "a CPU-second", beats),
      ...beside("a rebalance of 1,000", "ms", ms),
      ...beside("the server's CPU in that rebalance", "ms", medians(rounds, "cpuMs")),
      ...beside(
        "PSS after the load",
        "MiB",
        servers.map(({ pids }) => memoryMiB(pids())),
        { atMost: 0.25 },
      ),
    ];
  } finally {
    await Promise.all(servers.map(({ stop }) => stop()));
  }
}

/** Two groups read one topic. Each has several members, so that both kinds of process share memory pages. */
const SIDE_BY_SIDE = `
duration: 10m
topics: { orders: { partitions: 12, rate: 600 } }
members:
  ours: { count: 3, config: { group.id: ours } }
  java: { count: 3, client: app, config: { group.id: java } }`;
const WORK_MS = 15_000;

async function memberMiB(bench: Workbench): Promise<[ours: number, java: number]> {
  const java = await driverCommand({ heapMiB: null, jvmFlags: [] });
  const file = bench.write("members.yaml", SIDE_BY_SIDE);
  const { child, printed, finished } = bench.start("run", file, "--out", "members", "--", ...java);
  await Promise.all([0, 1, 2].map((index) => printed(`java-${index} reads`)));
  await sleep(WORK_MS);
  const typical = (mark: string): number =>
    median(childrenOf(child).flatMap(({ pid, command }) => (command.includes(mark) ? [pssMiB(pid)] : [])));
  const sizes: [number, number] = [typical("member.cjs"), typical(" Driver")];
  child.kill("SIGINT");
  await finished;
  const { metrics }: Summary = JSON.parse(readFileSync(join(bench.folder, "members", FILES.summary), "utf8"));
  for (const group of ["ours", "java"])
    if (!metrics.groups[group]?.records.processed) throw new Error(`The group ${group} processed no records.`);
  return sizes;
}

function medians<Key extends string>(sides: Record<Key, number>[][], key: Key): number[] {
  return sides.map((samples) => median(samples.map((sample) => sample[key])));
}

function beside(name: string, unit: string, [lab = NaN, kafka = NaN]: number[], bound: Partial<Figure> = {}): Figure[] {
  return [
    { name: `${name}, lab`, value: lab, unit },
    { name: `${name}, Kafka`, value: kafka, unit },
    { name: `${name}, lab over Kafka`, value: lab / kafka, unit: "×", ...bound },
  ];
}

export async function run(): Promise<Figure[]> {
  const bench = new Workbench();
  try {
    const starts = await inTurns([() => coldStart(() => launchLab(bench)), () => coldStart(launchKafka)], LAUNCHES);
    return [
      ...beside("from launch to the first JoinGroup", "ms", medians(starts, "ms"), { atMost: 0.1 }),
      ...beside("PSS once serving", "MiB", medians(starts, "mib"), { atMost: 0.25 }),
      ...(await underLoad(bench)),
      ...beside("PSS of a consumer", "MiB", await memberMiB(bench), { atMost: 0.25 }),
    ];
  } finally {
    bench.remove();
  }
}
