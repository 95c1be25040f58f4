import { duration } from "../analysis/wording.ts";
import { LIMITS } from "../input/limits.ts";
import type { ConfigChanges } from "../model/spelling.ts";
import { fallsBehind, findLimits, type Limits } from "./breaking-points.ts";
import { type Experiment, steady } from "./experiments.ts";
import { type Assessment, assess, type Shift, shiftsOf, textOf } from "./figures.ts";
import { consumerProtocol, LEVERS, largerPolls, type Proposal } from "./levers.ts";
import { type Deploy, deploysOf, rolloutOf } from "./rollout.ts";
import { isClassic, isStatic, type Names, type Setup, timersOf, withChanges } from "./setup.ts";
import type { PlayExperiment } from "./trial.ts";

/** A proposal, measured on top of those before it. */
export interface Change extends Proposal {
  gains: Shift[];
  price: Shift[];
}

export interface Plan {
  names: Names;
  changes: Change[];
  /** All of the changes together. */
  settings: ConfigChanges;
  before: Assessment;
  after: Assessment;
  /** Goals that no setting reaches. */
  unmet: string[];
  deploys: Deploy[];
  /** Null if there is nothing to deploy. `safe`: no member failed, and no record or partition was left behind. */
  rollout: { experiment: Experiment; safe: boolean } | null;
}

export interface Advice {
  verdict: "good" | "improvable" | "goals-unmet" | "lacks-capacity";
  limits: Limits;
  /** One for each kind of names that is possible; none when the group lacks capacity. */
  plans: Plan[];
  /** KIP-848 on top of the first plan. It is not proposed, since it depends on the versions in use. */
  alternative: { change: Change; assessment: Assessment } | null;
  /** When it lacks capacity: a size that was seen to keep up. */
  needs: (Pick<Setup, "replicas" | "partitions"> & { experiment: Experiment }) | null;
}

/** A size is proposed with this much to spare, since a group at its limit never catches up. */
const SPARE = 1.2;

async function sizeNeeded(play: PlayExperiment, setup: Setup): Promise<Advice["needs"]> {
  const { rate, recordMs, concurrency } = setup;
  const guess = Math.max(setup.replicas + 1, Math.ceil((rate * recordMs * SPARE) / 1000 / concurrency));
  for (let replicas = guess; replicas * concurrency <= LIMITS.members; replicas = Math.ceil(replicas * 1.05)) {
    // The busiest member decides, so take the fewest replicas that give it this many partitions.
    const partitions = Math.max(setup.partitions, replicas * concurrency);
    const fewest = Math.ceil(partitions / Math.ceil(partitions / replicas / concurrency) / concurrency);
    const size = { replicas: fewest, partitions };
    const sized = { ...setup, ...size };
    if (!(await fallsBehind(play, sized, recordMs * SPARE)))
      return { ...size, experiment: steady(sized, recordMs * SPARE) };
  }
  return null;
}

function unmetGoals({ setup, figures }: Assessment): string[] {
  const { pauseMs, slowRecordMs, maxRecoveryMs } = setup.goals;
  const unmet: string[] = [];
  if ((figures.lossRecoveryMs ?? Infinity) > (maxRecoveryMs ?? Infinity)) {
    const whose = isClassic(setup)
      ? ": no session timeout that a broker accepts by default is enough"
      : ": under KIP-848 the broker's group.consumer.session.timeout.ms decides";
    const took = textOf("lossRecoveryMs", figures.lossRecoveryMs);
    unmet.push(`recovery within ${duration(maxRecoveryMs ?? 0)} (it takes ${took})${whose}`);
  }
  const bound = maxRecoveryMs === null ? "" : " within --max-recovery";
  if ((figures.pauseMs ?? Infinity) < pauseMs) unmet.push(`surviving a pause of ${duration(pauseMs)}${bound}`);
  if ((figures.evictionRecordMs ?? Infinity) <= slowRecordMs)
    unmet.push(`surviving records of ${duration(slowRecordMs)}${bound}`);
  return unmet;
}

async function checkRollout(play: PlayExperiment, setup: Setup, deploys: Deploy[]): Promise<Plan["rollout"]> {
  if (deploys.length === 0) return null;
  const experiment = rolloutOf(setup, deploys);
  const { failedMembers, unownedPartitions, records } = await play(experiment);
  return { experiment, safe: failedMembers === 0 && unownedPartitions === 0 && records.skipped === 0 };
}

async function propose(play: PlayExperiment, start: Setup, names: Names) {
  const steps: { proposal: Proposal; from: Setup; to: Setup }[] = [];
  let setup = start;
  for (const lever of LEVERS) {
    const proposal = await lever(play, setup, names);
    if (proposal === null || Object.keys(proposal.changes).length === 0) continue;
    const to = withChanges(setup, proposal.changes);
    steps.push({ proposal, from: setup, to });
    setup = to;
  }
  return { steps, end: setup };
}

async function measured(play: PlayExperiment, proposal: Proposal, from: Setup, to: Setup): Promise<Change> {
  const [before, after] = await Promise.all([assess(play, from), assess(play, to)]);
  // The two protocols count different things as a rebalance.
  const { deployRebalances } = (isClassic(from) === isClassic(to) ? after : before).figures;
  return { ...proposal, ...shiftsOf(before.figures, { ...after.figures, deployRebalances }, timersOf(from)) };
}

async function planFor(play: PlayExperiment, start: Setup, names: Names): Promise<Plan> {
  const [before, { steps, end }] = await Promise.all([assess(play, start), propose(play, start, names)]);
  const settings: ConfigChanges = Object.assign({}, ...steps.map(({ proposal }) => proposal.changes));
  const deploys = deploysOf(start, settings);
  const [rollout, after, changes] = await Promise.all([
    checkRollout(play, start, deploys),
    assess(play, end),
    Promise.all(steps.map(({ proposal, from, to }) => measured(play, proposal, from, to))),
  ]);
  return { names, changes, settings, before, after, unmet: unmetGoals(after), deploys, rollout };
}

async function alternativeTo(play: PlayExperiment, plan: Plan | undefined): Promise<Advice["alternative"]> {
  const proposal = plan && consumerProtocol(plan.after.setup);
  if (!proposal) return null;
  const setup = withChanges(plan.after.setup, proposal.changes);
  const [change, assessment] = await Promise.all([
    measured(play, proposal, plan.after.setup, setup),
    assess(play, setup),
  ]);
  return change.gains.length > 0 && unmetGoals(assessment).length === 0 ? { change, assessment } : null;
}

/** With `names` null, there is a plan for stable names and then one for fresh ones. */
export async function advise(play: PlayExperiment, group: Omit<Setup, "names">, names: Names | null): Promise<Advice> {
  const setup: Setup = { ...group, names: names ?? "stable" };
  if ((await fallsBehind(play, setup, setup.recordMs)) && (await largerPolls(play, setup, setup.names)) === null) {
    const [limits, needs] = await Promise.all([findLimits(play, setup), sizeNeeded(play, setup)]);
    return { verdict: "lacks-capacity", limits, plans: [], alternative: null, needs };
  }
  const kinds: Names[] = names === null ? ["stable", "fresh"] : [names];
  // Only a static member's name outlives it, so the others' runs serve both plans.
  const plans = await Promise.all(
    kinds.map((kind) => planFor(play, isStatic(setup) ? { ...setup, names: kind } : setup, kind)),
  );
  const changes = plans.some((plan) => plan.changes.length > 0);
  const verdict = changes ? "improvable" : plans.some(({ unmet }) => unmet.length > 0) ? "goals-unmet" : "good";
  return {
    verdict,
    limits: await findLimits(play, setup),
    plans,
    alternative: await alternativeTo(play, plans[0]),
    needs: null,
  };
}
