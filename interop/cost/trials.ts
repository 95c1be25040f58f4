// Plays cells on real Kafka, side by side, and keeps the raw facts in a folder.
import { mkdir, writeFile } from "node:fs/promises";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BrokerConnection } from "../../gateway/client/broker-connection.ts";
import { type Lab, startLab } from "../../library/index.ts";
import { type Kafka, startKafka } from "../kafka/broker.ts";
import { type Cell, changeAfterMs, nameOf, PROTOCOLS, type Workload } from "./cells.ts";
import { Host, LARGE_HEAP } from "./host.ts";

export interface PlannedTrial {
  cell: Cell;
  /** How long the group runs undisturbed after it has formed. */
  quietMs: number;
}

export interface Trial extends PlannedTrial {
  /** The group's id. Its facts are in `<id>.jsonl`. */
  id: string;
  /** On the clock of `Date.now()`. */
  changeAtMs: number;
}

export interface TrialRecord {
  trials: Trial[];
  /** The share of all cores that was in use, for each ten seconds. */
  cpuLoad: number[];
}

/** Long enough for a group of any protocol to form on default timers. */
export const FORMATION_MS = 20_000;
/** Groups share a few topics. With only one, each of its batches would wake all groups at the same instant. */
const LANES_PER_TOPIC = 8;
const STAGGER_MS = 400;

/** An address whose links can be cut, for one member of this group. The other members connect directly. */
async function cuttableBootstrap(lab: Lab, groupId: string): Promise<string> {
  // The gateway lets a client join only a group that began through it. An empty commit is enough for that.
  const { hostname: host, port } = new URL(`kafka://${lab.bootstrap}`);
  const client = await BrokerConnection.connect({ host, port: Number(port) });
  await client.sendVersion("OffsetCommit", 8, { groupId });
  client.close();
  return lab.bootstrapFor(groupId);
}

async function playTrial(
  { kafka, lab }: { kafka: Kafka; lab: Lab },
  host: Host,
  folder: string,
  id: string,
  topic: string,
  planned: PlannedTrial,
  afterQuietMs: number,
): Promise<Trial> {
  const { workload, protocol, change, observeMs } = planned.cell;
  const running = new Map<number, string>();
  let started = 0;
  const start = (index: number, bootstrap = kafka.bootstrap): void => {
    const member = `${id}.w-${index}.${started++}`;
    const config = { ...PROTOCOLS[protocol], "group.id": id, "bootstrap.servers": bootstrap };
    if ("group.instance.id" in config) config["group.instance.id"] = `w-${index}`;
    running.set(index, member);
    host.send({ do: "start", id: member, log: id, topic, config, record: workload.record });
  };
  const end = (how: "stop" | "kill", index: number): Promise<void> => {
    const member = running.get(index) as string;
    running.delete(index);
    return host.finish({ do: how, id: member });
  };

  // The member that will crash connects through links that can be cut, so that its end is complete silence.
  const cuttable = change.do === "crash" ? await cuttableBootstrap(lab, id) : undefined;
  host.send({ do: "open-log", id, file: join(folder, `${id}.jsonl`) });
  const indexes = [...Array(workload.members).keys()];
  for (const index of indexes) start(index, index === 0 ? cuttable : undefined);
  await sleep(FORMATION_MS + planned.quietMs + afterQuietMs);

  const changeAtMs = Date.now();
  const changes: Promise<unknown>[] = [sleep(observeMs)];
  if (change.do === "scale-out") start(workload.members);
  if (cuttable) {
    await lab.inject({ do: "isolate", target: id });
    changes.push(end("kill", 0));
  }
  if (change.do === "deploy") {
    const replace = async (index: number): Promise<void> => {
      await sleep(index * change.everyMs);
      await end("stop", index);
      await sleep(change.downMs);
      start(index);
    };
    changes.push(...indexes.map(replace));
  }
  await Promise.all(changes);
  await Promise.all([...running.keys()].map((index) => end("stop", index)));
  await host.finish({ do: "close-log", id });
  return { ...planned, id, changeAtMs };
}

function sampleCpuLoad(samples: number[]): NodeJS.Timeout {
  const idleMs = (): number => cpus().reduce((sum, { times }) => sum + times.idle, 0) / cpus().length;
  let before = idleMs();
  return setInterval(() => {
    samples.push(Number((1 - (idleMs() - before) / 10_000).toFixed(2)));
    before = idleMs();
  }, 10_000);
}

/** Lanes run side by side, and the trials of one lane follow each other. A lane's trials share one workload. */
export async function playTrials(lanes: PlannedTrial[][], folder: string): Promise<TrialRecord> {
  await mkdir(folder, { recursive: true });
  const record: TrialRecord = { trials: [], cpuLoad: [] };
  const kafka = await startKafka({}, LARGE_HEAP);
  const lab = await startLab({ kafka: kafka.bootstrap, network: "embedded" });
  const host = await Host.boot(kafka);
  const sampler = sampleCpuLoad(record.cpuLoad);
  try {
    const topics = new Map<Workload, { name: string; lanes: number }>();
    const laneTopics: string[] = [];
    for (const [index, [first]] of lanes.entries()) {
      const { workload } = (first as PlannedTrial).cell;
      let topic = topics.get(workload);
      if (!topic || topic.lanes === LANES_PER_TOPIC) {
        topic = { name: `topic-${index}`, lanes: 0 };
        topics.set(workload, topic);
        await host.finish({ do: "produce", id: topic.name, ...workload });
      }
      topic.lanes++;
      laneTopics.push(topic.name);
    }
    const playLane = async (lane: PlannedTrial[], index: number): Promise<void> => {
      await sleep(index * STAGGER_MS);
      for (const [position, planned] of lane.entries()) {
        const id = `${nameOf(planned.cell)}.${index}-${position}`;
        const alike = lanes.flat().filter(({ cell, quietMs }) => cell === planned.cell && quietMs === planned.quietMs);
        const afterQuietMs = changeAfterMs(alike.indexOf(planned), alike.length);
        const topic = laneTopics[index] as string;
        record.trials.push(await playTrial({ kafka, lab }, host, folder, id, topic, planned, afterQuietMs));
      }
    };
    await Promise.all(lanes.map(playLane));
    return record;
  } finally {
    clearInterval(sampler);
    await host.kill();
    await lab.close().finally(() => kafka.stop());
    await writeFile(join(folder, "trials.json"), JSON.stringify(record));
    await writeFile(join(folder, "clients.log"), host.log.join("\n"));
    await writeFile(join(folder, "broker.log"), kafka.jvm.log.join("\n"));
  }
}
