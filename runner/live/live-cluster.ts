import type {
  CoordinatorCommand,
  CoordinatorReport,
  CoordinatorSpec,
  MemberCommand,
  MemberReport,
  MemberSpec,
} from "../../model/control.ts";
import { COORDINATOR } from "../../model/events.ts";
import type { LinkName } from "../../model/scenario.ts";
import { type Address, type LiveNetwork, LOOPBACK } from "../../netsim/network.ts";
import type { LiveClock } from "../../ports/live-clock.ts";
import type { LabFailure } from "../../util/failures.ts";
import { type Cluster, linkOf, type ProcessHandle, type ProcessListener, type RealKafka } from "../play/cluster.ts";
import type { Agent } from "./agent.ts";
import { KafkaPorts } from "./kafka-ports.ts";
import { LiveProcess } from "./live-process.ts";
import type { Programs } from "./programs/programs.ts";

/** Where the processes run. */
export interface Site {
  coordinator: Agent;
  /** The address that the coordinator binds, and the host by which the proxies reach it. */
  bindHost: string;
  host: string;
  /** New members go to these in turn. */
  members: Agent[];
}

/** Real processes on the wall clock. Every link goes through a proxy. */
export class LiveCluster implements Cluster {
  readonly mode = "live";
  /** The processes that were booted before time 0 and have not been started yet. */
  readonly #waiting = new Map<string, LiveProcess>();
  readonly #links = new Map<string, Promise<Record<LinkName, Address>>>();
  readonly #kafka: KafkaPorts;
  readonly #bootstraps = new Map<string, Promise<Address>>();
  #port = 0;
  #spawned = 0;

  constructor(
    readonly clock: LiveClock,
    readonly network: LiveNetwork,
    private readonly site: Site,
    private readonly failed: (failure: LabFailure) => void,
    /** Whether a fault may affect one of a member's links without the other. */
    private readonly separatesLinks: boolean,
    readonly programs?: Programs,
    readonly runId?: string,
    readonly kafka?: RealKafka,
  ) {
    this.#kafka = new KafkaPorts(failed);
  }

  /** Boots the coordinator and the first members, so that time 0 finds them all ready. */
  async prepare(members: string[]): Promise<void> {
    const coordinator = this.#spawnCoordinator();
    this.#waiting.set(COORDINATOR, coordinator);
    for (const name of members) this.#waiting.set(name, this.#spawnMember(name));
    this.#port = (await coordinator.booted) ?? 0;
    await Promise.all([
      ...members.map((name) => this.#linksOf(name)),
      ...[...this.#waiting.values()].map(({ booted }) => booted),
    ]);
  }

  /** A proxy to the coordinator that no fault touches. */
  openProbeLink(): Promise<Address> {
    return this.network.open("probe", this.webSocket);
  }

  /** A Kafka listener for whoever connects, which no network fault touches. Resolves to its port. */
  listenKafka(address: Address, advertised?: Address): Promise<number> {
    return this.#kafka.open("", address, null, advertised && { coordinator: advertised, data: advertised });
  }

  /** An address for a client that is no member, and that no network fault touches. Its requests get this name. */
  async directAddress(name: string): Promise<Address> {
    return { host: this.site.host, port: await this.#kafka.open(name, { host: this.site.bindHost, port: 0 }, name) };
  }

  /**
   * The bootstrap address for a user's client that runs as this member. Every address that it learns there goes through
   * this member's own proxies.
   */
  bootstrapOf(member: string): Promise<Address> {
    const open = async (): Promise<Address> => {
      const port = await this.#kafka.open(member, { host: this.site.bindHost, port: 0 }, member);
      const links = await this.#linksOf(member, { host: this.site.host, port });
      const data = this.#asProgramsSee(links.data);
      // A second address is a second broker to the client, which changes how KafkaJS sends heartbeats.
      const coordinator = this.separatesLinks ? this.#asProgramsSee(links.coordinator) : data;
      this.#kafka.advertise(member, { coordinator, data });
      return data;
    };
    const bootstrap = this.#bootstraps.get(member) ?? open();
    this.#bootstraps.set(member, bootstrap);
    return bootstrap;
  }

  startCoordinator(
    spec: CoordinatorSpec,
    listener: ProcessListener<CoordinatorReport>,
  ): ProcessHandle<CoordinatorCommand> {
    const process = this.#take(COORDINATOR) ?? this.#spawnCoordinator();
    process.listener = listener;
    process.send({ do: "begin", spec, originMs: this.clock.originMs });
    return { signal: (signal) => process.signal(signal), command: (command) => process.send(command) };
  }

  startMember(spec: MemberSpec, listener: ProcessListener<MemberReport>): ProcessHandle<MemberCommand> {
    if (spec.client === "app" && this.programs) return this.programs.start(spec, listener, this.bootstrapOf(spec.name));
    const process = this.#take(spec.name) ?? this.#spawnMember(spec.name);
    process.listener = listener;
    const begun = this.#linksOf(spec.name).then(
      (links) => process.send({ do: "begin", spec, originMs: this.clock.originMs, links }),
      this.failed,
    );
    return {
      signal: (signal) => process.signal(signal),
      command: (command) => void begun.then(() => process.send(command)),
    };
  }

  /** Where the coordinator listens for the lab's own members. */
  get webSocket(): Address {
    return { host: this.site.host, port: this.#port };
  }

  #asProgramsSee(proxy: Address): Address {
    const alias = this.programs?.loopbackAlias;
    return alias && proxy.host === LOOPBACK ? { ...proxy, host: alias } : proxy;
  }

  #take(name: string): LiveProcess | undefined {
    const process = this.#waiting.get(name);
    this.#waiting.delete(name);
    return process;
  }

  /** A restarted coordinator listens on the same port, because the proxies point to it. */
  #spawnCoordinator(): LiveProcess {
    const role = this.kafka ? "gateway" : "coordinator";
    const process = new LiveProcess(this.site.coordinator, role, `the ${role}`, this.failed);
    process.send({ do: "listen", host: this.site.bindHost, port: this.#port });
    process.listening = (answer) => this.#kafka.answered(answer);
    process.wantsProxy = ({ member, link, upstreamPort }) =>
      this.network
        .open(linkOf(member, link), { host: this.site.host, port: upstreamPort })
        .then((proxy) => process.send({ do: "use-proxy", upstreamPort, ...this.#asProgramsSee(proxy) }), this.failed);
    this.#kafka.attach((order) => process.send(order));
    return process;
  }

  #spawnMember(name: string): LiveProcess {
    const { members } = this.site;
    return new LiveProcess(members[this.#spawned++ % members.length] as Agent, "member", name, this.failed);
  }

  #linksOf(member: string, upstream = this.webSocket): Promise<Record<LinkName, Address>> {
    const open = (link: LinkName): Promise<Address> => this.network.open(linkOf(member, link), upstream);
    const links =
      this.#links.get(member) ??
      Promise.all([open("coordinator"), open("data")]).then(([coordinator, data]) => ({ coordinator, data }));
    this.#links.set(member, links);
    return links;
  }
}
