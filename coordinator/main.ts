// The coordinator's process. Its one argument is the file of its store. Produced batches go in a folder beside it.
import { type CoordinatorOrder, openControl } from "../ipc/child.ts";
import { measuredClock } from "../ipc/lateness.ts";
import type { CoordinatorReport, CoordinatorSpec } from "../model/control.ts";
import type { Accept } from "../ports/ports.ts";
import { Connection } from "./connection.ts";
import { Coordinator } from "./coordinator.ts";
import { openStoreFile } from "./store-file.ts";
import { listenWebSocket } from "./websocket-listener.ts";
import type { KafkaListeners } from "./wire/listeners.ts";

const PROBE_EVERY_MS = 20;

const report = (body: CoordinatorReport): void => {
  kafka?.observe(body);
  send([{ atMs: clock.nowMs(), report: body }]);
};
const clock = measuredClock(report);
let coordinator: Coordinator | null = null;
let accept: Accept | null = null;
let kafka: KafkaListeners | null = null;

/** Keeps a timer firing, so that a stall of this process is measured. Its other timers fire too seldom for that. */
function probe(): void {
  clock.at(clock.nowMs() + PROBE_EVERY_MS, probe);
}

function readsProducedRecords({ topics, doneTopics = [] }: CoordinatorSpec): boolean {
  return doneTopics.length > 0 || topics.some(({ id }) => id === "key");
}

async function execute(order: CoordinatorOrder): Promise<void> {
  if (order.do === "listen") {
    listenWebSocket(order, () => accept).then((port) => send([{ booted: true, port }]));
  } else if (order.do === "begin") {
    // Loading blocks for tens of milliseconds, so it comes before the coordinator has any timer that it could delay.
    if (readsProducedRecords(order.spec)) await (await import("../protocol/wire/compression.ts")).loadDecompressors();
    clock.originMs = order.originMs;
    probe();
    const store = openStoreFile(process.argv[2] as string);
    const started = new Coordinator(order.spec, { clock, store, report });
    coordinator = started;
    accept = (link) => new Connection(started, clock, link);
    kafka?.serve(started);
  } else if (order.do === "listen-kafka" || order.do === "advertise") {
    // The wire code is loaded by the first order that needs it.
    const { KafkaListeners } = await import("./wire/listeners.ts");
    if (!kafka) {
      kafka = new KafkaListeners({ clock, report, wallTimeMs: Date.now });
      if (coordinator) kafka.serve(coordinator);
    }
    if (order.do === "advertise") kafka.advertise(order);
    else kafka.listen(order).then((answer) => send([answer]));
  } else {
    if (order.do === "sample") kafka?.flush();
    coordinator?.command(order);
  }
}

/** Orders run one after another, so that a restarted coordinator has its Kafka listeners before it loads its groups. */
let lastOrder = Promise.resolve();
const send = openControl<CoordinatorOrder>(
  (order) => {
    lastOrder = lastOrder.then(() => execute(order));
  },
  () => process.exit(),
);

process.on("SIGTERM", () => {
  coordinator?.groups.unload();
  process.exit();
});

// The agent shows this line to the user.
process.on("uncaughtException", (error) => {
  console.error(error.message);
  process.exit(1);
});
