// The process that stands where the broker stands. The lab's coordinator and the gateway both run in one.
import { type ChildMessage, type CoordinatorOrder, type KafkaOrder, openControl } from "../ipc/child.ts";
import { measuredClock } from "../ipc/lateness.ts";
import type { CoordinatorCommand, CoordinatorReport, CoordinatorSpec } from "../model/control.ts";
import type { Accept, Clock } from "../ports/ports.ts";
import { listenWebSocket } from "./websocket-listener.ts";

const PROBE_EVERY_MS = 20;

export interface ProcessPorts {
  clock: Clock;
  /** `atMs` is for what happened a moment before it could be reported. */
  report(report: CoordinatorReport, atMs?: number): void;
  /** Sends the agent a message that is not a report. */
  send(message: ChildMessage): void;
}

/** What the process does with its orders. Each call ends before the next order is carried out. */
export interface BrokerProcess {
  /** Loads what `begin` needs. Loading blocks, so it comes before there is any timer that it could delay. */
  load?(spec: CoordinatorSpec): Promise<void>;
  /** Returns what accepts the connections of the lab's own members. */
  begin(spec: CoordinatorSpec): Accept;
  /** May come before `begin`. */
  kafkaOrder(order: KafkaOrder): Promise<void> | void;
  command(command: CoordinatorCommand): void;
  /** Sees every report before it is sent. */
  observe(report: CoordinatorReport): void;
  /** The process is about to exit, because of SIGTERM. */
  stop?(): void;
}

export function runBrokerProcess(create: (ports: ProcessPorts) => BrokerProcess): void {
  const report = (body: CoordinatorReport, atMs = clock.nowMs()): void => {
    broker.observe(body);
    send([{ atMs, report: body }]);
  };
  const clock = measuredClock(report);
  const broker = create({ clock, report, send: (message) => send([message]) });
  let accept: Accept | null = null;

  /** Keeps a timer firing, so that a stall of this process is measured. Its other timers fire too seldom for that. */
  function probe(): void {
    clock.at(clock.nowMs() + PROBE_EVERY_MS, probe);
  }

  async function execute(order: CoordinatorOrder): Promise<void> {
    switch (order.do) {
      case "listen":
        listenWebSocket(order, () => accept).then((port) => send([{ booted: true, port }]));
        break;
      case "begin":
        await broker.load?.(order.spec);
        clock.originMs = order.originMs;
        probe();
        accept = broker.begin(order.spec);
        break;
      case "listen-kafka":
      case "advertise":
      case "use-proxy":
        await broker.kafkaOrder(order);
        break;
      default:
        broker.command(order);
    }
  }

  // Orders run one after another, so that a restarted coordinator has its Kafka listeners before it loads its groups.
  let lastOrder = Promise.resolve();
  const send = openControl<CoordinatorOrder>(
    (order) => {
      lastOrder = lastOrder.then(() => execute(order));
    },
    () => process.exit(),
  );

  process.on("SIGTERM", () => {
    broker.stop?.();
    process.exit();
  });

  // The agent shows this line to the user.
  process.on("uncaughtException", (error) => {
    console.error(error.message);
    process.exit(1);
  });
}
