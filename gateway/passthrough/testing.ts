import { RequestFaults } from "../../coordinator/request-faults.ts";
import { testSpec } from "../../coordinator/testing.ts";
import type { Address, ChildMessage } from "../../ipc/child.ts";
import type { CoordinatorReport, CoordinatorSpec } from "../../model/control.ts";
import type { LinkName } from "../../model/scenario.ts";
import { type LiveNetwork, LOOPBACK } from "../../netsim/network.ts";
import { LiveClock } from "../../ports/live-clock.ts";
import { linkOf } from "../../runner/play/cluster.ts";
import type { GatewayContext } from "../context.ts";
import { PassThrough } from "./pass-through.ts";

/** The pass-through inside the test's process, with the runner's part of opening proxies. */
export class TestGateway {
  readonly reports: CoordinatorReport[] = [];
  /** The group requests that the observer was told of, each with whether it got a reply. */
  readonly observed: { api: string; answered?: boolean }[] = [];
  /** Every proxy, by its port. */
  readonly proxies = new Map<number, { member: string; link: LinkName }>();
  readonly faults = new RequestFaults((report) => this.reports.push(report));
  readonly passThrough = new PassThrough((message) => this.#receive(message));
  readonly #listening = new Map<string, (port: number) => void>();

  constructor(
    bootstrap: Address[],
    private readonly network: LiveNetwork,
    spec: Partial<CoordinatorSpec> = {},
  ) {
    const context = {
      spec: { ...testSpec({}), topics: [], groups: [], ...spec, kafka: { bootstrap, prefix: "" } },
      clock: new LiveClock(),
      report: (report: CoordinatorReport) => void this.reports.push(report),
    } as GatewayContext;
    const sent = ({ api }: { api: string }) => {
      const entry = this.observed[this.observed.push({ api }) - 1] as { answered?: boolean };
      return (reply: unknown): void => {
        entry.answered = reply !== null;
      };
    };
    const groups = { sent, committed: () => -1, offsetsDeleted() {} };
    this.passThrough.begin(context, { faults: this.faults, groups, liveBrokers: () => new Map() });
  }

  /** A listener without proxies. */
  async directAddress(member: string): Promise<Address> {
    const port = new Promise<number>((resolve) => this.#listening.set(member, resolve));
    this.passThrough.order({ do: "listen-kafka", id: member, member, host: LOOPBACK, port: 0 });
    return { host: LOOPBACK, port: await port };
  }

  async bootstrapOf(member: string): Promise<Address> {
    const data = await this.#openProxy(member, "data", (await this.directAddress(member)).port);
    // The gateway opens the coordinator link's proxies itself. Any other address asks it for that link.
    this.passThrough.order({ do: "advertise", id: member, data, coordinator: { ...data, port: 0 } });
    return data;
  }

  reportsOf<Type extends CoordinatorReport["type"]>(type: Type): (CoordinatorReport & { type: Type })[] {
    this.passThrough.command({ do: "sample" });
    return this.reports.filter((report) => report.type === type) as (CoordinatorReport & { type: Type })[];
  }

  #receive(message: ChildMessage): void {
    if ("listening" in message && "port" in message) this.#listening.get(message.listening)?.(message.port);
    if (!("upstreamPort" in message)) return;
    const { member, link, upstreamPort } = message;
    this.#openProxy(member, link, upstreamPort).then((proxy) =>
      this.passThrough.order({ do: "use-proxy", upstreamPort, ...proxy }),
    );
  }

  async #openProxy(member: string, link: LinkName, port: number): Promise<Address> {
    const proxy = await this.network.open(linkOf(member, link), { host: LOOPBACK, port });
    this.proxies.set(proxy.port, { member, link });
    return proxy;
  }
}
