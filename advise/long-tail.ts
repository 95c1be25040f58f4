// Checks whether advice that was worked out for one constant record time also holds for a long tail with that mean.
import type { Remedy } from "../analysis/remedies/remedy.ts";
import type { RecordTime } from "../model/scenario.ts";
import type { SettingKey } from "../model/spelling.ts";
import type { Config } from "./config.ts";
import type { Lab } from "./events.ts";
import { changesRebalancing, extend, isStep, lowerDelay, type Step } from "./search.ts";
import { consumerOf, isStatic } from "./setup.ts";

/** A log-normal distribution with these percentiles has a mean of 1. */
const TAIL = { p50: 1 / 3, p99: 10.48 };

export interface LongTailCheck {
  record: RecordTime;
  /** The first difference that was found: a further change would pay, or a proposed one would do harm. */
  difference: { kind: "add" | "drop"; remedy: Remedy } | null;
}

/** Puts the settings of a remedy back to today's. */
function undoing(remedy: Remedy, { setup }: Config): Remedy {
  const keys = Object.keys(remedy.changes) as SettingKey[];
  const inForce = consumerOf(setup).settings;
  const wasSet = (key: SettingKey): boolean => key !== "group.instance.id" || isStatic(setup);
  return { ...remedy, changes: Object.fromEntries(keys.map((key) => [key, wasSet(key) ? inForce[key] : null])) };
}

export async function checkLongTail(lab: Lab, today: Config, steps: Step[]): Promise<LongTailCheck | null> {
  const { p50Ms: meanMs, p99Ms } = today.setup.record;
  if (meanMs !== p99Ms || meanMs === 0) return null;
  const record = {
    p50Ms: Number((meanMs * TAIL.p50).toPrecision(3)),
    p99Ms: Number((meanMs * TAIL.p99).toPrecision(3)),
  };
  const tailed = <Some extends Config>(config: Some): Some => ({ ...config, setup: { ...config.setup, record } });
  const position = { today: tailed(today), steps: steps.map((step) => ({ ...step, config: tailed(step.config) })) };
  // A slowdown replaces the record time, and the user's own timeline keeps its own.
  const tailLab = { ...lab, perWeek: { ...lab.perWeek, slowdown: 0, timeline: 0 } };

  const [further, undone] = await Promise.all([
    extend(tailLab, position, steps.length + 1),
    Promise.all(
      steps.map((step) => lowerDelay(tailLab, position, changesRebalancing(step) ? undoing(step.remedy, today) : null)),
    ),
  ]);
  const harmful = steps[undone.findIndex(isStep)];
  const added = further.steps[steps.length];
  if (harmful) return { record, difference: { kind: "drop", remedy: harmful.remedy } };
  return { record, difference: added ? { kind: "add", remedy: added.remedy } : null };
}
