import { COORDINATOR } from "../../model/events.ts";
import { type Action, memberName, type Target } from "../../model/scenario.ts";
import type { Clock } from "../../ports/ports.ts";
import type { CoordinatorProcess } from "./coordinator-process.ts";
import type { Deployment } from "./deployment.ts";
import type { Faults } from "./faults.ts";
import type { Firing } from "./firings.ts";
import type { GroupWatch } from "./group-watch.ts";
import type { Processes, StopMethod } from "./processes.ts";

export interface StepContext {
  clock: Clock;
  processes: Processes;
  coordinator: CoordinatorProcess;
  deployments: Map<string, Deployment>;
  faults: Faults;
  watch: GroupWatch;
}

function resolve(target: Target, { deployments, watch }: StepContext): string[] {
  if (target.kind === "coordinator") return [COORDINATOR];
  if (target.kind === "client") return [target.name];
  if (target.kind === "leader") return watch.leaders;
  const deployment = deployments.get(target.pool) as Deployment;
  const { pool } = deployment;
  if (target.kind === "pool") return deployment.members();
  const slots = target.kind === "member" ? [target.slot] : [...Array(pool.concurrency).keys()];
  return slots.map((slot) => memberName(pool, target.index, slot));
}

/** The groups that a step's `when` refers to: those of its targets, or all groups if it names no pool. */
export function groupsConcerned(action: Action, { deployments }: StepContext): string[] {
  const targets: Target[] = "targets" in action ? action.targets : [];
  const named = ["pool" in action ? action : {}, ...targets].flatMap((each) => ("pool" in each ? [each.pool] : []));
  const concerned = [...deployments.values()].filter(({ pool }) => named.length === 0 || named.includes(pool.name));
  return concerned.flatMap((each) => each.groupIds());
}

/** Carries out one step, and returns the names of the members, pool or topic that it affected. */
export function perform(action: Action, step: number, stepContext: StepContext, firing?: Firing): string[] {
  const { clock, processes, coordinator, deployments, faults } = stepContext;
  if ("topic" in action) {
    coordinator.changeTopic(action.topic, action.do === "rate" ? { rate: action.to } : { partitions: action.to });
    return [action.topic];
  }
  if ("pool" in action) {
    const deployment = deployments.get(action.pool) as Deployment;
    if (action.do === "scale") deployment.scale(action.to, action.graceMs, step);
    else deployment.rollout(action, step);
    return [action.pool];
  }

  const named = [...new Set(action.targets.flatMap((target) => resolve(target, stepContext)))];
  const picks = firing?.step.pick !== undefined;
  const names = picks
    ? firing.pick(named.filter((name) => processes.isRunning(name) !== (action.do === "start")))
    : named;
  const owner = (name: string): Deployment | undefined => [...deployments.values()].find((each) => each.knows(name));
  const end = (name: string, method: StopMethod): void => {
    const deployment = owner(name);
    if (deployment) deployment.end(name, method, step);
    else processes.end(name, method, step);
  };
  switch (action.do) {
    case "start":
      return names.filter((name) => (name === COORDINATOR ? coordinator.start() : owner(name)?.start(name, step)));
    case "kill":
    case "stop": {
      const running = names.filter((name) => processes.isRunning(name));
      for (const name of names) end(name, "graceMs" in action ? action : "kill");
      return running;
    }
    case "restart": {
      const method = action.signal === "kill" ? "kill" : action;
      const hit = names.filter((name) => name === COORDINATOR || owner(name));
      for (const deployment of deployments.values()) {
        if (action.inPlace) deployment.restartInPlace(names, method, action.downMs, step);
        else deployment.restart(names, method, action.downMs, step);
      }
      if (names.includes(COORDINATOR)) {
        end(COORDINATOR, method);
        coordinator.start(action.downMs);
      }
      return hit;
    }
    default: {
      const pools = action.targets.flatMap((target) => (target.kind === "pool" && !picks ? [target.pool] : []));
      const untilMs = "forMs" in action && action.forMs !== null ? clock.nowMs() + action.forMs : null;
      const { hit, heal } = faults.inject(step, faultOf(action), names, pools, untilMs);
      if (untilMs !== null) clock.at(untilMs, heal);
      return hit;
    }
  }
}

/** Removes the step's targets and times. They can be long, and the log already has them in the scenario. */
function faultOf<T extends object>(step: T): T {
  const stepKeys = ["targets", "forMs", "atMs", "withinMs", "when", "repeatMs", "pick", "forVaries"];
  return Object.fromEntries(Object.entries(step).filter(([key]) => !stepKeys.includes(key))) as T;
}
