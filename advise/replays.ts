// The scenario files behind the advice: the base is the config as it is, and each proposal is a variant.
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import type { Advice, Plan } from "./advise.ts";
import type { Limits } from "./breaking-points.ts";
import type { Experiment } from "./experiment.ts";
import type { Assessment } from "./figures.ts";

export interface Column {
  name: string;
  assessment: Assessment;
}

/** Today's config, the proposal and KIP-848, as far as the plan has them. */
export function columnsOf({ before, proposal, alternative }: Plan): Column[] {
  return [
    { name: "today", assessment: before },
    ...(proposal ? [{ name: "proposed", assessment: proposal.after }] : []),
    ...(alternative ? [{ name: "kip-848", assessment: alternative.after }] : []),
  ];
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

/** By file name. With two plans, a variant's name ends in its plan's kind of names. */
export function replayFiles({ plans, limits, needs }: Advice): Map<string, string> {
  const suffixOf = ({ names }: Plan): string => (plans.length > 1 ? `-${names}` : "");
  const columns = plans.flatMap((plan) =>
    columnsOf(plan).map(({ name, assessment }) => ({ name: name + suffixOf(plan), assessment })),
  );
  const files = new Map<string, string>();
  for (const limit of Object.keys(limits) as (keyof Limits)[]) {
    const others = columns.slice(1).flatMap(({ name, assessment }) => sidesOf(name, assessment.limits[limit]));
    files.set(`limit-${limit}.yaml`, fileOf([...sidesOf("today", limits[limit]), ...others]));
  }
  if (needs) files.set("needed-size.yaml", fileOf([["", needs.experiment]]));
  for (const run of columns[0]?.assessment.experiments.keys() ?? []) {
    const variants = columns.map(({ name, assessment }) => [name, assessment.experiments.get(run)]);
    files.set(`${run}.yaml`, fileOf(variants as [string, Experiment][]));
  }
  for (const plan of plans) {
    if (plan.proposal) files.set(`rollout${suffixOf(plan)}.yaml`, fileOf([["", plan.proposal.order.experiment]]));
  }
  return files;
}
