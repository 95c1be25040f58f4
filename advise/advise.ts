// Puts the advice together: what today's config meets, what to change and in which order, and what else was tried.
import { consumerProtocol } from "../analysis/remedies/membership.ts";
import type { Remedy } from "../analysis/remedies/remedy.ts";
import type { SettingKey } from "../model/spelling.ts";
import { usualDelay } from "./added-delay.ts";
import { findLimits, type Limits } from "./breaking-points.ts";
import { type Change, changesOf } from "./changes.ts";
import type { ChangedConfig, Config } from "./config.ts";
import { type DeployOrder, playDeployOrder } from "./deploy-order.ts";
import type { Lab } from "./events.ts";
import { type Assessment, assess } from "./figures.ts";
import { type GoalName, missedGoals } from "./goals.ts";
import { checkLongTail, type LongTailCheck } from "./long-tail.ts";
import { type NeededSize, sizeNeeded } from "./needed-size.ts";
import { busiestPair } from "./probes.ts";
import { explainRejection } from "./rejections.ts";
import { canKeepUp, isStep, lowerDelay, type Rejection, type Step, search } from "./search.ts";
import { consumerOf, type Names } from "./setup.ts";

export interface Plan {
  names: Names;
  before: Assessment;
  /** The goals that today's config misses. */
  missed: GoalName[];
  /** Null if there is nothing to change. */
  proposal: { config: ChangedConfig; changes: Change[]; order: DeployOrder; after: Assessment } | null;
  /** The goals that are missed even with the proposal. */
  unmet: GoalName[];
  rejected: { remedy: Remedy; reason: string }[];
  /**
   * KIP-848 on top of the proposal, if it is better. It is never proposed, since it depends on the brokers' version.
   * Its gains and prices are against the proposal.
   */
  alternative: { change: Change; config: ChangedConfig; after: Assessment } | null;
}

export interface Advice {
  verdict: "good" | "improvable" | "goals-unmet" | "lacks-capacity";
  limits: Limits;
  /** One for each kind of names that is possible; none when the group lacks capacity. */
  plans: Plan[];
  /** When it lacks capacity: a size that was seen to keep up. */
  needs: NeededSize | null;
  /** Null unless the record time is only a mean. It is about the first plan. */
  longTail: LongTailCheck | null;
}

/** What is known of a plan that is not finished. */
export interface SoFar {
  /** The goals that today's config misses. Null until they have all been played. */
  missed: GoalName[] | null;
  steps: Step[];
}

/** Drops the latest steps until the order of deploys plays without harm. */
async function deployable(lab: Lab, today: Config, found: Step[]) {
  const dropped: Rejection[] = [];
  for (let count = found.length; count > 0; count--) {
    const { remedy, config } = found[count - 1] as Step;
    const order = await playDeployOrder(lab.play, today, config.changes);
    if (order) return { steps: found.slice(0, count), order, dropped };
    dropped.push({ remedy, objection: { kind: "deploy-failed" } });
  }
  return { steps: [], order: null, dropped };
}

async function planFor(lab: Lab, today: Config, soFar: SoFar): Promise<{ plan: Plan; steps: Step[] }> {
  const usual = await usualDelay(lab.play, today.setup);
  const measure = ({ setup }: Config): Promise<Assessment> => assess(lab, setup, usual);
  const [before, missed, found] = await Promise.all([
    measure(today),
    missedGoals(lab, today.setup).then((goals) => (soFar.missed = goals)),
    search(lab, today, (steps) => (soFar.steps = steps)),
  ]);
  const { steps, order, dropped } = await deployable(lab, today, found.steps);
  const last = steps.at(-1)?.config;
  const { setup } = last ?? today;
  const [assessments, unmet, kip848] = await Promise.all([
    Promise.all(steps.map(({ config }) => measure(config))),
    missedGoals(lab, setup),
    lowerDelay(lab, { today, steps }, consumerProtocol(consumerOf(setup), Object.keys(setup.settings) as SettingKey[])),
  ]);
  const after = assessments.at(-1) ?? before;

  let alternative: Plan["alternative"] = null;
  if (isStep(kip848)) {
    const assessment = await measure(kip848.config);
    const [change] = changesOf([kip848], [after, assessment]) as [Change];
    alternative = { change, config: kip848.config, after: assessment };
  }
  const rejections = [
    ...(dropped.length > 0 ? dropped : found.rejections),
    ...(kip848 && !isStep(kip848) ? [kip848] : []),
  ];
  const rejected = await Promise.all(
    rejections.map(async ({ remedy, objection }) => ({
      remedy,
      reason: await explainRejection(lab, setup, objection, usual),
    })),
  );
  const proposal = last && order && { config: last, changes: changesOf(steps, [before, ...assessments]), order, after };
  const plan = { names: setup.names, before, missed, proposal: proposal ?? null, unmet, rejected, alternative };
  return { plan, steps };
}

/** `kinds` lists the kinds of names to plan for. `soFar` is kept up to date, for a caller that is interrupted. */
export async function advise(
  lab: Lab,
  today: Config,
  kinds: Names[],
  soFar = new Map<Names, SoFar>(),
): Promise<Advice> {
  const configs = kinds.map((names): Config => ({ ...today, setup: { ...today.setup, names } }));
  const [first = today] = configs;
  const limits = findLimits(lab.play, await busiestPair(lab.play, first.setup), first.setup.names);
  if (!(await canKeepUp(lab, first))) {
    const [found, needs] = await Promise.all([limits, sizeNeeded(lab, first.setup)]);
    return { verdict: "lacks-capacity", limits: found, plans: [], needs, longTail: null };
  }
  const planned = configs.map((config) => {
    const own: SoFar = { missed: null, steps: [] };
    soFar.set(config.setup.names, own);
    return planFor(lab, config, own);
  });
  const [results, found, longTail] = await Promise.all([
    Promise.all(planned),
    limits,
    planned[0]?.then(({ steps }) => checkLongTail(lab, first, steps)) ?? null,
  ]);
  const plans = results.map(({ plan }) => plan);
  const missesGoal = plans.some(({ unmet }) => unmet.length > 0);
  const verdict = plans.some(({ proposal }) => proposal) ? "improvable" : missesGoal ? "goals-unmet" : "good";
  return { verdict, limits: found, plans, needs: null, longTail };
}
