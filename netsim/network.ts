import type { Address } from "../ipc/child.ts";
import type { LinkFault } from "../model/scenario.ts";

/**
 * Injects faults on named links. Faults may overlap: delays add up, the lowest bandwidth applies, and `isolate`
 * overrides both. Changes to one link take effect in the order of the calls. `done` runs once a change has taken
 * effect.
 */
export interface Network {
  readonly kind: "toxiproxy" | "embedded" | "virtual";
  /** `id` names the fault for `heal`. A `reset` closes the link's connections now, and each new one until it heals. */
  inject(link: string, id: number, fault: LinkFault, done: () => void): void;
  heal(link: string, id: number, done: () => void): void;
}

export const LOOPBACK = "127.0.0.1";

export type { Address };

/** A network of real TCP proxies, one per link. */
export interface LiveNetwork extends Network {
  /** Resolves to the address that leads to `upstream` through this link's faults. */
  open(link: string, upstream: Address): Promise<Address>;
  /** Removes what this network made, and nothing else. */
  close(): Promise<void>;
}
