import type { LabEvent } from "../../model/events.ts";
import type { Scenario } from "../../model/scenario.ts";
import { LabFailure } from "../../util/failures.ts";
import { checkSimulationFits } from "../fit/check.ts";
import { HeapWatch } from "../fit/heap-watch.ts";
import { checkAssignors } from "../play/assignor-failure.ts";
import { ScenarioPlayer } from "../play/scenario-player.ts";
import { VirtualCluster } from "./virtual-cluster.ts";

/** A slice is measured in timers and not in virtual time, because one instant can contain any amount of work. */
const TIMERS_PER_SLICE = 500;

/** A scenario in virtual time, played a slice at a time. One seed gives one log, byte for byte. */
export class Simulation {
  readonly events: LabEvent[] = [];
  readonly player: ScenarioPlayer;
  readonly #cluster: VirtualCluster;
  readonly #heap = new HeapWatch();
  #ended = false;

  constructor(scenario: Scenario, seed: number, { defers = true } = {}) {
    checkSimulationFits(scenario);
    this.#cluster = new VirtualCluster(scenario, seed, defers);
    this.player = new ScenarioPlayer(scenario, seed, this.#cluster, {
      event: (event) => {
        this.events.push(event);
        this.#heap.keep(event);
      },
      ended: () => {
        this.#ended = true;
        this.#cluster.clock.stop();
      },
    });
    this.player.begin();
  }

  get nowMs(): number {
    return this.#cluster.clock.nowMs();
  }

  /** Plays one slice, and says whether more are to come. */
  advance(): boolean {
    this.#cluster.clock.runUntil(Infinity, TIMERS_PER_SLICE);
    if (this.#ended) return false;
    const failure = this.#heap.check("The simulation");
    if (failure) this.player.end("lab-failure", failure.message);
    return true;
  }
}

/**
 * Plays the whole scenario and returns its log. It throws if the lab failed, so that a partial log is never mistaken
 * for a complete one.
 */
export function simulate(scenario: Scenario, seed: number): LabEvent[] {
  const simulation = new Simulation(scenario, seed);
  while (simulation.advance());
  const end = simulation.events.at(-1);
  if (end?.type === "run-ended" && end.reason === "lab-failure") throw new LabFailure(end.message ?? "");
  checkAssignors(simulation.events);
  return simulation.events;
}
