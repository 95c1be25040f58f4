import { ofType } from "../analysis/observations/processes.ts";
import { type ObservedRun, readLog } from "../analysis/observations/run.ts";
import { type Summary, summarize } from "../analysis/summary.ts";
import { parseScenario, type ResolveOptions } from "../input/scenario/load.ts";
import type { EventOf, LabEvent } from "../model/events.ts";
import { simulate } from "./sim/simulate.ts";

export interface Playthrough {
  events: LabEvent[];
  observed: ObservedRun;
  summary: Summary;
  of<T extends LabEvent["type"]>(type: T): EventOf<T>[];
}

/** Plays a scenario's text on the virtual clock. */
export function play(yaml: string, options: ResolveOptions & { seed?: number } = {}): Playthrough {
  const events = simulate(parseScenario(yaml, "test.yaml").resolve(options).scenario, options.seed ?? 1);
  const observed = readLog(events);
  return { events, observed, summary: summarize(observed, null), of: (type) => ofType(observed.events, type) };
}
