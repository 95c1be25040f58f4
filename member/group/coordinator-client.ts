import type { MemberSpec } from "../../model/control.ts";
import { BrokerClient, type ThreadPorts } from "../broker-client.ts";

/** The connection to the group's coordinator, which is looked up again whenever it is lost. */
export class CoordinatorClient {
  readonly broker: BrokerClient;
  known = false;
  #waiting: (() => void)[] = [];

  constructor(
    private readonly spec: MemberSpec,
    ports: ThreadPorts,
    private readonly found: () => void,
  ) {
    this.broker = new BrokerClient("coordinator", spec, ports, () => {
      this.known = false;
      this.discover();
    });
  }

  discover(): void {
    this.broker.send("FindCoordinator", { key: this.spec.settings["group.id"] }, (reply) => {
      if (!reply) return;
      this.known = true;
      this.found();
      for (const act of this.#waiting.splice(0)) act();
    });
  }

  whenKnown(act: () => void): void {
    if (this.known) act();
    else this.#waiting.push(act);
  }
}
