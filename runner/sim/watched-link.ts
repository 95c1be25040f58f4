import type { ConnectionState } from "../../coordinator/connection.ts";
import type { Coordinator } from "../../coordinator/coordinator.ts";
import type { VirtualConnection } from "../../netsim/virtual-network.ts";
import type { Link, LinkListener } from "../../ports/ports.ts";
import type { Reply, Request } from "../../protocol/messages.ts";

/** The broker's side of a connection. */
interface BrokerSide {
  coordinator: Coordinator;
  state: ConnectionState;
}

/** `socket` is what the member's process sends on. */
export type DialBroker = (
  listener: LinkListener<Reply>,
  accepted: (broker: BrokerSide) => void,
) => { socket: Link<Request>; connection: VirtualConnection };

/** Stands between a member's client and its socket, and knows which requests are still unanswered. */
export class WatchedLink implements Link<Request>, LinkListener<Reply> {
  protected readonly unanswered: Request[] = [];
  protected readonly connection: VirtualConnection;
  /** Set once the broker has accepted the connection, and so whenever the connection is clear. */
  protected broker!: BrokerSide;
  readonly #socket: Link<Request>;

  constructor(
    protected readonly client: LinkListener<Reply>,
    dial: DialBroker,
  ) {
    const { socket, connection } = dial(this, (broker) => {
      this.broker = broker;
    });
    this.#socket = socket;
    this.connection = connection;
  }

  send(request: Request): void {
    this.unanswered.push(request);
    this.#socket.send(request);
  }

  close(): void {
    this.#socket.close();
  }

  message(reply: Reply): void {
    this.unanswered.shift();
    this.client.message(reply);
  }

  closed(): void {
    this.client.closed();
  }
}
