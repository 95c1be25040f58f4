import type { Socket } from "node:net";
import type { ProcessPorts } from "../../coordinator/process.ts";
import type { RequestFaults } from "../../coordinator/request-faults.ts";
import { listenForClients, type Order, reachedAt } from "../../coordinator/wire/client-sockets.ts";
import { Deliveries } from "../../coordinator/wire/deliveries.ts";
import { RefusalLog } from "../../coordinator/wire/refusal-log.ts";
import type { Address, Advertised, KafkaOrder } from "../../ipc/child.ts";
import type { CoordinatorCommand, CoordinatorReport } from "../../model/control.ts";
import { Code, type ErrorCode, errorName } from "../../protocol/errors.ts";
import { isRetriable, KafkaClient } from "../client/kafka-client.ts";
import type { GatewayContext, GroupObserver } from "../context.ts";
import { ClusterNames } from "../guard/cluster-names.ts";
import { Guard } from "../guard/guard.ts";
import { Ownership } from "../guard/ownership.ts";
import type { Router } from "./addresses.ts";
import { serveClient } from "./client-connection.ts";
import { ClientEvents } from "./client-events.ts";
import { KnownTopics } from "./known-topics.ts";
import type { RelayParts } from "./relay.ts";
import { type Destination, Proxies, Routes } from "./routes.ts";

/** What the pass-through takes from the rest of the gateway. */
export interface PassThroughPeers {
  faults: RequestFaults;
  groups: GroupObserver;
  /** The brokers that are in the cluster now, by node id. */
  liveBrokers(): ReadonlyMap<number, Address>;
}

interface Listener {
  member: string | null;
  routes: Routes;
}

/**
 * Clients retry these errors by themselves whenever leaders and coordinators move, or a transaction with offsets is
 * open. An error that the lab has no name for is left out too, rather than logged under a wrong one.
 */
function isRoutineOnKafka(code: ErrorCode): boolean {
  if (code === Code.UNSTABLE_OFFSET_COMMIT) return true;
  return (isRetriable(code) && code !== Code.UNKNOWN_TOPIC_OR_PARTITION) || Code[errorName(code)] !== code;
}

/** The gateway's listeners for users' programs. */
export class PassThrough {
  readonly #proxies: Proxies;
  /** The bootstrap address that each listener's clients were given, by the listener's id. */
  readonly #advertised = new Map<string, Advertised>();
  /** Each broker's real address, from the last reply that named it. */
  readonly #brokers = new Map<number, Address>();
  #running: { context: GatewayContext; peers: PassThroughPeers; parts: RelayParts } | null = null;
  #bootstraps = 0;

  constructor(private readonly send: ProcessPorts["send"]) {
    this.#proxies = new Proxies(send);
  }

  /** Until this is called, new connections are closed at once. */
  begin(context: GatewayContext, peers: PassThroughPeers): void {
    const { spec, report } = context;
    const { prefix, bootstrap } = spec.kafka;
    const given = {
      topics: spec.topics.map(({ name }) => prefix + name),
      groups: spec.groups.map(({ groupId }) => prefix + groupId),
    };
    const ownership = new Ownership(given, report);
    const topics = new KnownTopics(spec.topics);
    const cluster = new ClusterNames(new KafkaClient(bootstrap, "rebalance-lab-guard"));
    const deliveries = new Deliveries(context);
    const parts = {
      ...peers,
      topics,
      deliveries,
      guard: new Guard({ ownership, cluster, topics }),
      events: new ClientEvents(context, topics, ownership, deliveries, peers.groups),
      refusals: new RefusalLog(report, isRoutineOnKafka),
    };
    this.#running = { context, peers, parts };
  }

  order(order: KafkaOrder): void {
    if (order.do === "listen-kafka") this.#listen(order);
    else if (order.do === "advertise") this.#advertised.set(order.id, order);
    else this.#proxies.opened(order.upstreamPort, order);
  }

  command(command: CoordinatorCommand): void {
    const parts = this.#running?.parts;
    if (command.do === "change-topic") parts?.topics.setRate(command.topic, command.rate);
    if (command.do !== "sample") return;
    parts?.deliveries.flush();
    parts?.refusals.flush();
  }

  observe(report: CoordinatorReport): void {
    // Grants are taken from the replies themselves, which is sooner.
    if (report.type !== "granted") this.#running?.parts.deliveries.observe(report);
  }

  #listen(order: Order<"listen-kafka">): void {
    const { id, member, host } = order;
    const accept = (socket: Socket, { nodeId, link }: Destination): void => {
      if (!this.#running) {
        socket.destroy();
        return;
      }
      const { context, parts } = this.#running;
      const router = this.#routerOf(id, listener, socket);
      serveClient(socket, { member, link, router, brokers: this.#brokersFor(nodeId) }, parts, context);
    };
    const listener: Listener = { member, routes: new Routes(host, this.#proxies, accept) };
    listenForClients(order, (socket) => accept(socket, { nodeId: null, link: "data" })).then(this.send);
  }

  /** A member's listener that was given an address is behind that member's proxies. Any other is reached directly. */
  #routerOf(id: string, { member, routes }: Listener, socket: Socket): Router {
    const advertised = this.#advertised.get(id);
    const isProxied = member !== null && advertised !== undefined;
    const own = advertised?.data ?? reachedAt(socket);
    return {
      hasTwoLinks: isProxied && advertised.coordinator.port !== advertised.data.port,
      addressOf: async (broker, link) => {
        this.#brokers.set(broker.nodeId, { host: broker.host, port: broker.port });
        if (isProxied) return routes.proxyOf(member, broker, link);
        // With one broker, one port is enough, and it may be the only one that a container publishes.
        const isOnlyBroker = this.#brokers.size === 1 && this.#running?.peers.liveBrokers().size === 1;
        return isOnlyBroker ? own : { host: own.host, port: await routes.portOf(broker, link) };
      },
    };
  }

  #brokersFor(nodeId: number | null): Address[] {
    const running = this.#running;
    if (!running) return [];
    const live = running.peers.liveBrokers();
    if (nodeId !== null) return [live.get(nodeId) ?? (this.#brokers.get(nodeId) as Address)];
    // Taking turns lets a client that bootstraps again get past a broker that accepts connections but does not answer.
    const brokers = [...live.values()];
    const first = this.#bootstraps++ % (brokers.length || 1);
    return [...brokers.slice(first), ...brokers.slice(0, first), ...running.context.spec.kafka.bootstrap];
  }
}
