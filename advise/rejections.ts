// Says in a sentence why a change that was tried is not proposed.

import { plural } from "../analysis/wording.ts";
import { addedDelay, meanDelayMs, type UsualDelay } from "./added-delay.ts";
import { type Lab, type RunName, sampleEvent } from "./events.ts";
import { countText, timeText } from "./figures.ts";
import { goalText } from "./goals.ts";
import { mean } from "./noise.ts";
import type { Objection } from "./search.ts";
import type { Setup } from "./setup.ts";
import type { TrialResult } from "./trial.ts";
import type { WeekComparison } from "./week.ts";

const EVENT_PHRASES: Record<NonNullable<WeekComparison["worst"]>, string> = {
  quiet: "Between events",
  deploy: "In a deploy",
  crash: "In a crash",
  "scale-out": "In a scale-out",
  "scale-in": "In a scale-in",
  slowdown: "In a slowdown",
  timeline: "In your timeline",
};

type WeekObjection = Extract<Objection, { kind: "week" }>;

/** Completes "it takes ...". The runs of two configs differ in length, so an event's mean delay would mislead. */
async function harmIn(
  { play }: Lab,
  name: RunName,
  { before, after }: WeekObjection,
  usual: UsualDelay,
): Promise<string> {
  const meansOf = (figure: (result: TrialResult) => number): Promise<number[]> =>
    Promise.all([before, after].map(async (setup) => mean((await sampleEvent(play, setup, name)).map(figure))));
  if (name === "quiet") return `the mean delay from ${(await meansOf(meanDelayMs)).map(timeText).join(" to ")}`;
  const [fromMs = 0, toMs = 0] = await meansOf(({ longestDelayMs }) => longestDelayMs);
  if (toMs > 1.2 * fromMs) return `the longest delay from ${timeText(fromMs)} to ${timeText(toMs)}`;
  const added = await meansOf((result) => addedDelay(result, usual));
  return `the added delay from ${added.map(countText).join(" to ")} record-seconds`;
}

async function explainWeek(lab: Lab, objection: WeekObjection, usual: UsualDelay): Promise<string> {
  const { outcome, worst, seeds } = objection.comparison;
  if (outcome === "no-clear-gain" || worst === null)
    return `It did not clearly lower the week's delay on ${seeds} seeds.`;
  const harm = `${EVENT_PHRASES[worst]} it takes ${await harmIn(lab, worst, objection, usual)}.`;
  return outcome === "worse"
    ? `It raised the week's delay on each of ${seeds} seeds. ${harm}`
    : `It would raise the week's delay if a rare event were ten times more or less frequent. ${harm}`;
}

/** With today's `usual` delay, the figures that it starts from are those in the table. */
export async function explainRejection(
  lab: Lab,
  setup: Setup,
  objection: Objection,
  usual: UsualDelay,
): Promise<string> {
  switch (objection.kind) {
    case "impossible":
      return objection.message.replace(/\.?$/, ".");
    case "week":
      return explainWeek(lab, objection, usual);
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
