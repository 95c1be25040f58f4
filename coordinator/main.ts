// The coordinator's process. Its one argument is the file of its store. Produced batches go in a folder beside it.
import type { CoordinatorSpec } from "../model/control.ts";
import { Connection } from "./connection.ts";
import { Coordinator } from "./coordinator.ts";
import { runBrokerProcess } from "./process.ts";
import { openStoreFile } from "./store-file.ts";
import type { KafkaListeners } from "./wire/listeners.ts";

function readsProducedRecords({ topics, doneTopics = [] }: CoordinatorSpec): boolean {
  return doneTopics.length > 0 || topics.some(({ id }) => id === "key");
}

let coordinator: Coordinator | null = null;
let kafka: KafkaListeners | null = null;

runBrokerProcess(({ clock, report, send }) => ({
  async load(spec) {
    if (readsProducedRecords(spec)) await (await import("../protocol/wire/compression.ts")).loadDecompressors();
  },
  begin(spec) {
    const store = openStoreFile(process.argv[2] as string);
    const started = new Coordinator(spec, { clock, store, report });
    coordinator = started;
    kafka?.serve(started);
    return (link) => new Connection(started, clock, link);
  },
  async kafkaOrder(order) {
    // The wire code is loaded by the first order that needs it.
    const { KafkaListeners } = await import("./wire/listeners.ts");
    if (!kafka) {
      kafka = new KafkaListeners({ clock, report, wallTimeMs: Date.now });
      if (coordinator) kafka.serve(coordinator);
    }
    if (order.do === "advertise") kafka.advertise(order);
    else if (order.do === "listen-kafka") kafka.listen(order).then(send);
  },
  command(command) {
    if (command.do === "sample") kafka?.flush();
    coordinator?.command(command);
  },
  observe: (body) => kafka?.observe(body),
  stop: () => coordinator?.groups.unload(),
}));
