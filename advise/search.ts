// Finds the changes to propose: it tries each remedy on top of those accepted so far, until none is accepted any more.
import type { Remedy } from "../analysis/remedies/remedy.ts";
import { sum } from "../util/collections.ts";
import { BadInput } from "../util/failures.ts";
import { addedDelay, usualDelay, weeklyDelay } from "./added-delay.ts";
import { FOR_DELAY, FOR_GOALS } from "./candidates.ts";
import { applyChanges, type ChangedConfig, type Config } from "./config.ts";
import { orderOf } from "./deploy-order.ts";
import { deploysAllAtOnce, eventsOf, type Lab, playEvent } from "./events.ts";
import { GOALS, type GoalName, goalsOf } from "./goals.ts";
import { mean, SEEDS } from "./noise.ts";
import type { Setup } from "./setup.ts";
import type { TrialResult } from "./trial.ts";
import { compareWeeks, type WeekComparison } from "./week.ts";

/** Each accepted change meets a goal or lowers the delay, so the search ends by itself. This bounds it all the same. */
const MAX_STEPS = 12;
/** A change that needs the whole group stopped must make up for that outage within this time. */
const MOST_WEEKS_TO_PAY_BACK = 13;
/** A week's delay up to this many times the present one counts as the same. */
const SAME_DELAY = 1.03;

export interface Step {
  remedy: Remedy;
  /** The goal that it meets. Null if it was accepted for lowering the week's delay. */
  goal: GoalName | null;
  /** What it lowered the week's delay by when it was accepted, in record-seconds. Null if it is for a goal. */
  gain: number | null;
  /** With this change and all those before it. */
  config: ChangedConfig;
}

export type Objection =
  | { kind: "impossible"; message: string }
  | { kind: "week"; comparison: WeekComparison; before: Setup; after: Setup }
  | { kind: "needs-outage"; weeks: number }
  | { kind: "breaks-goal"; goal: GoalName }
  | { kind: "loses-records" | "members-fail" | "deploy-failed" };

export interface Rejection {
  remedy: Remedy;
  objection: Objection;
}

interface Found {
  steps: Step[];
  rejections: Rejection[];
}

/** Is given the steps so far, whenever they change. */
type OnAccept = (steps: Step[]) => void;

/** Where the search stands. */
interface Position {
  today: Config;
  steps: Step[];
}

function currentOf({ today, steps }: Position): Setup {
  return (steps.at(-1)?.config ?? today).setup;
}

function withRemedy({ today, steps }: Position, remedy: Remedy): ChangedConfig | Objection {
  try {
    return applyChanges(today, { ...steps.at(-1)?.config.changes, ...remedy.changes });
  } catch (error) {
    if (error instanceof BadInput) return { kind: "impossible", message: error.message };
    throw error;
  }
}

/** What rules a change out, whatever it gains. */
async function harmOf(lab: Lab, before: Setup, after: Setup): Promise<Objection | null> {
  for (const goal of goalsOf(before)) {
    const { isMet } = GOALS[goal];
    if ((await isMet(lab, before, 1)) && !(await isMet(lab, after, 1))) return { kind: "breaks-goal", goal };
  }
  const playAll = async (setup: Setup): Promise<TrialResult[]> => {
    const events = eventsOf(lab.perWeek).map((name) =>
      playEvent(lab.play, setup, name, name === "slowdown" ? 1 : SEEDS),
    );
    return (await Promise.all(events)).flat();
  };
  const [first, second] = await Promise.all([playAll(before), playAll(after)]);
  const rises = (count: (result: TrialResult) => number): boolean => sum(second.map(count)) > sum(first.map(count));
  if (rises(({ lost }) => lost)) return { kind: "loses-records" };
  // A member that is refused tries again and again, so only the first failure says something.
  return rises(({ metrics }) => Math.sign(metrics.failedMembers)) ? { kind: "members-fail" } : null;
}

/** `advise` changes only the consumer's config, so remedies that need the broker's are left out. */
function isUsable(remedy: Remedy | null): remedy is Remedy {
  return remedy !== null && Object.keys(remedy.brokerChanges).length === 0;
}

/**
 * The first remedy that meets a missed goal, harms nothing and does not raise the week's delay. If all raise it, the
 * one that does so least. If none is left, why the first that met the goal was ruled out.
 */
async function reachGoal(lab: Lab, position: Position, goal: GoalName): Promise<Step | Rejection | null> {
  const current = currentOf(position);
  if (!goalsOf(current).includes(goal) || (await GOALS[goal].isMet(lab, current, 1))) return null;
  const usual = await usualDelay(lab.play, current);
  const weekOf = async (setup: Setup): Promise<number> => mean(await weeklyDelay(lab, setup, usual));
  const costly = new Map<string, { step: Step; week: number }>();
  let rejection: Rejection | null = null;
  for (const margin of FOR_GOALS[goal].margins) {
    for (const remedy of FOR_GOALS[goal].remedies(current).filter(isUsable)) {
      // Going further with the same settings would only cost more.
      const settings = Object.keys(remedy.changes).join();
      if (costly.has(settings)) continue;
      const config = withRemedy(position, remedy);
      if ("kind" in config || !(await GOALS[goal].isMet(lab, config.setup, margin))) continue;
      const objection = await harmOf(lab, current, config.setup);
      if (objection) {
        rejection ??= { remedy, objection };
        continue;
      }
      const [step, week] = [{ remedy, goal, gain: null, config }, await weekOf(config.setup)];
      if (week <= SAME_DELAY * (await weekOf(current))) return step;
      costly.set(settings, { step, week });
    }
    const [cheapest] = [...costly.values()].sort((a, b) => a.week - b.week);
    if (cheapest) return cheapest.step;
  }
  return rejection;
}

/** How long a gain takes to make up for stopping the whole group. It is 0 if the usual deploy will do. */
async function weeksToPayBack({ play }: Lab, from: Config, remedy: Remedy, weeklyGain: number): Promise<number> {
  const { deploys, experiment } = orderOf(from, remedy.changes);
  if (deploys.every(({ rolling, waitMs }) => rolling || (waitMs === 0 && deploysAllAtOnce(from.setup)))) return 0;
  return addedDelay(await play(experiment), await usualDelay(play, from.setup)) / weeklyGain;
}

export async function lowerDelay(
  lab: Lab,
  position: Position,
  remedy: Remedy | null,
): Promise<Step | Rejection | null> {
  if (!isUsable(remedy)) return null;
  const config = withRemedy(position, remedy);
  if ("kind" in config) return { remedy, objection: config };
  const from = position.steps.at(-1)?.config ?? position.today;
  const [before, after] = [from.setup, config.setup];
  const comparison = await compareWeeks(lab.play, lab.perWeek, before, after);
  if (comparison.outcome !== "better") return { remedy, objection: { kind: "week", comparison, before, after } };
  const weeks = await weeksToPayBack(lab, from, remedy, comparison.gain);
  if (weeks > MOST_WEEKS_TO_PAY_BACK) return { remedy, objection: { kind: "needs-outage", weeks } };
  const objection = await harmOf(lab, before, after);
  return objection ? { remedy, objection } : { remedy, goal: null, gain: comparison.gain, config };
}

export function isStep(result: Step | Rejection | null): result is Step {
  return result !== null && "config" in result;
}

type Attempt = (lab: Lab, position: Position) => Promise<Step | Rejection | null>;

const forGoal =
  (goal: GoalName): Attempt =>
  (lab, position) =>
    reachGoal(lab, position, goal);

/** A bound on delay comes last, since the changes that lower the week's delay may already meet it. */
const ATTEMPTS: Attempt[] = [
  ...(["capacity", "max-recovery", "slow-record", "no-eviction", "pause"] as const).map(forGoal),
  ...FOR_DELAY.map(
    (remedy): Attempt =>
      (lab, position) =>
        lowerDelay(lab, position, remedy(currentOf(position))),
  ),
  forGoal("max-delay"),
];

/** Whether it changes how the group rebalances, which a later change can make pointless and a long tail harmful. */
export function changesRebalancing({ goal, remedy: { changes } }: Step): boolean {
  return (
    goal === null &&
    ["partition.assignment.strategy", "group.instance.id", "max.poll.records"].some((key) => key in changes)
  );
}

/** The steps without one that no longer pays on top of all the others. Null if each still does. */
async function withoutPointless(lab: Lab, { today, steps }: Position): Promise<Step[] | null> {
  for (const step of steps.slice(0, -1).filter(changesRebalancing)) {
    const rest: Step[] = [];
    for (const other of steps.filter((each) => each !== step)) {
      const config = withRemedy({ today, steps: rest }, other.remedy);
      if (!("kind" in config)) rest.push({ ...other, config });
    }
    if (rest.length < steps.length - 1) continue;
    const [all, without] = [currentOf({ today, steps }), currentOf({ today, steps: rest })];
    if (isStep(await lowerDelay(lab, { today, steps: rest }, step.remedy))) continue;
    if ((await harmOf(lab, all, without)) === null) return rest;
  }
  return null;
}

/**
 * Goes round the attempts until each has failed on the final config. So the rejections are about that config, and
 * advice on it proposes nothing more.
 */
export async function extend(
  lab: Lab,
  start: Position,
  maxSteps = MAX_STEPS,
  onAccept: OnAccept = () => {},
): Promise<Found> {
  const steps = [...start.steps];
  let failures: (Rejection | null)[] = [];
  for (let turn = 0; failures.length < ATTEMPTS.length && steps.length < maxSteps; turn++) {
    const result = await (ATTEMPTS[turn % ATTEMPTS.length] as Attempt)(lab, { today: start.today, steps });
    if (isStep(result)) {
      steps.push(result);
      onAccept([...steps]);
      failures = [];
    } else failures.push(result);
  }
  return { steps, rejections: failures.filter((rejection) => rejection !== null) };
}

export async function search(lab: Lab, today: Config, onAccept?: OnAccept): Promise<Found> {
  let found = await extend(lab, { today, steps: [] }, MAX_STEPS, onAccept);
  for (let round = 0; round < MAX_STEPS; round++) {
    const steps = await withoutPointless(lab, { today, steps: found.steps });
    if (steps === null) break;
    onAccept?.(steps);
    found = await extend(lab, { today, steps }, MAX_STEPS, onAccept);
  }
  return found;
}

/** Whether some setting lets the group keep up. */
export async function canKeepUp(lab: Lab, today: Config): Promise<boolean> {
  if (await GOALS.capacity.isMet(lab, today.setup, 1)) return true;
  for (const remedy of FOR_GOALS.capacity.remedies(today.setup).filter(isUsable)) {
    const config = withRemedy({ today, steps: [] }, remedy);
    if (!("kind" in config) && (await GOALS.capacity.isMet(lab, config.setup, 1))) return true;
  }
  return false;
}
