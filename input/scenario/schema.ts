// The shape of each part of a scenario file. Rules that span parts are in the files that read them.
import * as z from "zod";
import { CLIENT_NAMES } from "../../model/clients.ts";
import { GROUP_API_NAMES } from "../../model/refusals.ts";
import { API_NAMES } from "../../protocol/messages.ts";
import { LIMITS } from "../limits.ts";
import {
  decimal,
  duration,
  flag,
  name,
  nameList,
  oneOf,
  positiveDuration,
  scalar,
  share,
  strictMap,
  text,
  whole,
} from "../values.ts";

export const SCENARIO_VERSION = 1;

/** About what a broker needs to load a small partition of `__consumer_offsets`. */
const DEFAULT_LOADING_MS = 100;
const DEFAULT_QUIET_FOR_MS = 24 * 3_600_000;

/** Marks a part that is validated separately. The JSON Schema refers to the definition of this name here. */
function part(definition: string) {
  return z.unknown().meta({ $ref: `#/$defs/${definition}` });
}

function mapPart(definition: string) {
  return part(definition).refine((value) => typeof value === "object" && !Array.isArray(value), "must be a map");
}

const recordsPerSecond = decimal(0, LIMITS.recordsPerSecond);

const [IN_POOL, IN_APP] = ["directly under a pool in members", "under a pool's app"];
const HOMES = {
  dependencies: "at the top of the scenario",
  weights: "under a topic",
  liveness: IN_POOL,
  autoscale: IN_POOL,
  workers: IN_APP,
  failures: IN_APP,
  uses: IN_APP,
  cpu: IN_APP,
};

export const fileSchema = strictMap(
  {
    version: whole(1).optional(),
    description: text.default(""),
    duration: positiveDuration,
    drain: duration.default(0),
    warmup: duration.optional(),
    deadline: positiveDuration.optional(),
    quietFor: duration.default(DEFAULT_QUIET_FOR_MS),
    freshGroup: flag.default(false),
    topics: mapPart("topics"),
    dependencies: mapPart("dependencies").optional(),
    coordinator: mapPart("coordinator").optional(),
    members: mapPart("members"),
    timeline: z.array(part("step"), "must be a list of steps").optional(),
    expect: mapPart("expect").optional(),
    variants: mapPart("variants").optional(),
  },
  HOMES,
);

export const topicSchema = strictMap({
  partitions: whole(1, LIMITS.partitions),
  rate: recordsPerSecond.default(0),
  backlog: whole(0, LIMITS.backlog).default(0),
  weights: mapPart("weights").optional(),
  batchEvery: positiveDuration.default(500),
  recordBytes: whole(1).optional(),
  records: name.optional(),
  id: oneOf(["key"]).optional(),
});

export const weightSchema = decimal(0, LIMITS.weight);

export const dependencySchema = strictMap({ concurrency: whole(1) });

export const poolSchema = strictMap(
  {
    count: whole(0, LIMITS.members).default(1),
    concurrency: whole(1, LIMITS.members).default(1),
    names: oneOf(["stable", "fresh"]).default("stable"),
    startup: duration.default(0),
    restartAfter: duration.optional(),
    client: oneOf(CLIENT_NAMES).default("java"),
    subscribe: part("subscribe").optional(),
    configFile: name.optional(),
    config: mapPart("config").optional(),
    app: mapPart("app").optional(),
    done: mapPart("done").optional(),
    liveness: mapPart("liveness").optional(),
    autoscale: mapPart("autoscale").optional(),
  },
  HOMES,
);

const grace = duration.default(30_000);
/** Kubernetes gives the periods of probes in whole seconds. */
const controllerPeriod = duration.refine((ms) => ms >= 1_000, "must be at least 1s");

export const livenessSchema = strictMap({ needs: oneOf(["polling", "assignment"]), within: controllerPeriod, grace });

export const autoscaleSchema = strictMap({
  min: whole(0, LIMITS.members).default(1),
  max: whole(1, LIMITS.members),
  lagPerReplica: whole(1, LIMITS.backlog),
  every: controllerPeriod.default(15_000),
  stabilize: duration.default(300_000),
  grace,
});

const regex = name.refine(
  (typed) => typed.length <= LIMITS.regexLength,
  `must be within the limit of ${LIMITS.regexLength} characters`,
);

export const regexSchema = strictMap({ regex });

export const doneSchema = strictMap({
  topics: nameList.optional(),
  output: regex.optional(),
  perRecord: whole(1).default(1),
});

export const percentilesSchema = strictMap({ p50: duration, p99: duration, max: duration.optional() });

export const callbackSchema = strictMap({ fixed: duration.default(0), each: duration.default(0) });

export const failuresSchema = strictMap({ share, retries: whole(0, LIMITS.retries), backoff: duration.default(0) });

export const workersSchema = strictMap({
  count: whole(1, LIMITS.workers),
  queue: whole(1).default(500),
  drain: duration.default(0),
  commit: oneOf(["finished", "polled"]).optional(),
});

export const appSchema = strictMap(
  {
    record: part("record").optional(),
    cpu: share.optional(),
    uses: name.optional(),
    failures: mapPart("failures").optional(),
    workers: mapPart("workers").optional(),
    commit: oneOf(["auto", "sync", "async", "per-record"]).optional(),
    rebalanceListener: flag.default(true),
    commitOnRevoke: flag.default(false),
    idleBetweenPolls: duration.default(0),
    onRevoke: part("callback").optional(),
    onAssign: part("callback").optional(),
    onCommitError: oneOf(["continue", "retry", "crash"]).default("continue"),
    slowRecords: z
      .array(
        strictMap({ topic: name, partition: whole(0), offset: whole(0, Number.MAX_SAFE_INTEGER), takes: duration }),
        "must be a list",
      )
      .optional(),
  },
  HOMES,
);

export const figure = decimal(0, Number.MAX_SAFE_INTEGER);
export const boundsSchema = strictMap({ atLeast: figure.optional(), atMost: figure.optional() });

const BYTE_RATE = /^(\d+(?:\.\d+)?) ?(?:([kKMG])(i)?)?B\/s$/;

const byteRate = scalar({ type: "string", pattern: BYTE_RATE.source }, (typed, reject) => {
  const [, amount, prefix, binary] = BYTE_RATE.exec(typed) ?? [];
  const power = prefix === undefined ? 0 : "KMG".indexOf(prefix.toUpperCase()) + 1;
  const bytesPerSecond = Math.round(Number(amount) * (binary ? 1024 : 1000) ** power);
  const fits = bytesPerSecond >= 1 && Number.isSafeInteger(bytesPerSecond);
  return fits ? bytesPerSecond : reject("must be a rate above 0 with its unit, such as 500B/s, 10KB/s or 1MiB/s");
});

const REPLICA_LIMIT = /^(\d{1,6}) ?(%?)$/;

export const replicaLimit = scalar(
  {
    anyOf: [
      { type: "integer", minimum: 0 },
      { type: "string", pattern: REPLICA_LIMIT.source },
    ],
  },
  (typed, reject) => {
    const [, amount, percent] = REPLICA_LIMIT.exec(typed) ?? [];
    if (amount === undefined) return reject("must be a number of replicas or a percentage, such as 1 or 25%");
    return { amount: Number(amount), isPercent: percent === "%" };
  },
);

const timingShape = {
  at: duration,
  within: duration.default(0),
  when: oneOf(["preparing-rebalance", "completing-rebalance", "stable"]).optional(),
};

const target = nameList;
const down = duration.default(0);
const repeat = positiveDuration.optional();
const targeted = { target, repeat, pick: whole(1, LIMITS.members).optional() };
const fault = { ...targeted, for: part("record").optional() };
const linkFault = {
  ...fault,
  link: oneOf(["all", "coordinator", "data"]).default("all"),
  direction: oneOf(["both", "to-broker", "from-broker"]).default("both"),
};

function step<const Name extends string, Shape extends z.ZodRawShape>(action: Name, shape: Shape) {
  return strictMap({ do: oneOf([action]), ...timingShape, ...shape });
}

export const STEP_SCHEMAS = {
  kill: step("kill", { ...targeted }),
  stop: step("stop", { ...targeted, grace }),
  start: step("start", { ...targeted }),
  restart: step("restart", { ...targeted, down, grace, signal: oneOf(["stop", "kill"]).default("stop") }),
  scale: step("scale", { target, grace, to: whole(0, LIMITS.members) }),
  rollout: step("rollout", {
    target,
    down,
    grace,
    maxSurge: replicaLimit.optional(),
    maxUnavailable: replicaLimit.optional(),
    every: duration.optional(),
    batch: whole(1).default(1),
    surge: flag.default(false),
    config: mapPart("config").optional(),
    subscribe: part("subscribe").optional(),
    app: mapPart("app").optional(),
  }),
  pause: step("pause", fault),
  stall: step("stall", fault),
  slow: step("slow", { ...fault, record: part("record").refine((value) => value !== undefined) }),
  throttle: step("throttle", { ...fault, cpu: share.refine((cpu) => cpu >= 0.001, "must be at least 0.1%") }),
  isolate: step("isolate", linkFault),
  latency: step("latency", { ...linkFault, delay: duration, jitter: duration.default(0) }),
  bandwidth: step("bandwidth", { ...linkFault, rate: byteRate }),
  reset: step("reset", linkFault),
  drop: step("drop", {
    ...targeted,
    request: oneOf(API_NAMES).optional(),
    reply: oneOf(API_NAMES).optional(),
    count: whole(1).default(1),
  }),
  refuse: step("refuse", { ...targeted, request: oneOf(GROUP_API_NAMES), error: name, count: whole(1).default(1) }),
  failover: step("failover", {
    target: target.default(["coordinator"]),
    repeat,
    signal: oneOf(["stop", "kill"]).default("stop"),
    detection: duration.optional(),
    loading: duration.default(DEFAULT_LOADING_MS),
  }),
  partitions: step("partitions", { topic: name, to: whole(1, LIMITS.partitions) }),
  rate: step("rate", { topic: name, to: recordsPerSecond }),
};

export type StepName = keyof typeof STEP_SCHEMAS;
export type WrittenStep = z.output<(typeof STEP_SCHEMAS)[StepName]>;

export const actionSchema = z.looseObject(
  { do: oneOf(Object.keys(STEP_SCHEMAS) as StepName[]) },
  "must be a map, such as { at: 10s, do: kill, target: worker-0 }",
);
