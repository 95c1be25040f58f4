// The scenario files behind the advice: the base is the config as it is, and each proposal is a variant.
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import type { Advice, Plan } from "./advise.ts";
import type { Limits } from "./breaking-points.ts";
import { DRILLS, type DrillName, type Experiment } from "./experiments.ts";
import type { Assessment } from "./figures.ts";

interface Column {
  name: string;
  assessment: Assessment;
}

/** The plans that differ. */
export function distinctPlans({ plans }: Advice): Plan[] {
  const [first, second] = plans;
  return first && second && isDeepStrictEqual(first.settings, second.settings) ? [first] : plans;
}

/** The config as it is, and then each other one that the advice speaks of. */
export function columnsOf(advice: Advice): Column[] {
  const plans = distinctPlans(advice);
  const columns = plans.flatMap(({ names, before, after, changes }, index) => {
    const suffix = plans.length > 1 ? `-${names}` : "";
    const isNew = index === 0 || before.setup.names !== plans[0]?.before.setup.names;
    return [
      ...(isNew ? [{ name: index === 0 ? "now" : `now${suffix}`, assessment: before }] : []),
      ...(changes.length > 0 ? [{ name: `proposed${suffix}`, assessment: after }] : []),
    ];
  });
  const { alternative } = advice;
  return alternative ? [...columns, { name: "kip-848", assessment: alternative.assessment }] : columns;
}

function isMap(value: unknown): value is Experiment {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The variant that turns `base` into `other`. */
function difference(base: Experiment, other: Experiment): Experiment {
  const keys = [...new Set([...Object.keys(base), ...Object.keys(other)])];
  return Object.fromEntries(
    keys
      .filter((key) => !isDeepStrictEqual(base[key], other[key]))
      .map((key) => {
        const [from, to] = [base[key], other[key]];
        return [key, isMap(from) && isMap(to) ? difference(from, to) : (to ?? null)];
      }),
  );
}

function fileOf([first, ...others]: [name: string, experiment: Experiment][]): string {
  const base = first?.[1] ?? {};
  const variants = Object.fromEntries(others.map(([name, other]) => [name, difference(base, other)]));
  return stringify(
    { ...base, ...(others.length > 0 && { variants }) },
    { aliasDuplicateObjects: false, lineWidth: 120 },
  );
}

/** Each config at the last value that held, and `-beyond` at the first that broke. */
function sidesOf(name: string, point: Limits[keyof Limits]): [string, Experiment][] {
  const sides: [string, number | null][] = [
    [name, point.holds],
    [`${name}-beyond`, point.breaks],
  ];
  return sides.flatMap(([side, value]) => (value === null ? [] : [[side, point.at(value)]]));
}

/** By file name. */
export function replayFiles(advice: Advice): Map<string, string> {
  const columns = columnsOf(advice);
  const files = new Map<string, string>();
  for (const limit of Object.keys(advice.limits) as (keyof Limits)[]) {
    const others = columns.slice(1).flatMap(({ name, assessment }) => sidesOf(name, assessment.limits[limit]));
    files.set(`limit-${limit}.yaml`, fileOf([...sidesOf("now", advice.limits[limit]), ...others]));
  }
  if (advice.needs) files.set("needed-size.yaml", fileOf([["", advice.needs.experiment]]));
  if (columns.length === 0) return files;
  for (const drill of Object.keys(DRILLS) as DrillName[])
    files.set(`${drill}.yaml`, fileOf(columns.map(({ name, assessment }) => [name, assessment.drills[drill]])));
  const plans = distinctPlans(advice);
  for (const { names, rollout } of plans)
    if (rollout) files.set(`rollout${plans.length > 1 ? `-${names}` : ""}.yaml`, fileOf([["", rollout.experiment]]));
  return files;
}
