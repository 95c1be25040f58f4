// The order in which changes can be deployed to a running group, and the scenario that checks it.

import { CLIENTS } from "../model/clients.ts";
import type { ConfigChanges } from "../model/spelling.ts";
import { type Experiment, experiment, formedByMs, POOL, settleMs, time } from "./experiments.ts";
import { configOf, type Setup, timersOf, withChanges } from "./setup.ts";

export interface Deploy {
  changes: ConfigChanges;
  /** False when old and new members cannot share a group. */
  rolling: boolean;
  why: string;
}

const WAVES = 3;

export function deploysOf(setup: Setup, all: ConfigChanges): Deploy[] {
  const { "partition.assignment.strategy": assignors, "group.instance.id": instanceId, ...timers } = all;
  const now = configOf(setup)["partition.assignment.strategy"];
  const { mixesAssignors } = CLIENTS[setup.client];
  const deploys: Deploy[] = [];
  const add = (changes: ConfigChanges, why: string, rolling = true): void => {
    if (Object.keys(changes).length > 0) deploys.push({ changes, rolling, why });
  };
  add({ ...timers, ...(instanceId === null && { "group.instance.id": null }) }, "old and new members can mix");
  if (assignors && mixesAssignors && !now.includes("cooperative-sticky"))
    add(
      { "partition.assignment.strategy": [...assignors, ...now] },
      "keep the old assignor, or new members are refused",
    );
  if (assignors) {
    const why = mixesAssignors ? "only once every member lists it" : "this client cannot mix eager and cooperative";
    add({ "partition.assignment.strategy": assignors }, why, mixesAssignors);
  }
  if (instanceId) add({ "group.instance.id": instanceId }, "last, since restarts then no longer rebalance");
  return deploys;
}

export function rolloutOf(setup: Setup, deploys: Deploy[]): Experiment {
  const { restartMs } = setup.goals;
  let current = setup;
  let atMs = formedByMs(setup);
  const timeline = deploys.map(({ changes, rolling }) => {
    const batch = Math.ceil(setup.replicas / (rolling ? WAVES : 1));
    const everyMs = restartMs + settleMs(current);
    const step = { at: time(atMs), do: "rollout", target: POOL, batch, every: time(everyMs), down: time(restartMs) };
    // Static members that were replaced stay in the group until their sessions end.
    const lingerMs = current.settings["group.instance.id"] ? timersOf(current).sessionMs : 0;
    atMs += Math.ceil(setup.replicas / batch) * everyMs + lingerMs;
    current = withChanges(current, changes);
    return { ...step, config: changes };
  });
  return experiment(setup, "The proposed settings are deployed, in their order.", atMs + settleMs(current), timeline);
}
