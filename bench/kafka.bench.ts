// `serve` beside a real broker, and a live member beside a real Java consumer. It needs Linux's /proc.
// Kafka also writes each generation to its log, which a cluster replicates; the lab does not replicate.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Summary } from "../analysis/summary.ts";
import { childrenOf, Workbench } from "../cli/testing.ts";
import { startKafka } from "../interop/kafka/broker.ts";
import { driverCommand } from "../interop/kafka/consumer.ts";
import { WireClient } from "../interop/wire/wire-client.ts";
import type { Address } from "../protocol/child.ts";
import { Code, coordinatorMoved } from "../protocol/errors.ts";
import { FILES } from "../runner/run-folder.ts";
import { type Figure, median } from "./figure.ts";
import { GrowingGroup } from "./growing-group.ts";
import { accepted, joinEachAlone, load, overTcp } from "./heartbeat-load.ts";
import { cpuMicros, pssMiB } from "./process.ts";

const GROUP_SIZE = 1_000;
/** Long enough for the JVM's optimizing compiler: 200,000 heartbeats, and 20,000 joins. */
const WARMUP_ROUNDS = 20;
const ROUNDS = 11;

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
}

/** Kafka makes its offsets topic at the first FindCoordinator, and refuses joins until it has loaded that. */
async function firstJoin(client: WireClient): Promise<void> {
  const request = { groupId: "first", sessionTimeoutMs: 300_000, protocolType: "consumer" };
  for (const deadlineMs = performance.now() + 60_000; performance.now() < deadlineMs; await sleep(10)) {
    if ((await client.send("FindCoordinator", 0, { key: request.groupId })).errorCode !== Code.NONE) continue;
    const reply = await client.send("JoinGroup", 0, { ...request, protocols: [{ name: "range" }] });
    if (coordinatorMoved(reply.errorCode) || reply.errorCode === Code.COORDINATOR_LOAD_IN_PROGRESS) continue;
    accepted(reply);
    return;
  }
  throw new Error("No JoinGroup succeeded within a minute.");
}

async function warmRounds<Sample>(round: () => Promise<Sample>): Promise<Sample[]> {
  const samples: Sample[] = [];
  while (samples.length < WARMUP_ROUNDS + ROUNDS) samples.push(await round());
  return samples.slice(WARMUP_ROUNDS);
}

async function beatsPerCpuSecond(client: WireClient, address: Address, pids: number[]): Promise<number> {
  const members = await joinEachAlone(client);
  const { links, microsPerBeat } = load(overTcp, address, pids, members);
  const micros = median(await warmRounds(microsPerBeat));
  for (const link of links) link.close();
  // The load reads no replies, but a member that was refused once would be refused now.
  for (const member of members) accepted(await client.send("Heartbeat", 4, member));
  return 1e6 / micros;
}

/** Each round adds a member, and the first that counts makes it `GROUP_SIZE`. */
async function rebalance(address: Address, pids: number[]): Promise<{ rebalanceMs: number; rebalanceCpuMs: number }> {
  const group = new GrowingGroup(address);
  // The founder comes alone, because a new group's first round waits for nobody.
  for (const count of [1, GROUP_SIZE - WARMUP_ROUNDS - 2]) {
    await group.invite(count);
    await group.rebalance();
  }
  const rounds = await warmRounds(async () => {
    await group.invite(1);
    const [startMicros, startMs] = [cpuMicros(pids), performance.now()];
    await group.rebalance();
    return { ms: performance.now() - startMs, cpuMs: (cpuMicros(pids) - startMicros) / 1000 };
  });
  group.close();
  return { rebalanceMs: median(rounds.map(({ ms }) => ms)), rebalanceCpuMs: median(rounds.map(({ cpuMs }) => cpuMs)) };
}

/** The one driver, for both. */
async function drive(server: Server) {
  const client = await WireClient.connect(server.address);
  await firstJoin(client);
  const servingMs = performance.now() - server.launchedMs;
  const pids = server.pids();
  const memoryMiB = (): number => pids.reduce((sum, pid) => sum + pssMiB(pid), 0);
  const freshMiB = memoryMiB();
  const beats = await beatsPerCpuSecond(client, server.address, pids);
  const rounds = await rebalance(server.address, pids);
  client.close();
  return { servingMs, freshMiB, beats, ...rounds, warmMiB: memoryMiB() };
}

type Results = Awaited<ReturnType<typeof drive>>;

function driveLab(bench: Workbench): Promise<Results> {
  const launchedMs = performance.now();
  const { child, printed, finished } = bench.start("serve", "--port", "0", "--set", `${NO_DELAY}=0`);
  const pids = (): number[] => [child.pid as number, ...childrenOf(child).map(({ pid }) => pid)];
  return printed("Ctrl-C")
    .then((text) => ({ host: "127.0.0.1", port: Number(/Kafka clients: .*:(\d+)/.exec(text)?.[1]) }))
    .then((address) => drive({ address, launchedMs, pids }))
    .finally(() => child.kill("SIGKILL") && finished);
}

/** Its storage is formatted before the launch. Its offsets topic has one partition, not 50, which is in its favour. */
async function driveKafka(): Promise<Results> {
  const { address, jvm, stop } = await startKafka({ [NO_DELAY]: 0 }, KAFKA_JVM);
  return drive({ address, launchedMs: jvm.launchedMs, pids: () => [jvm.pid as number] }).finally(stop);
}

/** Two groups read one topic. There are several of each kind, so that both share pages with their like. */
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

function beside(name: string, unit: string, [lab, kafka]: [number, number], bound: Partial<Figure> = {}): Figure[] {
  return [
    { name: `${name}, lab`, value: lab, unit },
    { name: `${name}, Kafka`, value: kafka, unit },
    { name: `${name}, lab over Kafka`, value: lab / kafka, unit: "×", ...bound },
  ];
}

export async function run(): Promise<Figure[]> {
  const bench = new Workbench();
  try {
    const kafka = await driveKafka();
    const lab = await driveLab(bench);
    const both = (key: keyof Results): [number, number] => [lab[key], kafka[key]];
    return [
      ...beside("from launch to the first JoinGroup", "ms", both("servingMs"), { atMost: 0.1 }),
      ...beside("PSS once serving", "MiB", both("freshMiB"), { atMost: 0.25 }),
      ...beside("PSS after the load", "MiB", both("warmMiB"), { atMost: 0.25 }),
      ...beside("heartbeats", "a CPU-second", both("beats"), { atLeast: 2 }),
      ...beside("a rebalance of 1,000", "ms", both("rebalanceMs"), { atMost: 0.5 }),
      ...beside("the server's CPU in that rebalance", "ms", both("rebalanceCpuMs")),
      ...beside("PSS of a consumer", "MiB", await memberMiB(bench), { atMost: 0.25 }),
    ];
  } finally {
    bench.remove();
  }
}
