// The server's CPU time per heartbeat on each listener, beside an echo on the same transport. It needs Linux's /proc.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { LabBroker } from "../interop/wire/lab-broker.ts";
import { WireClient } from "../interop/wire/wire-client.ts";
import type { Address } from "../protocol/child.ts";
import { packagePath } from "../protocol/package.ts";
import { type Figure, median } from "./figure.ts";
import { joinEachAlone, load, overTcp, overWebSocket, type Transport } from "./heartbeat-load.ts";

const WARMUP_ROUNDS = 4;
const ROUNDS = 11;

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
    const members = await joinEachAlone(client);
    const beside = (name: string, transport: Transport, to: Address, echoPort: number): Promise<Figure[]> =>
      compare(
        name,
        load(transport, to, [broker.pid], members),
        load(transport, { ...to, port: echoPort }, [echo.pid as number], members),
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
