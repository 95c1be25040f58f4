import type { Socket } from "node:net";
import { listenForClients } from "../../coordinator/wire/client-sockets.ts";
import type { Address, ProxyWanted } from "../../ipc/child.ts";
import type { LinkName } from "../../model/scenario.ts";
import type { Node } from "./addresses.ts";

/** Where a connection to one of the gateway's ports leads. A bootstrap port has no node id, and leads to any broker. */
export interface Destination {
  nodeId: number | null;
  link: LinkName;
}

/** Asks the runner for proxies. */
export class Proxies {
  readonly #waiting = new Map<number, (address: Address) => void>();

  constructor(private readonly send: (wanted: ProxyWanted) => void) {}

  open(wanted: ProxyWanted): Promise<Address> {
    this.send(wanted);
    return new Promise((resolve) => this.#waiting.set(wanted.upstreamPort, resolve));
  }

  opened(upstreamPort: number, { host, port }: Address): void {
    this.#waiting.get(upstreamPort)?.({ host, port });
    this.#waiting.delete(upstreamPort);
  }
}

/**
 * The ports of one listener: one for each broker and link, opened when a reply first names the broker. A port belongs
 * to a node id, so it keeps working when that broker comes back at another address.
 */
export class Routes {
  readonly #ports = new Map<string, Promise<number>>();
  readonly #proxied = new Map<number, Promise<Address>>();

  constructor(
    private readonly host: string,
    private readonly proxies: Proxies,
    private readonly accept: (socket: Socket, destination: Destination) => void,
  ) {}

  portOf({ nodeId }: Pick<Node, "nodeId">, link: LinkName): Promise<number> {
    const key = `${link} ${nodeId}`;
    const port = this.#ports.get(key) ?? this.#listen({ nodeId, link });
    this.#ports.set(key, port);
    return port;
  }

  /** The proxy on the member's link that leads to this broker's port. */
  async proxyOf(member: string, broker: Pick<Node, "nodeId">, link: LinkName): Promise<Address> {
    const upstreamPort = await this.portOf(broker, link);
    const proxy = this.#proxied.get(upstreamPort) ?? this.proxies.open({ upstreamPort, member, link });
    this.#proxied.set(upstreamPort, proxy);
    return proxy;
  }

  async #listen(destination: Destination): Promise<number> {
    const address = { id: "", host: this.host, port: 0 };
    const answer = await listenForClients(address, (socket) => this.accept(socket, destination));
    if ("error" in answer) throw new Error(answer.error);
    return answer.port;
  }
}
