import type { Direction, LinkFault } from "../model/scenario.ts";

export type Way = Exclude<Direction, "both">;
export const WAYS: readonly Way[] = ["to-broker", "from-broker"];

/** What all of a link's faults together do to one direction. */
export interface Shape {
  readonly held: boolean;
  readonly delayMs: number;
  /** The delay varies evenly by this much to either side. */
  readonly jitterMs: number;
  /** The limit applies to each connection separately. */
  readonly bytesPerSecond: number | null;
}

/** The faults in force on one link, by id. */
export class LinkFaults extends Map<number, LinkFault> {
  /** A reset ends whole connections, whichever direction it names. */
  get resetting(): boolean {
    return [...this.values()].some((fault) => fault.do === "reset");
  }

  /** Null when no fault affects that direction. */
  shape(way: Way): Shape | null {
    let shape: Shape | null = null;
    for (const fault of this.values()) {
      if (fault.do === "reset" || (fault.direction !== "both" && fault.direction !== way)) continue;
      shape = add(shape ?? { held: false, delayMs: 0, jitterMs: 0, bytesPerSecond: null }, fault);
    }
    return shape;
  }
}

function add(shape: Shape, fault: Exclude<LinkFault, { do: "reset" }>): Shape {
  switch (fault.do) {
    case "isolate":
      return { ...shape, held: true };
    case "latency":
      return { ...shape, delayMs: shape.delayMs + fault.delayMs, jitterMs: shape.jitterMs + fault.jitterMs };
    case "bandwidth":
      return { ...shape, bytesPerSecond: Math.min(shape.bytesPerSecond ?? Infinity, fault.bytesPerSecond) };
  }
}
