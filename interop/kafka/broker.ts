import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer, type Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Address, LOOPBACK } from "../../netsim/network.ts";
import { Jvm, type JvmOptions, javaCommand, runTool } from "./jvm.ts";

/** By Kafka's names. A null is left at Kafka's default. */
export type KafkaProperties = Record<string, string | number | boolean | readonly string[] | null>;

interface BrokerOptions extends JvmOptions {
  /** Such as `SSL://127.0.0.1:9094`. They are not advertised. */
  moreListeners?: string[];
}

export interface Kafka {
  address: Address;
  /** `host:port` */
  bootstrap: string;
  /** The broker's process; its `log` has the log lines. */
  jvm: Jvm;
  createTopic(name: string, partitions: number): Promise<void>;
  /** Writes `count` small records, spread over the partitions by key. */
  produce(topic: string, count: number): Promise<void>;
  /** Starts the broker again on the same data and ports, once `jvm` has ended by SIGTERM. The new `jvm` has a new log. */
  startAgain(): Promise<void>;
  /** Kills the broker and removes its data. */
  stop(): Promise<void>;
}

/** The broker's log lines about a group. */
export function linesAbout({ jvm }: Kafka, groupId: string): string[] {
  return jvm.log.filter((line) => line.split(/[\s\],.]/).includes(groupId));
}

export async function listenOnLoopback(server: Server): Promise<Address> {
  await once(server.listen(0, LOOPBACK), "listening");
  return { host: LOOPBACK, port: (server.address() as AddressInfo).port };
}

interface NodeAddresses {
  address: Address;
  controller: Address;
}

/** One node of a cluster. Every node is a broker and a controller, and its id is its index plus one. */
interface Placement {
  clusterId: string;
  nodes: NodeAddresses[];
  index: number;
}

async function freeAddresses(count: number): Promise<NodeAddresses[]> {
  const servers = Array.from({ length: 2 * count }, () => createServer());
  const addresses = await Promise.all(servers.map(listenOnLoopback));
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return addresses
    .slice(0, count)
    .map((address, index) => ({ address, controller: addresses[count + index] as Address }));
}

function nodeSettings({ nodes, index }: Placement, dataFolder: string): KafkaProperties {
  const { address, controller } = nodes[index] as NodeAddresses;
  return {
    "process.roles": "broker,controller",
    "node.id": index + 1,
    listeners: `PLAINTEXT://${LOOPBACK}:${address.port},CONTROLLER://${LOOPBACK}:${controller.port}`,
    "advertised.listeners": `PLAINTEXT://${LOOPBACK}:${address.port}`,
    "controller.listener.names": "CONTROLLER",
    "controller.quorum.voters": nodes.map((node, each) => `${each + 1}@${LOOPBACK}:${node.controller.port}`),
    "log.dirs": dataFolder,
    "auto.create.topics.enable": false,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": nodes.length,
    "log.cleaner.dedupe.buffer.size": 2 * 1024 * 1024,
    // A busy machine must not make the controller fence a broker.
    "broker.session.timeout.ms": 120_000,
  };
}

/** Starts a single-node KRaft cluster on loopback, and resolves once it serves. */
export async function startKafka(brokerSettings: KafkaProperties = {}, options: BrokerOptions = {}): Promise<Kafka> {
  return (await startCluster(1, brokerSettings, options))[0] as Kafka;
}

/** Starts a KRaft cluster on loopback, and resolves to its brokers, in the order of their ids, once they all serve. */
export async function startCluster(
  size: number,
  settings: KafkaProperties = {},
  options: BrokerOptions = {},
): Promise<Kafka[]> {
  const cluster = { clusterId: randomBytes(16).toString("base64url"), nodes: await freeAddresses(size) };
  const starts = await Promise.allSettled(
    cluster.nodes.map((_, index) => startNode({ ...cluster, index }, settings, options)),
  );
  const brokers = starts.flatMap((start) => (start.status === "fulfilled" ? start.value : []));
  const failure = starts.find((start) => start.status === "rejected");
  if (!failure) return brokers;
  await Promise.all(brokers.map((broker) => broker.stop()));
  throw failure.reason;
}

async function startNode(
  placement: Placement,
  brokerSettings: KafkaProperties,
  options: BrokerOptions,
): Promise<Kafka> {
  const command = await javaCommand("kafka.Kafka", { heapMiB: 384, ...options });
  const folder = await mkdtemp(join(tmpdir(), "real-kafka-"));
  let jvm: Jvm | undefined;
  const stop = async (): Promise<void> => {
    await jvm?.kill();
    await rm(folder, { recursive: true, force: true });
  };
  try {
    const { address } = placement.nodes[placement.index] as NodeAddresses;
    const bootstrap = `${LOOPBACK}:${address.port}`;
    const own = nodeSettings(placement, join(folder, "data"));
    const settings = { ...own, listeners: [own.listeners, ...(options.moreListeners ?? [])].join(), ...brokerSettings };
    const file = join(folder, "server.properties");
    const lines = Object.entries(settings).flatMap(([key, value]) => (value === null ? [] : `${key}=${value}\n`));
    await writeFile(file, lines.join(""));
    const format = ["format", `--cluster-id=${placement.clusterId}`, "--config", file];
    await runTool("kafka.tools.StorageTool", format, { classpath: options.classpath });

    const launch = async (): Promise<Jvm> => {
      const launched = new Jvm("Kafka", [...command, file]);
      jvm = launched;
      await launched.until("its start", () => launched.log.some((line) => line.includes("Kafka Server started")));
      return launched;
    };
    const onTopic = async (tool: string, topic: string, ...args: string[]): Promise<void> => {
      await runTool(`org.apache.kafka.tools.${tool}`, ["--bootstrap-server", bootstrap, "--topic", topic, ...args]);
    };
    const kafka: Kafka = {
      address,
      bootstrap,
      jvm: await launch(),
      startAgain: async () => {
        kafka.jvm = await launch();
      },
      createTopic: (name, partitions) => onTopic("TopicCommand", name, "--create", `--partitions=${partitions}`),
      produce: (topic, count) =>
        onTopic("VerifiableProducer", topic, `--max-messages=${count}`, `--repeating-keys=${count}`),
      stop,
    };
    return kafka;
  } catch (error) {
    await stop();
    throw error;
  }
}
