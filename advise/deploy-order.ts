// The order in which to deploy a proposal. It is played with the settings that each printed block gives.
import { type Deploy, deploysOf } from "../analysis/remedies/deploys.ts";
import type { ConfigChanges, SettingKey } from "../model/spelling.ts";
import { applyChanges, type ChangedConfig, type Config } from "./config.ts";
import { deployMs, rolloutSteps } from "./events.ts";
import { advisedPools, type Experiment, experiment, formedByMs, settleMs, time } from "./experiment.ts";
import { consumerOf, type Setup } from "./setup.ts";
import type { Play } from "./trial.ts";

export interface DeployOrder {
  /** Each block goes on top of the config that the deploy before it left. */
  deploys: (Deploy & Pick<ChangedConfig, "block">)[];
  experiment: Experiment;
}

/** What a rollout step must set to get from one setup's settings to another's. */
function changesBetween(before: Setup, after: Setup): ConfigChanges {
  const removed = (Object.keys(before.settings) as SettingKey[]).map((key) => [key, null]);
  return { ...Object.fromEntries(removed), ...after.settings };
}

function stepsOf({ rolling, waitMs }: Deploy, before: Setup, after: Setup): { steps: object[]; takesMs: number } {
  const config = changesBetween(before, after);
  if (rolling) {
    const steps = rolloutSteps(before).map((step) => ({ ...step, config }));
    return { steps, takesMs: Math.max(deployMs(before), deployMs(after)) + waitMs };
  }
  const allAtOnce = {
    do: "rollout",
    every: 0,
    grace: time(before.graceMs),
    down: time(before.graceMs + waitMs),
    config,
  };
  const steps = advisedPools(before).map((target) => ({ ...allAtOnce, target }));
  return { steps, takesMs: 2 * before.graceMs + waitMs + before.startupMs };
}

export function orderOf(today: Config, changes: ConfigChanges): DeployOrder {
  let current = today;
  let atMs = formedByMs(today.setup);
  const timeline: object[] = [];
  const deploys = deploysOf(consumerOf(today.setup), changes).map((deploy) => {
    const next = applyChanges(current, deploy.changes);
    const { steps, takesMs } = stepsOf(deploy, current.setup, next.setup);
    timeline.push(...steps.map((step) => ({ at: time(atMs), ...step })));
    atMs += Math.ceil(takesMs) + settleMs(current.setup);
    current = next;
    return { ...deploy, block: next.block };
  });
  const about = "The proposed settings are deployed, in their order.";
  return { deploys, experiment: experiment(today.setup, about, atMs + settleMs(current.setup), timeline) };
}

/** Null if a member failed, a record was lost, or a partition was left without an owner. */
export async function playDeployOrder(play: Play, today: Config, changes: ConfigChanges): Promise<DeployOrder | null> {
  const order = orderOf(today, changes);
  const { metrics, lost } = await play(order.experiment);
  return metrics.failedMembers + lost === 0 && metrics.unownedPartitions === 0 ? order : null;
}
