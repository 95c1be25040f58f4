import type { LabEvent } from "../../protocol/events.ts";
import type { Scenario } from "../../protocol/scenario.ts";
import { Director } from "../play/director.ts";
import { VirtualCluster } from "./virtual-cluster.ts";

/** Plays a scenario in virtual time. One seed gives one log, byte for byte. */
export function simulate(scenario: Scenario, seed: number): LabEvent[] {
  const events: LabEvent[] = [];
  const cluster = new VirtualCluster(seed);
  new Director(scenario, seed, cluster, {
    event: (event) => events.push(event),
    ended: () => cluster.clock.stop(),
  }).begin();
  cluster.clock.runUntil(Infinity);
  return events;
}
