import { CLIENTS } from "../../model/clients.ts";
import type { MemberSpec } from "../../model/control.ts";
import { Deadline } from "../../ports/deadline.ts";
import { Code } from "../../protocol/errors.ts";
import { BrokerClient, backoffMs, type ThreadPorts } from "../broker-client.ts";

/** The connection to the group's coordinator, which is looked up again whenever it is lost or has moved. */
export class CoordinatorClient {
  readonly broker: BrokerClient;
  known = false;
  readonly #nextLookUp: Deadline;
  #failedLookUps = 0;
  #waiting: (() => void)[] = [];

  /** `owner.moved` is called on NOT_COORDINATOR. */
  constructor(
    private readonly spec: MemberSpec,
    ports: ThreadPorts,
    private readonly owner: { found(): void; moved(): void },
  ) {
    this.#nextLookUp = new Deadline(ports.clock, () => this.discover());
    this.broker = new BrokerClient("coordinator", spec, ports, (errorCode) => {
      this.known = false;
      this.discover();
      if (errorCode === Code.NOT_COORDINATOR) owner.moved();
    });
  }

  discover(): void {
    this.#nextLookUp.set(Infinity);
    this.broker.send("FindCoordinator", { key: this.spec.settings["group.id"] }, (reply) => {
      if (!reply) return;
      if (reply.errorCode !== Code.NONE) return this.#lookUpLater();
      this.#failedLookUps = 0;
      this.known = true;
      this.owner.found();
      for (const act of this.#waiting.splice(0)) act();
    });
  }

  whenKnown(act: () => void): void {
    if (this.known) act();
    else this.#waiting.push(act);
  }

  #lookUpLater(): void {
    const { client, settings } = this.spec;
    const [firstMs, maxMs] = [settings["retry.backoff.ms"], settings["retry.backoff.max.ms"]];
    const waitMs =
      CLIENTS[client].lookUpIntervalMs ?? backoffMs(firstMs, maxMs, this.#failedLookUps++, this.broker.random);
    this.#nextLookUp.setAfter(Math.max(1, waitMs));
  }
}
