import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { LiveClock } from "../ports/live-clock.ts";
import { LabFailure } from "../util/failures.ts";
import { DelayQueue, type LinkDirection } from "./delay-queue.ts";
import { type Address, type LiveNetwork, LOOPBACK } from "./network.ts";
import { type ShapedConnection, type ShapedLink, ShapedNetwork } from "./shaped-network.ts";

/** With this much waiting in one direction the proxy stops reading, and TCP pushes back on the sender. */
const WINDOW_BYTES = 4 * 1024 * 1024;

/** A link belongs to one member, whose client opens only a few connections. */
const MAX_LINK_CONNECTIONS = 256;

/** Half-open, because a close goes through the queues like data, and is not answered by the proxy itself. */
const SOCKET_OPTIONS = { noDelay: true, allowHalfOpen: true };

function forward(direction: LinkDirection, source: Socket, sink: Socket): DelayQueue<Buffer | "close"> {
  let waitingBytes = 0;
  const pace = (): void => {
    if (waitingBytes >= WINDOW_BYTES || sink.writableNeedDrain) source.pause();
    else source.resume();
  };
  const queue = new DelayQueue<Buffer | "close">(
    direction,
    (chunk) => (chunk === "close" ? 0 : chunk.length),
    (chunk) => {
      if (chunk === "close") {
        sink.end();
        return;
      }
      waitingBytes -= chunk.length;
      if (sink.writable) sink.write(chunk);
      pace();
    },
  );
  source.on("data", (chunk) => {
    if (sink.destroyed) return;
    waitingBytes += chunk.length;
    queue.push(chunk);
    pace();
  });
  // A refused or reset connection is passed on as a close.
  const close = (): void => queue.push("close");
  source.on("end", close).on("error", close);
  sink.on("drain", pace).on("close", () => {
    // On a link with little bandwidth, data for a peer that has gone could stay in memory for hours.
    queue.discard();
    waitingBytes = 0;
    pace();
  });
  return queue;
}

function relay({ directions, connections }: ShapedLink, client: Socket, upstream: Address): void {
  const broker = connect({ ...upstream, ...SOCKET_OPTIONS });
  const queues = [forward(directions["to-broker"], client, broker), forward(directions["from-broker"], broker, client)];
  const connection: ShapedConnection = {
    deliverDue: () => {
      for (const queue of queues) queue.deliverDue();
    },
    reset: () => {
      connections.delete(connection);
      for (const queue of queues) queue.discard();
      client.destroy();
      broker.destroy();
    },
  };
  connections.add(connection);
  for (const socket of [client, broker]) {
    socket.on("close", () => {
      if (client.closed && broker.closed) connection.reset();
    });
  }
}

/** TCP proxies inside this process, with nothing to install. */
export class EmbeddedNetwork extends ShapedNetwork implements LiveNetwork {
  readonly kind = "embedded";
  readonly version = null;
  readonly #proxies: { link: ShapedLink; server: Server }[] = [];

  constructor(seed: number) {
    super(new LiveClock(), seed);
  }

  async open(name: string, upstream: Address): Promise<Address> {
    const link = this.link(name);
    const server = createServer(SOCKET_OPTIONS, (client) => {
      if (link.faults.resetting) client.destroy();
      else relay(link, client, upstream);
    });
    server.maxConnections = MAX_LINK_CONNECTIONS;
    this.#proxies.push({ link, server });
    await once(server.listen(0, LOOPBACK), "listening").catch((error: Error) => {
      throw new LabFailure(`The embedded proxy could not listen for ${name}: ${error.message}`);
    });
    return { host: LOOPBACK, port: (server.address() as AddressInfo).port };
  }

  async close(): Promise<void> {
    const closing = this.#proxies.splice(0).map(({ link, server }) => {
      for (const connection of link.connections) connection.reset();
      return once(server.close(), "close");
    });
    await Promise.all(closing);
  }
}
