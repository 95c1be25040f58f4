import { setImmediate as nextTurn } from "node:timers/promises";
import type { LabEvent } from "../model/events.ts";
import type { Scenario } from "../model/scenario.ts";
import type { RunFolder } from "../runner/run-folder.ts";
import { Simulation } from "../runner/sim/simulate.ts";

const TURN_EVERY_MS = 100;

/** Called ten times a second with the fraction of the run that has been played. Returning false interrupts the run. */
export type ShouldContinue = (share: number) => boolean;

/** Simulates a scenario, and regularly yields to the event loop so that the log is written and signals are handled. */
export async function playSimulated(
  scenario: Scenario,
  seed: number,
  folder: RunFolder,
  shouldContinue: ShouldContinue = () => true,
): Promise<LabEvent[]> {
  const simulation = new Simulation(scenario, seed);
  const { events, player } = simulation;
  let written = 0;
  for (let more = true; more; ) {
    const untilMs = performance.now() + TURN_EVERY_MS;
    while (more && performance.now() < untilMs) more = simulation.advance();
    folder.append(events.slice(written));
    written = events.length;
    await nextTurn();
    if (folder.failure) player.end("lab-failure", folder.failure.message);
    if (!shouldContinue(simulation.nowMs / (scenario.durationMs + scenario.drainMs))) player.end("interrupted");
  }
  return events;
}
