// The invariants that a run's log cannot show to hold or to be broken.
import type { ObservedGroup } from "../observations/group.ts";
import { type BrokerSource, seesMembership } from "../observations/sources.ts";
import type { Invariant } from "./invariants.ts";

export function uncheckedInvariants({ seesTimers, seesOrder }: BrokerSource, { events }: ObservedGroup): Invariant[] {
  const seen = seesMembership(events);
  // A classic group's assignment is one request. Under KIP-848 a partition changes hands in two, on different connections.
  const isClassic = !events.some((event) => event.type === "group-state" && event.protocol === "consumer");
  const checkable: [Invariant, boolean][] = [
    ["generations-rise", seen],
    ["single-owner", seen && (seesOrder || isClassic)],
    ["commits-fenced", seesOrder],
    ["no-early-eviction", seesTimers],
  ];
  return checkable.flatMap(([invariant, isCheckable]) => (isCheckable ? [] : invariant));
}
