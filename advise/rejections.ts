// Says in a sentence why a change that was tried is not proposed.

import { plural } from "../analysis/wording.ts";
import type { Lab } from "./events.ts";
import { playEvent } from "./events.ts";
import { timeText } from "./figures.ts";
import { goalText } from "./goals.ts";
import { mean } from "./noise.ts";
import type { Objection } from "./search.ts";
import type { Setup } from "./setup.ts";
import type { WeekComparison } from "./week.ts";

const EVENT_PHRASES: Record<NonNullable<WeekComparison["worst"]>, string> = {
  quiet: "Between events",
  deploy: "In a deploy",
  crash: "In a crash",
  "scale-out": "In a scale-out",
  slowdown: "In a slowdown",
  timeline: "In your timeline",
};

async function explainWeek({ play }: Lab, { comparison, before, after }: Extract<Objection, { kind: "week" }>) {
  const { outcome, worst, seeds } = comparison;
  if (outcome === "no-clear-gain" || worst === null)
    return `It did not clearly lower the week's delay on ${seeds} seeds.`;
  const delays = async (setup: Setup): Promise<{ meanMs: number; maxMs: number }> => {
    const results = (await playEvent(play, setup, worst, seeds)).map(({ metrics }) => metrics.delayMs);
    return { meanMs: mean(results.map((each) => each?.mean ?? 0)), maxMs: mean(results.map((each) => each?.max ?? 0)) };
  };
  const [from, to] = await Promise.all([delays(before), delays(after)]);
  const [which, key] = to.maxMs > 1.2 * from.maxMs ? (["longest", "maxMs"] as const) : (["mean", "meanMs"] as const);
  const harm = `${EVENT_PHRASES[worst]} it takes the ${which} delay from ${timeText(from[key])} to ${timeText(to[key])}.`;
  return outcome === "worse"
    ? `It raises the week's delay. ${harm}`
    : `It would raise the week's delay if a rare event were ten times more or less frequent. ${harm}`;
}

export async function explainRejection(lab: Lab, setup: Setup, objection: Objection): Promise<string> {
  switch (objection.kind) {
    case "impossible":
      return objection.message;
    case "week":
      return explainWeek(lab, objection);
    case "needs-outage":
      return `It needs the whole group stopped, and its gain would take ${plural(Math.round(objection.weeks), "week")} to make up for that.`;
    case "breaks-goal":
      return `It would break the goal of ${goalText(objection.goal, setup)}.`;
    case "loses-records":
      return "More records were lost with it.";
    case "members-fail":
      return "Members failed with it, and had to be started again.";
    case "deploy-failed":
      return "When its deploy was played, a member failed, a record was lost or a partition was left unread.";
  }
}
