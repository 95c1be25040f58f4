// The coordinator's CPU time for a consumer's usual requests, on each listener. It needs Linux's /proc.
import { LabBroker } from "../interop/wire/lab-broker.ts";
import { WireClient } from "../interop/wire/wire-client.ts";
import type { Address } from "../ipc/child.ts";
import { webSocketDial } from "../ipc/websocket-dial.ts";
import { type Api, LATEST_TIMESTAMP, type Request, type RequestBody } from "../protocol/messages.ts";
import { type Figure, median } from "./figure.ts";
import { joinAlone } from "./heartbeat-load.ts";
import { cpuMicros } from "./process.ts";

const SMALL = { name: "small", partitions: 7, mixesPerRound: 400 };
const LARGE = { name: "large", partitions: 700, mixesPerRound: 20 };
const WARMUP_ROUNDS = 3;
const ROUNDS = 5;
const VERSIONS = { Heartbeat: 4, Metadata: 9, OffsetFetch: 7, ListOffsets: 6, Fetch: 12, OffsetCommit: 9 };

type Call = { [A in keyof typeof VERSIONS & Api]: { api: A; body: RequestBody<A> } }[keyof typeof VERSIONS];

interface Connection {
  send(call: Call): Promise<unknown>;
  close(): void;
}

/** One of each request, about every partition of the topic. The fetch gets one record from each. */
function mixOf(member: RequestBody<"Heartbeat">, { name, partitions: count }: typeof SMALL): Call[] {
  const indexes = [...Array(count).keys()];
  const each = <Fields>(fields: Fields) => [
    { name, partitions: indexes.map((partitionIndex) => ({ partitionIndex, ...fields })) },
  ];
  const partitions = indexes.map((partition) => ({ partition, fetchOffset: 0, partitionMaxBytes: 1 }));
  const commit = { ...member, generationIdOrMemberEpoch: member.generationId, topics: each({ committedOffset: 1 }) };
  return [
    { api: "Heartbeat", body: member },
    { api: "Metadata", body: { topics: [{ name }] } },
    { api: "OffsetFetch", body: { groupId: member.groupId, topics: [{ name, partitionIndexes: indexes }] } },
    { api: "ListOffsets", body: { topics: each({ timestamp: LATEST_TIMESTAMP }) } },
    { api: "Fetch", body: { maxWaitMs: 0, topics: [{ topic: name, partitions }] } },
    { api: "OffsetCommit", body: commit },
  ];
}

/** One request is in flight at a time. */
function connectWebSocket(address: Address): Connection {
  let pending: { resolve(reply: unknown): void; reject(error: Error): void };
  const link = webSocketDial(address)({
    message: (reply) => pending.resolve(reply),
    closed: () => pending.reject(new Error("The server hung up.")),
  });
  const send = (call: Call): Promise<unknown> =>
    new Promise((resolve, reject) => {
      pending = { resolve, reject };
      link.send({ ...call, clientId: "worker", member: "worker" } satisfies Request);
    });
  return { send, close: link.close };
}

async function microsPerRequest(connection: Connection, pid: number, mix: Call[], times: number): Promise<number> {
  for (const call of mix) {
    const refused = /"errorCode":(?!0)-?\d+/.exec(JSON.stringify(await connection.send(call)));
    if (refused) throw new Error(`${call.api} was answered with ${refused[0]}.`);
  }
  const rounds: number[] = [];
  while (rounds.length < WARMUP_ROUNDS + ROUNDS) {
    const before = cpuMicros([pid]);
    for (let count = 0; count < times; count++) for (const call of mix) await connection.send(call);
    rounds.push((cpuMicros([pid]) - before) / (times * mix.length));
  }
  return median(rounds.slice(WARMUP_ROUNDS));
}

export async function measureListeners(): Promise<Figure[]> {
  const topics = [SMALL, LARGE].map(({ name, partitions }) => ({ name, partitions, backlog: 10 * partitions }));
  const broker = await LabBroker.start(topics);
  try {
    const client = await WireClient.connect(await broker.listen());
    const member = await joinAlone(client, "mixed");
    const connections: Record<string, Connection> = {
      "Kafka listener": { send: ({ api, body }) => client.send(api, VERSIONS[api], body), close: () => client.close() },
      "WebSocket listener": connectWebSocket(broker.webSocket),
    };
    const figures: Figure[] = [];
    for (const [listener, connection] of Object.entries(connections)) {
      const measure = async (size: typeof SMALL): Promise<number> => {
        const value = await microsPerRequest(connection, broker.pid, mixOf(member, size), size.mixesPerRound);
        figures.push({ name: `${listener}, a request about ${size.partitions} partitions`, value, unit: "µs of CPU" });
        return value;
      };
      const [small, large] = [await measure(SMALL), await measure(LARGE)];
      const atMost = LARGE.partitions / SMALL.partitions;
      figures.push({ name: `${listener}, growth`, value: large / small, unit: "×", atMost });
      connection.close();
    }
    return figures;
  } finally {
    await broker.stop();
  }
}
