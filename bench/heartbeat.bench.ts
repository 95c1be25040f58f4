// The server's CPU time per heartbeat on each listener, beside an echo on the same transport. It needs Linux's /proc.
import { LabBroker } from "../interop/wire/lab-broker.ts";
import { WireClient } from "../interop/wire/wire-client.ts";
import type { Address } from "../ipc/child.ts";
import { startEcho } from "./echo.ts";
import { type Figure, inTurns, median } from "./figure.ts";
import { joinEachAlone, load, overTcp, overWebSocket, type Transport } from "./heartbeat-load.ts";

const ROUNDS = { warmup: 4, measured: 21 };

async function compare(name: string, ours: ReturnType<typeof load>, echo: typeof ours): Promise<Figure[]> {
  const [own = [], floor = []] = await inTurns([ours.microsPerBeat, echo.microsPerBeat], ROUNDS);
  for (const link of [...ours.links, ...echo.links]) link.close();
  const ratios = own.map((micros, round) => micros / (floor[round] as number));
  return [
    { name: `${name}, heartbeat`, value: median(own), unit: "µs" },
    { name: `${name}, echo`, value: median(floor), unit: "µs" },
    { name: `${name}, ratio`, value: median(ratios), unit: "×", atMost: 1.25 },
  ];
}

export async function run(): Promise<Figure[]> {
  const broker = await LabBroker.start();
  const echo = await startEcho();
  try {
    const kafka = await broker.listen();
    const client = await WireClient.connect(kafka);
    const members = await joinEachAlone(client);
    const beside = (name: string, transport: Transport, to: Address, echoAt: Address): Promise<Figure[]> =>
      compare(name, load(transport, to, [broker.pid], members), load(transport, echoAt, [echo.pid], members));
    const figures = [
      ...(await beside("Kafka listener", overTcp, kafka, echo.tcp)),
      ...(await beside("WebSocket listener with msgpack", overWebSocket, broker.webSocket, echo.webSocket)),
    ];
    if (broker.reports.some((report) => report.type === "exchange" && report.error !== "NONE")) {
      throw new Error("The coordinator refused a request, so the figures are not those of a routine heartbeat.");
    }
    return figures;
  } finally {
    await echo.stop();
    await broker.stop();
  }
}
