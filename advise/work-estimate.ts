// Estimates how much there is to play, so that the time left can be shown. The unit is one member for one second.
import { parseDurationMs } from "../input/values.ts";
import { sum } from "../util/collections.ts";
import type { Config } from "./config.ts";
import { eventsOf, experimentOf, type Lab } from "./events.ts";
import type { Experiment } from "./experiment.ts";
import type { Names, ScenarioData } from "./setup.ts";

/** What it costs to read a scenario and to analyse its log, however small the group is. */
const WORK_OF_EACH_RUN = 300;
/** How many runs a search that accepts three or four changes makes. One that accepts fewer ends sooner than estimated. */
const USUAL_RUNS = { eachEvent: 30, slowdown: 8, probes: 150 };
/** Most polls of a slowdown are full, so it has fewer of them a second than the other events. */
const SLOWDOWN_SHARE = 0.2;

export function workOf({ members, duration, timeline = [] }: Experiment): number {
  const pools = Object.values(members as Record<string, ScenarioData>);
  const count = sum(pools.map(({ count = 1, concurrency = 1 }) => Number(count) * Number(concurrency)));
  const isSlowed = (timeline as ScenarioData[]).some((step) => step.do === "slow");
  return WORK_OF_EACH_RUN + ((isSlowed ? SLOWDOWN_SHARE : 1) * count * parseDurationMs(`${duration}`)) / 1000;
}

export async function expectedWork({ play, perWeek }: Lab, { setup }: Config, kinds: Names[]): Promise<number> {
  const works = (["quiet", ...eventsOf(perWeek)] as const).flatMap((name) =>
    // Only a deploy is played for each kind of names.
    (name === "deploy" ? kinds : [setup.names]).map(async (names) => {
      const runs = name === "slowdown" ? USUAL_RUNS.slowdown : USUAL_RUNS.eachEvent;
      return runs * workOf(await experimentOf(play, { ...setup, names }, name));
    }),
  );
  return sum(await Promise.all(works)) + USUAL_RUNS.probes * WORK_OF_EACH_RUN;
}
