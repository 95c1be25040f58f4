import type { LinkFault } from "../model/scenario.ts";
import type { Clock } from "../ports/ports.ts";
import { seededRandom } from "../ports/random.ts";
import type { LinkDirection } from "./delay-queue.ts";
import { LinkFaults, WAYS, type Way } from "./link-faults.ts";

export interface ShapedConnection {
  /** Called when the link's faults have changed. */
  deliverDue(): void;
  /** Discards the data in flight, closes both ends, and removes the connection from its link. */
  reset(): void;
}

export interface ShapedLink {
  readonly faults: LinkFaults;
  readonly directions: Record<Way, LinkDirection>;
  readonly connections: Set<ShapedConnection>;
}

/**
 * The base of the virtual and the embedded network. Both shape traffic themselves, so a change takes effect
 * immediately.
 */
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
    const direction = (way: Way): LinkDirection => ({
      clock: this.#clock,
      random: seededRandom(this.#seed, "jitter", name, way),
      shape: null,
    });
    const link: ShapedLink = {
      faults: new LinkFaults(),
      directions: { "to-broker": direction("to-broker"), "from-broker": direction("from-broker") },
      connections: new Set(),
    };
    this.#links.set(name, link);
    return link;
  }

  #apply(name: string): void {
    const { faults, directions, connections } = this.link(name);
    for (const way of WAYS) directions[way].shape = faults.shape(way);
    for (const connection of connections) {
      if (faults.resetting) connection.reset();
      else connection.deliverDue();
    }
  }
}
