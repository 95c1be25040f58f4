import { randomUUID } from "node:crypto";
import { isIPv6 } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type Proxy as RemoteProxy, type Toxic, Toxiproxy } from "toxiproxy-node-client";
import type { LinkFault } from "../model/scenario.ts";
import { LabFailure } from "../util/failures.ts";
import { LinkFaults, type Shape, WAYS, type Way } from "./link-faults.ts";
import { type Address, type LiveNetwork, LOOPBACK } from "./network.ts";
import { type ChainToxic, toxicChain } from "./toxic-chain.ts";
import { ANSWER_TIMEOUT_MS, type ToxiproxyServer } from "./toxiproxy-server.ts";

/** Each call in flight takes a connection, and hundreds at once would overflow the server's accept queue. */
const CALLS_AT_ONCE = 8;

/**
 * This upstream has no port, so Toxiproxy cannot dial it and closes each new connection. Changing the upstream also
 * closes the open connections at once, whereas the `reset_peer` toxic waits for a byte. And it keeps the proxy's port,
 * whereas disabling the proxy releases it.
 */
const NO_UPSTREAM = "reset";

interface CreatedToxic {
  remote: Toxic<unknown>;
  state: ChainToxic;
}

interface LinkProxy {
  remote: RemoteProxy;
  upstream: string;
  resetting: boolean;
  chains: Record<Way, CreatedToxic[]>;
}

interface ProxiedLink {
  faults: LinkFaults;
  proxies: LinkProxy[];
  /** Settles when every change so far has. */
  changes: Promise<unknown>;
}

/** Real Toxiproxy, with a proxy for each address that a link leads to. */
export class ToxiproxyNetwork implements LiveNetwork {
  readonly kind = "toxiproxy";
  readonly version: string;
  readonly #server: ToxiproxyServer;
  readonly #client: Toxiproxy;
  readonly #failed: (failure: LabFailure) => void;
  /** Where members find the proxies. */
  readonly #host: string;
  readonly #links = new Map<string, ProxiedLink>();
  readonly #waitingCalls: (() => void)[] = [];
  #calls = 0;
  #closing: Promise<void> | null = null;

  /** After `failed`, the change that failed never calls its `done`. */
  constructor(server: ToxiproxyServer, failed: (failure: LabFailure) => void) {
    this.version = server.version;
    this.#server = server;
    this.#client = new Toxiproxy(server.url);
    this.#failed = failed;
    const host = new URL(server.url).hostname.replace(/^\[|\]$/g, "");
    this.#host = /^(localhost|127(\.\d+){3}|::1)$/.test(host) ? LOOPBACK : host;
  }

  open(name: string, { host, port }: Address): Promise<Address> {
    const upstream = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
    return this.#change(name, `open a proxy for ${name}`, async (link) => {
      const remote = await this.#call(() =>
        this.#client.createProxy({
          // The name goes into URL paths as it is.
          name: `rebalance-lab_${name.replace(/[^\w-]/g, "_")}_${randomUUID()}`,
          listen: `${this.#host === LOOPBACK ? LOOPBACK : "0.0.0.0"}:0`,
          upstream,
        }),
      );
      link.proxies.push({ remote, upstream, resetting: false, chains: { "to-broker": [], "from-broker": [] } });
      await this.#apply(link);
      return { host: this.#host, port: Number(remote.listen.split(":").at(-1)) };
    });
  }

  inject(link: string, id: number, fault: LinkFault, done: () => void): void {
    this.#edit(link, `inject ${fault.do} on ${link}`, (faults) => faults.set(id, fault), done);
  }

  heal(link: string, id: number, done: () => void): void {
    this.#edit(link, `heal ${link}`, (faults) => faults.delete(id), done);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    // A server that the lab started is stopped afterwards, which removes its proxies.
    if (this.#server.shared) {
      const removals = [...this.#links.values()].map(async (link) => {
        await link.changes;
        for (const { remote } of link.proxies) await this.#call(() => remote.remove());
      });
      const cause = await Promise.race([
        Promise.allSettled(removals).then((all) => all.find((one) => one.status === "rejected")?.reason.message),
        sleep(ANSWER_TIMEOUT_MS, "no answer", { ref: false }),
      ]);
      if (cause) this.#failed(this.#failure("remove the run's proxies", cause));
    }
    await this.#server.release();
  }

  #edit(name: string, what: string, edit: (faults: LinkFaults) => void, done: () => void): void {
    this.#change(name, what, (link) => {
      edit(link.faults);
      return this.#apply(link);
    }).then(done, (failure: LabFailure) => this.#closing || this.#failed(failure));
  }

  #change<T>(name: string, what: string, work: (link: ProxiedLink) => Promise<T>): Promise<T> {
    const link = this.#links.get(name) ?? { faults: new LinkFaults(), proxies: [], changes: Promise.resolve() };
    this.#links.set(name, link);
    const change = link.changes.then(() => {
      if (this.#closing) throw new Error("the network is closed");
      return work(link);
    });
    link.changes = Promise.allSettled([change]);
    return change.catch((error: Error) => {
      throw this.#failure(what, error.message);
    });
  }

  async #apply({ faults, proxies }: ProxiedLink): Promise<void> {
    const { resetting } = faults;
    // In front of a real cluster, a link has a proxy for each broker. A fault should reach them all at the same time.
    await Promise.all(
      proxies.map(async (proxy) => {
        const { remote, upstream } = proxy;
        if (proxy.resetting !== resetting) {
          const body = { enabled: true, listen: remote.listen, upstream: resetting ? NO_UPSTREAM : upstream };
          await this.#call(() => remote.update(body));
          proxy.resetting = resetting;
        }
        await Promise.all(WAYS.map((way) => this.#shape(proxy, way, faults.shape(way))));
      }),
    );
  }

  async #shape({ remote, chains }: LinkProxy, way: Way, shape: Shape | null): Promise<void> {
    const chain = chains[way];
    if (shape === null && chain.length === 0) return;
    const stream = way === "to-broker" ? "upstream" : "downstream";
    const wanted = [...toxicChain(shape).entries()];
    // The hold is switched on first and off last, because an update can hang while released data goes to a peer that
    // has gone.
    if (shape?.held && chain.length > 0) wanted.reverse();
    for (const [index, state] of wanted) {
      const { role, ...rest } = state;
      const body = { name: `${role}_${stream}`, stream, ...rest } as const;
      const created = chain[index];
      if (!created) chain.push({ remote: await this.#call(() => remote.addToxic(body)), state });
      else if (!isDeepStrictEqual(created.state, state)) {
        await this.#call(() => created.remote.update(body));
        created.state = state;
      }
    }
  }

  async #call<T>(call: () => Promise<T>): Promise<T> {
    if (this.#calls < CALLS_AT_ONCE) this.#calls++;
    else await new Promise<void>((resolve) => this.#waitingCalls.push(resolve));
    try {
      return await call();
    } finally {
      const next = this.#waitingCalls.shift();
      if (next) next();
      else this.#calls--;
    }
  }

  #failure(what: string, cause: string): LabFailure {
    // The client library reports every failed connection as "fetch failed".
    const explanation = cause === "fetch failed" ? "it does not answer" : cause;
    return new LabFailure(`Toxiproxy at ${this.#server.url} could not ${what}: ${explanation}`);
  }
}
