import { COORDINATOR } from "../../model/events.ts";
import { type Action, memberName, type Target } from "../../model/scenario.ts";
import type { Clock } from "../../ports/ports.ts";
import type { Broker } from "./broker.ts";
import type { Deployment } from "./deployment.ts";
import type { Faults } from "./faults.ts";
import type { GroupWatch } from "./group-watch.ts";
import type { Ending, Processes } from "./processes.ts";

export interface Stage {
  clock: Clock;
  processes: Processes;
  broker: Broker;
  deployments: Map<string, Deployment>;
  faults: Faults;
  watch: GroupWatch;
}

function resolve(target: Target, { deployments, watch }: Stage): string[] {
  if (target.kind === "coordinator") return [COORDINATOR];
  if (target.kind === "client") return [target.name];
  if (target.kind === "leader") return [...watch.leaders.values()].filter((leader) => leader !== null);
  const deployment = deployments.get(target.pool) as Deployment;
  const { pool } = deployment;
  if (target.kind === "pool") return deployment.members();
  const slots = target.kind === "member" ? [target.slot] : [...Array(pool.concurrency).keys()];
  return slots.map((slot) => memberName(pool, target.index, slot));
}

/** The groups whose state a step's `when` is about: its targets', or else all. */
export function groupsConcerned(action: Action, { deployments }: Stage): string[] {
  const targets: Target[] = "targets" in action ? action.targets : [];
  const named = ["pool" in action ? action : {}, ...targets].flatMap((each) => ("pool" in each ? [each.pool] : []));
  const concerned = [...deployments.values()].filter(({ pool }) => named.length === 0 || named.includes(pool.name));
  return concerned.flatMap((each) => each.groupIds());
}

/** Carries out one step, and returns what it hit. */
export function perform(action: Action, step: number, stage: Stage): string[] {
  const { clock, processes, broker, deployments, faults } = stage;
  if ("topic" in action) {
    broker.changeTopic(action.topic, action.do === "rate" ? { rate: action.to } : { partitions: action.to });
    return [action.topic];
  }
  if ("pool" in action) {
    const deployment = deployments.get(action.pool) as Deployment;
    if (action.do === "scale") deployment.scale(action.to, action.graceMs, step);
    else deployment.rollout(action, step);
    return [action.pool];
  }

  const names = [...new Set(action.targets.flatMap((target) => resolve(target, stage)))];
  const owner = (name: string): Deployment | undefined => [...deployments.values()].find((each) => each.knows(name));
  const end = (name: string, ending: Ending): void => {
    const deployment = owner(name);
    if (deployment) deployment.end(name, ending, step);
    else processes.end(name, ending, step);
  };
  switch (action.do) {
    case "start":
      return names.filter((name) => (name === COORDINATOR ? broker.start() : owner(name)?.start(name, step)));
    case "kill":
    case "stop": {
      const running = names.filter((name) => processes.isRunning(name));
      for (const name of names) end(name, "graceMs" in action ? action : "kill");
      return running;
    }
    case "restart": {
      const ending = action.signal === "kill" ? "kill" : action;
      const hit = names.filter((name) => name === COORDINATOR || owner(name));
      for (const deployment of deployments.values()) deployment.restart(names, ending, action.downMs, step);
      if (names.includes(COORDINATOR)) {
        end(COORDINATOR, ending);
        broker.start(action.downMs);
      }
      return hit;
    }
    default: {
      const pools = action.targets.flatMap((target) => (target.kind === "pool" ? [target.pool] : []));
      const hit = faults.inject(step, faultOf(action), names, pools);
      if (action.do !== "drop" && action.forMs !== null)
        clock.at(clock.nowMs() + action.forMs, () => faults.heal(step));
      return hit;
    }
  }
}

/** The log keeps the fault apart from the step's targets and times, which can be long and stand in the scenario. */
function faultOf<T extends object>(step: T): T {
  const stepKeys = ["targets", "forMs", "atMs", "withinMs", "when"];
  return Object.fromEntries(Object.entries(step).filter(([key]) => !stepKeys.includes(key))) as T;
}
