import { faultKindsActingOn } from "../../model/faults.ts";
import { wavesOf } from "../../model/rolling-update.ts";
import type { Action, Step, Target } from "../../model/scenario.ts";
import { sum } from "../../util/collections.ts";
import { LIMITS } from "../limits.ts";
import { at, itemsOf, refuse, type Tree, topmost } from "../tree.ts";
import { overLimit, unknownName } from "../wording.ts";
import { type Context, readRecordTime } from "./consumer.ts";
import { FiringCount, readLength } from "./firings.ts";
import { checkMembers, type PoolPlan, type Pools } from "./pools.ts";
import { present, read } from "./read.ts";
import { checkRefusable, readRefuse } from "./refuse.ts";
import { readPace } from "./rollout-pace.ts";
import { actionSchema, STEP_SCHEMAS, type StepName, type WrittenStep } from "./schema.ts";
import { readTarget } from "./targets.ts";

/** The coordinator has no application and no links of its own, so steps can act only on its process. */
export const COORDINATOR_STEPS: StepName[] = [
  ...faultKindsActingOn("process"),
  ...faultKindsActingOn("signal"),
  "start",
  "restart",
];
const APPLICATION_STEPS: StepName[] = faultKindsActingOn("application");

/** The default of the brokers' `broker.session.timeout.ms`. */
const BROKER_SESSION_MS = 9_000;

type StepOf<Name extends StepName> = Extract<WrittenStep, { do: Name }>;
type TargetedStep = Exclude<WrittenStep, StepOf<"partitions" | "rate">>;

export class TimelineReader {
  readonly #file: Tree;
  readonly #durationMs: number;
  readonly #pools: Pools;
  readonly #context: Context;

  constructor(file: Tree, durationMs: number, pools: Pools, context: Context) {
    this.#file = file;
    this.#durationMs = durationMs;
    this.#pools = pools;
    this.#context = context;
  }

  read(): Step[] {
    const items = itemsOf(present(this.#file, "timeline"));
    if (items.length > LIMITS.steps) refuse(at(this.#file, "timeline"), overLimit("steps", LIMITS.steps));
    const entries = items.map((written, index) => {
      const action = read(actionSchema, written, "a step").do;
      return { index, written, step: read<WrittenStep>(STEP_SCHEMAS[action], written, `the ${action} step`) };
    });
    // Steps are checked in time order, whatever their order in the file, because each depends on the earlier ones.
    const steps = new Array<Step>(entries.length);
    const count = new FiringCount(this.#durationMs);
    for (const { index, written, step } of entries.sort((a, b) => a.step.at - b.step.at)) {
      this.#checkInTime(
        step.at + step.within,
        step.within > 0 ? "this step may come" : "this step comes",
        at(written, "at"),
      );
      steps[index] = {
        ...this.#action(step, written, count.add(step, written)),
        atMs: step.at,
        withinMs: step.within,
        when: step.when ?? null,
        ...("repeat" in step && step.repeat && { repeatMs: step.repeat }),
        ...("pick" in step && step.pick && { pick: step.pick }),
      };
    }
    return steps;
  }

  #checkInTime(timeMs: number, what: string, written: Tree): void {
    if (timeMs < this.#durationMs) return;
    const relation = timeMs > this.#durationMs ? "after" : "at";
    refuse(
      topmost([written, at(this.#file, "duration")], written),
      `${what} at ${timeMs / 1000}s, ${relation} the end: duration is ${this.#durationMs / 1000}s`,
    );
  }

  #action(step: WrittenStep, written: Tree, firings: number): Action {
    switch (step.do) {
      case "partitions":
        this.#context.topics.grow(step.topic, step.to, written);
        return { do: step.do, topic: step.topic, to: step.to };
      case "rate":
        this.#context.topics.partitionsOf(step.topic, at(written, "topic"));
        return { do: step.do, topic: step.topic, to: step.to };
      case "scale":
        return this.#scale(step, written);
      case "rollout":
        return this.#rollout(step, written);
      default: {
        const targets = this.#targets(step, written, firings);
        if ("pick" in step && step.pick) this.#checkPick(step.pick, targets, at(written, "pick"));
        return targetedAction(step, written, targets);
      }
    }
  }

  #checkPick(pick: number, targets: Target[], written: Tree): void {
    if (targets.some(({ kind }) => kind === "coordinator"))
      refuse(written, "pick chooses among replicas, and the coordinator is none");
    // A pool's largest size is known only after all steps are read. Each group has a leader.
    this.#context.lastChecks.push(() => {
      const plansOf = (target: Target): PoolPlan[] => this.#poolsOf(target);
      const sizes = targets.map((each) => ("index" in each ? 1 : sum(plansOf(each).map(({ peak }) => peak))));
      if (pick > sum(sizes)) refuse(written, `pick is ${pick}, but the targets never have more than ${sum(sizes)}`);
    });
  }

  #scale(step: StepOf<"scale">, written: Tree): Action {
    const plan = this.#onePool(step, written);
    plan.scale(step.to);
    const members = [...this.#pools.values()].reduce((sum, { size, pool }) => sum + size * pool.concurrency, 0);
    checkMembers(members, at(written, "to"));
    return { do: "scale", pool: plan.pool.name, to: step.to, graceMs: step.grace };
  }

  #rollout(step: StepOf<"rollout">, written: Tree): Action {
    const plan = this.#onePool(step, written);
    const startMs = step.at + step.within;
    const pace = readPace(step, written, plan.pool);
    // The size of an autoscaled pool is not known beforehand, so only its minimum must fit into the run.
    const size = plan.pool.autoscale?.min ?? plan.size;
    if ("everyMs" in pace) {
      const batches = Math.ceil(size / pace.batch);
      const what = `the last of this rollout's ${batches} batches starts`;
      this.#checkInTime(startMs + (batches - 1) * pace.everyMs, what, at(written, "every"));
    } else {
      const lastMs = startMs + (wavesOf(pace, size) - 1) * plan.pool.startupMs;
      this.#checkInTime(lastMs, "the last replica of this rollout starts", written);
    }
    return { do: "rollout", pool: plan.pool.name, ...pace, graceMs: step.grace, ...plan.rollOut(written) };
  }

  #onePool(step: StepOf<"scale" | "rollout">, written: Tree): PoolPlan {
    const [name = "", ...others] = step.target;
    const plan = this.#pools.get(name);
    if (plan !== undefined && others.length === 0) return plan;
    const cause = others.length > 0 ? "" : `: ${unknownName("pool", name, this.#pools.keys())}`;
    return refuse(at(written, "target"), `${step.do} targets one whole pool${cause}`);
  }

  #targets(step: TargetedStep, written: Tree, firings: number): Target[] {
    return step.target.map((typed, index) => {
      const place = at(written, "target", index);
      const target = readTarget(typed, place, this.#pools, this.#context);
      if (target.kind === "coordinator" && !COORDINATOR_STEPS.includes(step.do)) {
        refuse(place, `${step.do} cannot target the coordinator; only ${COORDINATOR_STEPS.join(", ")} can`);
      }
      if (step.do === "refuse") checkRefusable(readRefuse(step, written), this.#poolsOf(target), written);
      for (const plan of this.#poolsOf(target)) {
        if (step.do === "start" || step.do === "restart")
          plan.started += firings * (target.kind === "pool" ? plan.size : 1);
        if (step.do === "throttle" && plan.pool.client === "app") {
          const reason = `pool ${plan.pool.name} runs your own program (client: app), whose CPU the lab does not limit`;
          refuse(place, `throttle is not possible: ${reason}; start the program under a limit of your own`);
        }
        if (APPLICATION_STEPS.includes(step.do) && plan.pool.client === "app") {
          const reason = `pool ${plan.pool.name} runs your own program (client: app), whose handler the lab cannot reach`;
          refuse(place, `${step.do} is not possible: ${reason}; pause stops the whole process`);
        }
        if (step.do === "throttle") this.#context.lastChecks.push(() => checkComputes(plan, place));
      }
      return target;
    });
  }

  /** The pools whose members a target can hit. */
  #poolsOf(target: Target): PoolPlan[] {
    if (target.kind === "coordinator" || target.kind === "client") return [];
    if (target.kind === "leader") return [...this.#pools.values()];
    return [this.#pools.get(target.pool)].filter((plan) => plan !== undefined);
  }
}

/** Without `app.cpu`, a throttle would change nothing, and the run would suggest that a CPU limit is harmless. */
function checkComputes({ pool, computes }: PoolPlan, place: Tree): void {
  if (!computes)
    refuse(place, `throttle needs app.cpu in pool ${pool.name}: the share of the record time that is computation`);
}

export function targetedAction(
  step: Exclude<TargetedStep, StepOf<"scale" | "rollout">>,
  written: Tree,
  targets: Target[],
): Action {
  switch (step.do) {
    case "kill":
    case "start":
      return { do: step.do, targets };
    case "stop":
      return { do: step.do, targets, graceMs: step.grace };
    case "restart":
      return { do: step.do, targets, downMs: step.down, signal: step.signal, graceMs: step.grace };
    case "failover": {
      if (targets.some(({ kind }) => kind !== "coordinator"))
        refuse(at(written, "target"), "failover moves the coordinator, so its target must be coordinator");
      if (step.signal === "stop" && step.detection !== undefined)
        refuse(at(written, "detection"), "detection needs signal: kill, because a broker that stops says so at once");
      const detectionMs = step.signal === "kill" ? (step.detection ?? BROKER_SESSION_MS) : 0;
      const { signal, loading: loadingMs } = step;
      return { do: step.do, targets, signal, detectionMs, loadingMs, forMs: detectionMs + loadingMs };
    }
    case "refuse":
      return { ...readRefuse(step, written), targets };
    case "drop": {
      const api = step.request ?? step.reply;
      if (api === undefined || (step.request && step.reply)) refuse(written, "drop needs either request or reply");
      return { do: step.do, targets, lose: step.request ? "request" : "reply", api, count: step.count };
    }
  }
  const fault = { targets, ...readLength(written) };
  switch (step.do) {
    case "pause":
    case "stall":
      return { do: step.do, ...fault };
    case "slow":
      return { do: step.do, ...fault, record: readRecordTime(at(written, "record")) };
    case "throttle":
      return { do: step.do, ...fault, cpu: step.cpu };
  }
  const linkFault = { ...fault, link: step.link, direction: step.direction };
  switch (step.do) {
    case "isolate":
    case "reset":
      return { do: step.do, ...linkFault };
    case "latency":
      return { do: step.do, ...linkFault, delayMs: step.delay, jitterMs: step.jitter };
    case "bandwidth":
      return { do: step.do, ...linkFault, bytesPerSecond: step.rate };
  }
}
