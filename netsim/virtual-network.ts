import { pack } from "msgpackr";
import type { LinkFault } from "../model/scenario.ts";
import type { Accept, Link, LinkListener } from "../ports/ports.ts";
import type { Reply, Request } from "../protocol/messages.ts";
import { DelayQueue, type LinkDirection } from "./delay-queue.ts";
import type { Network } from "./network.ts";
import { type ShapedConnection, type ShapedLink, ShapedNetwork } from "./shaped-network.ts";
import type { VirtualClock } from "./virtual-clock.ts";

/** The delay in each direction, added after any fault's. A packet that has left its `DelayQueue` always arrives. */
export const BASE_DELAY_MS = 0.25;

/** Either half of a WebSocket upgrade is about this long. */
const HANDSHAKE_BYTES = 200;

type Packet<Message> = Message | "handshake" | "close";

function sizeOf(packet: Packet<object>): number {
  if (packet === "close") return 0;
  if (packet === "handshake") return HANDSHAKE_BYTES;
  const { payload, ...rest }: { payload?: Uint8Array } = packet;
  return pack(rest).length + (payload?.length ?? 0);
}

/** One direction of a connection. */
function queueOf<Message extends object>(
  clock: VirtualClock,
  direction: LinkDirection,
  arrive: (packet: Packet<Message>) => void,
): DelayQueue<Packet<Message>> {
  return new DelayQueue<Packet<Message>>(direction, sizeOf, (packet) => {
    clock.callAt(clock.nowMs() + BASE_DELAY_MS, arrive, packet);
  });
}

class BrokerEnd implements Link<Reply> {
  open = true;

  constructor(private readonly connection: VirtualConnection) {}

  send(reply: Reply): void {
    if (this.open) this.connection.fromBroker(reply);
  }

  close(): void {
    if (this.open) this.connection.fromBroker("close");
    this.open = false;
  }
}

/**
 * A connection, which is also the client's `Link`. An end's listener is null once that end has closed or been told of a
 * close.
 */
export class VirtualConnection implements Link<Request>, ShapedConnection {
  readonly #clock: VirtualClock;
  readonly #link: ShapedLink;
  readonly #upstream: () => Accept | null;
  readonly #toBroker: DelayQueue<Packet<Request>>;
  readonly #fromBroker: DelayQueue<Packet<Reply>>;
  #client: LinkListener<Reply> | null;
  #broker: LinkListener<Request> | null = null;
  /** Sends that wait for the handshake; null once it is over. */
  #unsent: Request[] | null = [];
  /** True once the connection accepts no more packets. */
  #over = false;

  constructor(clock: VirtualClock, link: ShapedLink, upstream: () => Accept | null, client: LinkListener<Reply>) {
    this.#clock = clock;
    this.#link = link;
    this.#upstream = upstream;
    this.#client = client;
    this.#toBroker = queueOf(clock, link.directions["to-broker"], this.#atBroker.bind(this));
    this.#fromBroker = queueOf(clock, link.directions["from-broker"], this.#atClient.bind(this));
    link.connections.add(this);
    if (link.faults.resetting) this.reset();
    else this.#toBroker.push("handshake");
  }

  /** Whether both ends are open, and a message takes just the base delay. */
  get isClear(): boolean {
    const isOpen = this.#client !== null && this.#broker !== null && this.#unsent === null && !this.#over;
    return isOpen && this.#link.faults.size === 0;
  }

  /** Delivers a request that was sent while the connection was clear. The time may have passed already. */
  arriveAtBroker(request: Request, timeMs: number): void {
    const clock = this.#clock;
    if (timeMs < clock.presentMs) clock.asOf(timeMs, () => this.#atBroker(request));
    else clock.at(timeMs, () => this.#atBroker(request));
  }

  /** Delivers a reply that was sent while the connection was clear. */
  arriveAtClient(reply: Reply, timeMs: number): void {
    this.#clock.at(timeMs, () => this.#atClient(reply));
  }

  send(request: Request): void {
    if (this.#client === null || this.#over) return;
    if (this.#unsent) this.#unsent.push(request);
    else this.#toBroker.push(request);
  }

  /** What still waits for the handshake has never left the client, and is lost. */
  close(): void {
    if (this.#client === null) return;
    this.#client = null;
    if (!this.#over) this.#toBroker.push("close");
  }

  deliverDue(): void {
    this.#toBroker.deliverDue();
    this.#fromBroker.deliverDue();
  }

  reset(): void {
    this.#end();
    const clock = this.#clock;
    clock.at(clock.nowMs() + BASE_DELAY_MS, () => {
      this.#atBroker("close");
      this.#atClient("close");
    });
  }

  #atBroker(packet: Packet<Request>): void {
    if (typeof packet !== "string") this.#broker?.message(packet);
    else if (packet === "handshake") this.#accept();
    else {
      const broker = this.#broker;
      this.#broker = null;
      if (this.#client === null) this.#end();
      broker?.closed();
    }
  }

  #atClient(packet: Packet<Reply>): void {
    if (typeof packet !== "string") this.#client?.message(packet);
    else if (packet === "handshake") {
      const unsent = this.#unsent ?? [];
      this.#unsent = null;
      for (const request of unsent) this.send(request);
    } else {
      const client = this.#client;
      this.#client = null;
      this.#end();
      client?.closed();
    }
  }

  #accept(): void {
    if (this.#over) return;
    const accept = this.#upstream();
    this.#fromBroker.push(accept ? "handshake" : "close");
    if (!accept) return;
    const end = new BrokerEnd(this);
    const broker = accept(end);
    if (end.open) this.#broker = broker;
  }

  fromBroker(packet: Packet<Reply>): void {
    if (!this.#over) this.#fromBroker.push(packet);
    if (packet === "close") this.#broker = null;
  }

  #end(): void {
    this.#over = true;
    this.#toBroker.discard();
    this.#fromBroker.discard();
    this.#link.connections.delete(this);
  }
}

/** Connections on the virtual clock, which pass messages as objects. */
export class VirtualNetwork extends ShapedNetwork implements Network {
  readonly kind = "virtual";

  constructor(
    private readonly clock: VirtualClock,
    seed: number,
    private readonly beforeFault: () => void = () => {},
  ) {
    super(clock, seed);
  }

  override inject(link: string, id: number, fault: LinkFault, done: () => void): void {
    this.beforeFault();
    super.inject(link, id, fault, done);
  }

  /** `upstream` is asked when a handshake arrives; null refuses the connection. */
  dial(link: string, upstream: () => Accept | null): (listener: LinkListener<Reply>) => VirtualConnection {
    const shaped = this.link(link);
    return (listener) => new VirtualConnection(this.clock, shaped, upstream, listener);
  }
}
