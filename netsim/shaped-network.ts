import type { LinkFault } from "../model/scenario.ts";
import type { Clock } from "../ports/ports.ts";
import { seededRandom } from "../ports/random.ts";
import type { Road } from "./lane.ts";
import { LinkFaults, WAYS, type Way } from "./link-faults.ts";

export interface ShapedConnection {
  /** The link's faults have changed. */
  flow(): void;
  /** Drops what is on its way, closes both ends and leaves the link. */
  reset(): void;
}

export interface ShapedLink {
  readonly faults: LinkFaults;
  readonly roads: Record<Way, Road>;
  readonly connections: Set<ShapedConnection>;
}

/** What the virtual and the embedded network share: they shape traffic themselves, so a change is in force at once. */
export abstract class ShapedNetwork {
  readonly #clock: Clock;
  readonly #seed: number;
  readonly #links = new Map<string, ShapedLink>();

  constructor(clock: Clock, seed: number) {
    this.#clock = clock;
    this.#seed = seed;
  }

  inject(link: string, id: number, fault: LinkFault, done: () => void): void {
    this.link(link).faults.set(id, fault);
    this.#apply(link);
    done();
  }

  heal(link: string, id: number, done: () => void): void {
    this.link(link).faults.delete(id);
    this.#apply(link);
    done();
  }

  protected link(name: string): ShapedLink {
    const known = this.#links.get(name);
    if (known) return known;
    const road = (way: Way): Road => ({
      clock: this.#clock,
      random: seededRandom(this.#seed, "jitter", name, way),
      shape: null,
    });
    const link: ShapedLink = {
      faults: new LinkFaults(),
      roads: { "to-broker": road("to-broker"), "from-broker": road("from-broker") },
      connections: new Set(),
    };
    this.#links.set(name, link);
    return link;
  }

  #apply(name: string): void {
    const { faults, roads, connections } = this.link(name);
    for (const way of WAYS) roads[way].shape = faults.shape(way);
    for (const connection of connections) {
      if (faults.resetting) connection.reset();
      else connection.flow();
    }
  }
}
