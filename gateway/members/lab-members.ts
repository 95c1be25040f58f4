// The gateway's side of the lab's own members, whose code does not know that the broker is real.
import { Connection } from "../../coordinator/connection.ts";
import type { RequestFaults } from "../../coordinator/request-faults.ts";
import type { Accept } from "../../ports/ports.ts";
import { KafkaClient } from "../client/kafka-client.ts";
import { RunNames } from "../client/run-names.ts";
import type { GatewayContext, GroupObserver } from "../context.ts";
import { translations } from "./group-requests.ts";
import { type LinkPorts, MemberLink } from "./member-link.ts";

export class LabMembers {
  /** The members whose data link is throttled. Their fetch replies are padded to the size of the batches. */
  readonly throttled = new Set<string>();
  readonly #ports: LinkPorts;
  #zeros = new Uint8Array(0);

  constructor(
    private readonly context: GatewayContext,
    groups: GroupObserver,
    faults: RequestFaults,
  ) {
    const { spec } = context;
    const names = new RunNames(spec.kafka.prefix);
    this.#ports = {
      spec,
      names,
      groups,
      faults,
      translations: translations(names),
      directory: new KafkaClient(spec.kafka.bootstrap, "rebalance-lab-metadata"),
      payloadFor: (member, bytes) => (this.throttled.has(member) ? { payload: this.#filler(bytes) } : {}),
    };
  }

  readonly accept: Accept = (link) => {
    const handlers = new MemberLink(this.#ports, () => link.close());
    const connection = new Connection(handlers, this.context.clock, link);
    return {
      message: (request) => connection.message(request),
      closed: () => {
        connection.closed();
        handlers.close();
      },
    };
  };

  #filler(bytes: number): Uint8Array {
    if (bytes > this.#zeros.length) this.#zeros = new Uint8Array(bytes);
    return this.#zeros.subarray(0, bytes);
  }
}
