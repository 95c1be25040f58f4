// The server's CPU time per heartbeat on each listener, beside an echo on the same transport. It needs Linux's /proc.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { LabBroker } from "../interop/wire/lab-broker.ts";
import { WireClient } from "../interop/wire/wire-client.ts";
import type { Address } from "../protocol/child.ts";
import type { RequestBody } from "../protocol/messages.ts";
import { packagePath } from "../protocol/package.ts";
import { webSocketDial } from "../protocol/websocket-dial.ts";
import { encodeRequest } from "../protocol/wire/frames.ts";
import { type Figure, median } from "./figure.ts";

const MEMBERS = 50;
const BEATS_PER_ROUND = 200;
const WARMUP_ROUNDS = 4;
const ROUNDS = 11;

type Heartbeat = RequestBody<"Heartbeat">;
type Transport = (to: Address, body: Heartbeat, answered: () => void) => { send(): void; close(): void };

const overTcp: Transport = (to, body, answered) => {
  const frame = encodeRequest({ api: "Heartbeat", apiVersion: 4, correlationId: 0, clientId: "worker" }, body);
  const socket = connect({ ...to, noDelay: true }).on("data", answered);
  return { send: () => socket.write(frame), close: () => socket.destroy() };
};

const overWebSocket: Transport = (to, body, answered) => {
  const closed = (): never => {
    throw new Error("The server hung up.");
  };
  const link = webSocketDial(to)({ message: answered, closed });
  return { send: () => link.send({ api: "Heartbeat", clientId: "worker", member: "worker", body }), close: link.close };
};

/** User and system time, over all threads. */
function cpuMicros(pid: number): number {
  const onCpuNs = (task: string): number =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + onCpuNs(task) / 1000, 0);
}

/** Each member has one connection, with one heartbeat in flight. */
function load(transport: Transport, to: Address, pid: number, members: Heartbeat[]) {
  let left = 0;
  let done: () => void;
  const links = members.map((body) => {
    const link = transport(to, body, () => {
      if (--left >= MEMBERS) link.send();
      else if (left === 0) done();
    });
    return link;
  });
  return {
    links,
    async microsPerBeat(): Promise<number> {
      const before = cpuMicros(pid);
      left = MEMBERS * BEATS_PER_ROUND;
      await new Promise<void>((resolve) => {
        done = resolve;
        for (const link of links) link.send();
      });
      return (cpuMicros(pid) - before) / (MEMBERS * BEATS_PER_ROUND);
    },
  };
}

async function joinAlone(client: WireClient, groupId: string): Promise<Heartbeat> {
  const join = { groupId, sessionTimeoutMs: 300_000, protocolType: "consumer", protocols: [{ name: "range" }] };
  const { memberId, generationId } = await client.send("JoinGroup", 0, join);
  await client.send("SyncGroup", 0, { groupId, memberId, generationId });
  return { groupId, memberId, generationId, groupInstanceId: null };
}

/** The two take turns, so that a change in the machine's speed hits both. */
async function compare(name: string, ours: ReturnType<typeof load>, echo: typeof ours): Promise<Figure[]> {
  const all: [number, number][] = [];
  while (all.length < WARMUP_ROUNDS + ROUNDS) all.push([await ours.microsPerBeat(), await echo.microsPerBeat()]);
  for (const link of [...ours.links, ...echo.links]) link.close();
  const rounds = all.slice(WARMUP_ROUNDS);
  return [
    { name: `${name}, heartbeat`, value: median(rounds.map(([own]) => own)), unit: "µs" },
    { name: `${name}, echo`, value: median(rounds.map(([, floor]) => floor)), unit: "µs" },
    { name: `${name}, ratio`, value: median(rounds.map(([own, floor]) => own / floor)), unit: "×", atMost: 1.25 },
  ];
}

export async function run(): Promise<Figure[]> {
  const broker = await LabBroker.start();
  const echo = spawn(process.execPath, ["--import", "tsx", packagePath("bench", "echo-server.ts")], {
    stdio: ["pipe", "pipe", "inherit"],
    // As in the built coordinator.
    env: { ...process.env, MSGPACKR_NATIVE_ACCELERATION_DISABLED: "true" },
  });
  try {
    const [tcpPort, webSocketPort] = JSON.parse(String(await once(echo.stdout, "data"))) as [number, number];
    const kafka = await broker.listen();
    const client = await WireClient.connect(kafka);
    const members = await Promise.all(
      Array.from({ length: MEMBERS }, (_, index) => joinAlone(client, `group-${index}`)),
    );
    const beside = (name: string, transport: Transport, to: Address, echoPort: number): Promise<Figure[]> =>
      compare(
        name,
        load(transport, to, broker.pid, members),
        load(transport, { ...to, port: echoPort }, echo.pid as number, members),
      );
    const figures = [
      ...(await beside("Kafka listener", overTcp, kafka, tcpPort)),
      ...(await beside("WebSocket listener with msgpack", overWebSocket, broker.webSocket, webSocketPort)),
    ];
    if (broker.reports.some((report) => report.type === "exchange" && report.error !== "NONE")) {
      throw new Error("The coordinator refused a request, so the figures are not those of a routine heartbeat.");
    }
    return figures;
  } finally {
    echo.stdin.end();
    await broker.stop();
  }
}
