// The gateway beside Toxiproxy, in front of a broker that answers at once. It needs Linux's /proc.
// The broker and the client share this process, so that the figures are those of what stands between them.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { childrenOf } from "../cli/testing.ts";
import { testSpec } from "../coordinator/testing.ts";
import { batchOf } from "../coordinator/wire/testing.ts";
import { listenOnLoopback } from "../interop/kafka/broker.ts";
import { toxiproxyBinDir } from "../interop/toxiproxy/build.ts";
import type { Address } from "../ipc/child.ts";
import { emptyTopic } from "../model/scenario.ts";
import { LOOPBACK } from "../netsim/network.ts";
import { openNetwork } from "../netsim/open-network.ts";
import { hostTimeMs } from "../ports/live-clock.ts";
import { KAFKA_APIS, type KafkaApi, type PartialRequest } from "../protocol/wire/apis.ts";
import { FrameSplitter } from "../protocol/wire/frame-splitter.ts";
import { decodeKnownRequest, encodeReply, encodeRequest } from "../protocol/wire/frames.ts";
import { MAX_FRAME_BYTES } from "../protocol/wire/limits.ts";
import { LiveProcess } from "../runner/live/live-process.ts";
import { LocalAgent } from "../runner/live/local-agent.ts";
import { type Figure, inTurns, median } from "./figure.ts";
import { pssMiB } from "./process.ts";

const NAME = "bench";
const BEATS = { warmup: 10_000, measured: 5_000 };
const TRANSFERS = { warmup: 1, measured: 5 };
const REQUESTS_PER_TRANSFER = 200;
const SLOW_READ = { forMs: 20_000, everyMs: 10 };
/** One batch of about 1 MB, which is a client's default limit for a partition. */
const RECORDS = batchOf(Array(1_000).fill({ value: "x".repeat(1_000) }));

function frameOf<A extends KafkaApi>(api: A, apiVersion: number, body: PartialRequest<A>): Buffer {
  return encodeRequest({ api, apiVersion, correlationId: 0, clientId: NAME }, body);
}

const HEARTBEAT = frameOf("Heartbeat", 4, { groupId: NAME, memberId: NAME, generationId: 1 });
const JOIN = frameOf("JoinGroup", 4, { groupId: NAME, sessionTimeoutMs: 600_000, protocolType: "consumer" });
const FETCH = frameOf("Fetch", 12, { topics: [{ topic: NAME, partitions: [{}] }] });
const PRODUCE = frameOf("Produce", 12, {
  acks: -1,
  topicData: [{ name: NAME, partitionData: [{ records: RECORDS }] }],
});

function startBroker(): Promise<Address> {
  const fetched = encodeReply(decodeKnownRequest(FETCH.subarray(4)), {
    responses: [{ topic: NAME, partitions: [{ records: RECORDS }] }],
  });
  const apiKeys = Object.values(KAFKA_APIS).map(({ key, versions }) => ({ apiKey: key, maxVersion: versions[1] }));
  const server = createServer({ noDelay: true }, (socket) => {
    const splitter = new FrameSplitter(MAX_FRAME_BYTES);
    const self = { nodeId: 1, host: LOOPBACK, port: socket.localPort };
    // The encoder takes from this what each reply has a field for.
    const group = { groupId: NAME, groupState: "Stable", protocolType: "consumer", members: [{ memberId: NAME }] };
    const body = { apiKeys, brokers: [self], ...self, memberId: NAME, generationId: 1, groups: [group] };
    socket.on("error", () => {});
    socket.on("data", (chunk) => {
      for (const request of splitter.push(chunk).map(decodeKnownRequest))
        socket.write(request.api === "Fetch" ? fetched : encodeReply(request, body));
    });
  });
  return listenOnLoopback(server.unref());
}

function failed(failure: Error): never {
  throw failure;
}

async function startGateway(agent: LocalAgent, broker: Address): Promise<{ address: Address; process: LiveProcess }> {
  const gateway = new LiveProcess(agent, "gateway", "the gateway", failed);
  const spec = { ...testSpec({}), topics: [emptyTopic(NAME, 1)], groups: [{ groupId: NAME, topics: [NAME] }] };
  gateway.send({ do: "begin", spec: { ...spec, kafka: { bootstrap: [broker], prefix: "" } }, originMs: hostTimeMs() });
  gateway.send({ do: "listen-kafka", id: NAME, member: NAME, host: LOOPBACK, port: 0 });
  const port = await new Promise<number>((resolve) => {
    gateway.listening = (answer) => ("port" in answer ? resolve(answer.port) : failed(new Error(answer.error)));
  });
  return { address: { host: LOOPBACK, port }, process: gateway };
}

/** Returns a function that sends a request, and resolves to the bytes of the request and its whole reply. */
function exchanger(socket: Socket): (request: Buffer) => Promise<number> {
  let [size, missing] = [0, 0];
  let answered: () => void;
  socket.on("data", (chunk) => {
    if (missing === 0) size = missing = 4 + chunk.readInt32BE();
    missing -= chunk.length;
    if (missing === 0) answered();
  });
  return (request) =>
    new Promise((resolve) => {
      answered = () => resolve(request.length + size);
      socket.write(request);
    });
}

/** The growth of the gateway's memory while a client asks for far more than it reads. */
async function slowReaderGrowthMiB(gateway: Address, pid: number): Promise<number> {
  const socket = connect(gateway).pause();
  await once(socket, "connect");
  const beforeMiB = pssMiB(pid);
  socket.write(Buffer.concat(Array(5_000).fill(FETCH)));
  let [peakMiB, bytes] = [beforeMiB, 0];
  for (let read = 0; read < SLOW_READ.forMs / SLOW_READ.everyMs; read++) {
    await sleep(SLOW_READ.everyMs);
    bytes += socket.read()?.length ?? 0;
    if (read % 50 === 0) peakMiB = Math.max(peakMiB, pssMiB(pid));
  }
  socket.destroy();
  if (bytes < 10 * RECORDS.length) throw new Error(`The slow reader got only ${bytes} bytes.`);
  return peakMiB - beforeMiB;
}

export async function run(): Promise<Figure[]> {
  process.env.PATH = `${toxiproxyBinDir()}:${process.env.PATH}`;
  const agent = new LocalAgent();
  const broker = await startBroker();
  const network = await openNetwork({
    kind: "toxiproxy",
    url: null,
    seed: 1,
    spawned: (pid) => agent.adopt(pid),
    failed,
  });
  const children = (): number[] => childrenOf(process).map((child) => child.pid);
  const others = children();
  const { address: gateway, process: gatewayProcess } = await startGateway(agent, broker);
  const pid = children().find((each) => !others.includes(each)) as number;
  const sockets = [broker, await network.open(NAME, broker), gateway].map((to) => connect({ ...to, noDelay: true }));
  try {
    const sides = sockets.map(exchanger);
    // After a join the gateway follows the group, as it does in a run.
    for (const send of sides) await send(JOIN);
    const beatMicros = (send: (typeof sides)[number]) => async (): Promise<number> => {
      const startMs = performance.now();
      await send(HEARTBEAT);
      return 1000 * (performance.now() - startMs);
    };
    const [direct = 0, proxied = 0, passed = 0] = (await inTurns(sides.map(beatMicros), BEATS)).map(median);
    const figures: Figure[] = [
      { name: "a heartbeat's round trip, direct", value: direct, unit: "µs" },
      { name: "added by Toxiproxy", value: proxied - direct, unit: "µs" },
      { name: "added by the gateway", value: passed - direct, unit: "µs" },
      { name: "gateway over Toxiproxy", value: (passed - direct) / (proxied - direct), unit: "×", atMost: 2 },
    ];
    for (const [name, request] of Object.entries({ fetched: FETCH, produced: PRODUCE })) {
      const rate = (send: (typeof sides)[number]) => async (): Promise<number> => {
        const startMs = performance.now();
        let bytes = 0;
        for (let count = 0; count < REQUESTS_PER_TRANSFER; count++) bytes += await send(request);
        return bytes / 1000 / (performance.now() - startMs);
      };
      const [ofNeither = 0, ofProxy = 0, ofGateway = 0] = (await inTurns(sides.map(rate), TRANSFERS)).map(median);
      figures.push({ name: `${name} directly`, value: ofNeither, unit: "MB/s" });
      figures.push({ name: `${name} through Toxiproxy`, value: ofProxy, unit: "MB/s" });
      figures.push({ name: `${name} through the gateway`, value: ofGateway, unit: "MB/s", atLeast: 200 });
    }
    const growthMiB = await slowReaderGrowthMiB(gateway, pid);
    figures.push({
      name: "PSS growth with a slow reader that asks for 5 GB",
      value: growthMiB,
      unit: "MiB",
      atMost: 64,
    });
    return [...figures, { name: "PSS at the end", value: pssMiB(pid), unit: "MiB" }];
  } finally {
    for (const socket of sockets) socket.destroy();
    gatewayProcess.signal("SIGKILL");
    await network.close();
    await agent.close();
  }
}
