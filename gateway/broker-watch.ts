import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../ipc/child.ts";
import type { CoordinatorReport } from "../model/control.ts";
import { ConnectionLost } from "./client/broker-connection.ts";
import { type KafkaClient, TryAgain } from "./client/kafka-client.ts";

const LOOK_EVERY_MS = 250;

function ignoreOutage(error: unknown): false {
  if (error instanceof ConnectionLost || error instanceof TryAgain) return false;
  throw error;
}

/** Reports brokers that go and come. A broker is there while the metadata lists it and it accepts a connection. */
export class BrokerWatch {
  /** The brokers that are there now, by node id. */
  readonly present = new Map<number, Address>();
  #hasLooked = false;

  constructor(
    private readonly client: Pick<KafkaClient, "metadata" | "brokers" | "connectionTo">,
    private readonly report: (report: CoordinatorReport) => void,
  ) {}

  async run(): Promise<never> {
    for (;;) {
      await this.look();
      await sleep(LOOK_EVERY_MS);
    }
  }

  async look(): Promise<void> {
    const { client, present } = this;
    // If no broker answers, the last list stands, and the connections show that its brokers are gone.
    await client.metadata([]).catch(ignoreOutage);
    const listed = [...client.brokers];
    const answers = await Promise.all(listed.map(([, address]) => client.connectionTo(address).catch(ignoreOutage)));
    const found = new Map(listed.filter((_, index) => answers[index]));
    for (const broker of present.keys()) {
      if (found.has(broker)) continue;
      present.delete(broker);
      this.report({ type: "broker-left", broker });
    }
    for (const [broker, address] of found) {
      if (this.#hasLooked && !present.has(broker)) this.report({ type: "broker-joined", broker });
      present.set(broker, address);
    }
    this.#hasLooked ||= found.size > 0;
  }
}
