// A scenario as it is played: checked, with one variant merged in and every default filled. It is plain JSON.
import type { ErrorName } from "../protocol/errors.ts";
import type { Api } from "../protocol/messages.ts";
import type { BrokerSettings, ConsumerSettings } from "../protocol/settings.ts";
import type { AutoscaleSpec, Decision, LivenessSpec } from "./controllers.ts";

export interface Scenario {
  name: string;
  variant: string | null;
  description: string;
  /** Set where the lab serves clients that it did not start. It has no duration, and runs until it is closed. */
  standing?: true;
  durationMs: number;
  drainMs: number;
  warmupMs: number | null;
  /** A record whose delay is longer is late. */
  deadlineMs?: number;
  /** The first members' heartbeats are as far out of step as they would be after this long without a rebalance. */
  quietForMs: number;
  freshGroup: boolean;
  topics: TopicSpec[];
  dependencies?: DependencySpec[];
  coordinator: BrokerSettings;
  pools: Pool[];
  /** In the file's order. */
  timeline: Step[];
  expect: Expectation[];
  /** From the command line, and never from the file. */
  assignors?: UserAssignors;
}

/** The absolute path of each user's assignor, by its name. */
export type UserAssignors = Record<string, string>;

/** A database or service that members share. */
export interface DependencySpec {
  name: string;
  /** How many calls it serves at once. Further calls wait in one queue. */
  concurrency: number;
}

export interface TopicSpec {
  name: string;
  partitions: number;
  /** Records per second, over the whole topic. */
  rate: number;
  /** Records waiting at time 0, over the whole topic. */
  backlog: number;
  /** By partition number: its share of the rate and the backlog, relative to the others. The default is 1. */
  weights?: Record<number, number>;
  batchEveryMs: number;
  recordBytes: number;
  /** The user's own records, which the Kafka listener serves in a cycle. */
  records?: RecordTemplate[];
  /** Records that a client produces to this topic are identified by their keys. */
  id?: "key";
}

/** In the key, the value and the headers' values, `${id}` stands for a unique id and `${n}` for a running number. */
export interface RecordTemplate {
  key: string | null;
  value: string | null;
  headers: [name: string, value: string | null][];
}

export function emptyTopic(name: string, partitions: number): TopicSpec {
  return { name, partitions, rate: 0, backlog: 0, batchEveryMs: 500, recordBytes: 1000 };
}

export type ClientName = "java" | "librdkafka" | "kafkajs" | "app";

export interface Pool {
  name: string;
  count: number;
  concurrency: number;
  names: "stable" | "fresh";
  startupMs: number;
  restartAfterMs: number | null;
  client: ClientName;
  subscribe: Subscription;
  /** The values may still contain `$member`. `settingsFor` fills it in. */
  config: ConsumerSettings;
  /** The settings that the user set; the others are defaults. */
  given: (keyof ConsumerSettings)[];
  app: AppSpec;
  /** Used only if the pool runs a user's program. */
  done?: DoneSpec;
  liveness?: LivenessSpec;
  autoscale?: AutoscaleSpec;
}

/** Where the id of a record shows up once a user's program has finished that record. */
export interface DoneSpec {
  topics: string[];
  /** An RE2 pattern for the lines of the program's output. */
  output: string | null;
  /** How many times an id may appear in one of these places when its record is processed once. */
  perRecord: number;
}

export interface Subscription {
  /** With a regex, the scenario's topics that it matches. */
  topics: string[];
  /** RE2 syntax, resolved by the coordinator; only under `group.protocol: consumer`. */
  regex: string | null;
}

/** Equal percentiles mean a constant. */
export interface RecordTime {
  p50Ms: number;
  p99Ms: number;
  /** A record that would take longer takes this long. It is at least `p99Ms`. */
  maxMs?: number;
}

/** The 99th percentile of the standard normal distribution. */
const Z_99 = 2.3263;

/** Record times are log-normal. This is the standard deviation of their logarithm. */
export function recordSigma({ p50Ms, p99Ms }: RecordTime): number {
  return p50Ms === 0 ? 0 : Math.log(p99Ms / p50Ms) / Z_99;
}

export function meanRecordMs(time: RecordTime): number {
  const { p50Ms, maxMs } = time;
  const sigma = recordSigma(time);
  if (maxMs === undefined || sigma === 0) return p50Ms * Math.exp(sigma ** 2 / 2);
  // JavaScript has no error function for the closed form, so this integrates over the standard normal distribution.
  const step = 0.02;
  let sum = 0;
  for (let z = -8; z < 8; z += step) sum += Math.min(maxMs, p50Ms * Math.exp(sigma * z)) * Math.exp(-(z * z) / 2);
  return (sum * step) / Math.sqrt(2 * Math.PI);
}

export function stretched(time: RecordTime, factor: number): RecordTime {
  if (factor === 1) return time;
  const { p50Ms, p99Ms, maxMs } = time;
  return { p50Ms: p50Ms * factor, p99Ms: p99Ms * factor, ...(maxMs !== undefined && { maxMs: maxMs * factor }) };
}

/** How many times longer a record takes when the process computes at `speed`, a share of its usual speed. */
export function cpuStretch({ cpu = 0 }: AppSpec, speed: number): number {
  return 1 + cpu * (1 / speed - 1);
}

/** A record that fails is tried again `retries` times, fails each time, and is then given up. */
interface Failures {
  share: number;
  retries: number;
  backoffMs: number;
}

/** Threads that process the records, while the poll loop only queues them. */
export interface WorkersSpec {
  count: number;
  /** The consumer pauses its partitions when this many records wait for a worker. */
  queue: number;
  /** The longest wait for unfinished records, when their partitions are revoked or the member shuts down. */
  drainMs: number;
  /** Whether a commit stops at the first unfinished record, or includes all that were polled. */
  commit: "finished" | "polled";
}

export interface AppSpec {
  record: RecordTime;
  /** The share of the record time that is computation. */
  cpu?: number;
  /** The dependency of which a record holds one slot for the record time. */
  uses?: string;
  failures?: Failures;
  workers?: WorkersSpec;
  commit: "auto" | "sync" | "async" | "per-record";
  /** Whether it subscribes with a rebalance listener, even an empty one. Under KIP-848 that costs Java a poll. */
  rebalanceListener: boolean;
  commitOnRevoke: boolean;
  /** The sleep after each poll that returned records, as with Spring's `idle-between-polls`. */
  idleBetweenPollsMs: number;
  onRevokeMs: number;
  onAssignMs: number;
  /** Added to `onRevokeMs` for each partition that is revoked or lost. */
  onRevokeEachMs?: number;
  /** Added to `onAssignMs` for each partition that the member did not hold before the rebalance. */
  onAssignEachMs?: number;
  onCommitError: "continue" | "retry" | "crash";
  slowRecords: { topic: string; partition: number; offset: number; takesMs: number }[];
}

/** How long a rebalance callback takes for this many partitions. */
export function callbackMs(app: AppSpec | undefined, callback: "assign" | "revoke", partitions: number): number {
  if (!app) return 0;
  if (callback === "assign") return app.onAssignMs + partitions * (app.onAssignEachMs ?? 0);
  return app.onRevokeMs + partitions * (app.onRevokeEachMs ?? 0);
}

export type Target =
  | { kind: "coordinator" }
  | { kind: "leader" }
  /** A client that the lab did not start, with an address of its own from `bootstrapFor`. */
  | { kind: "client"; name: string }
  | { kind: "pool"; pool: string }
  /** `worker-1`: every member of that replica. */
  | { kind: "replica"; pool: string; index: number }
  /** `worker-1/0`: one member of a replica. */
  | { kind: "member"; pool: string; index: number; slot: number };

export type LinkName = "coordinator" | "data";
export type Direction = "both" | "to-broker" | "from-broker";

export type LinkFault = { direction: Direction } & (
  | { do: "isolate" }
  | { do: "latency"; delayMs: number; jitterMs: number }
  | { do: "bandwidth"; bytesPerSecond: number }
  | { do: "reset" }
);

/** Another broker takes over the groups. */
export interface Failover {
  do: "failover";
  signal: "stop" | "kill";
  /** How long the cluster takes to notice that the old broker is gone. It is 0 after a clean stop. */
  detectionMs: number;
  loadingMs: number;
}

export type Fault =
  | Failover
  | { do: "pause" }
  | { do: "stall" }
  | { do: "slow"; record: RecordTime }
  /** `cpu` is the share of its usual speed at which the process computes. */
  | { do: "throttle"; cpu: number }
  | (LinkFault & { link: LinkName | "all" });

export interface Drop {
  do: "drop";
  lose: "request" | "reply";
  api: Api;
  count: number;
}

export interface Refuse {
  do: "refuse";
  api: Api;
  error: ErrorName;
  count: number;
}

/** A fault that waits for a number of a member's messages, and has no length. */
export type RequestFault = Drop | Refuse;

export function isRequestFault<Other extends { do: string }>(fault: Other): fault is Other & RequestFault {
  return fault.do === "drop" || fault.do === "refuse";
}

/** A number of replicas, or a percentage of the pool. */
export interface ReplicaLimit {
  amount: number;
  isPercent: boolean;
}

/** A rollout that goes on as new replicas become ready, as on Kubernetes. */
export interface RollingBounds {
  maxSurge: ReplicaLimit;
  maxUnavailable: ReplicaLimit;
}

/** A rollout that replaces a batch at fixed intervals. */
export interface FixedPace {
  everyMs: number;
  batch: number;
  downMs: number;
  surge: boolean;
}

export type Rollout = (FixedPace | RollingBounds) & {
  do: "rollout";
  pool: string;
  graceMs: number;
  /** The complete settings of the new members, including the changes of earlier rollouts. */
  config: ConsumerSettings;
  given: (keyof ConsumerSettings)[];
  subscribe: Subscription;
  app: AppSpec;
};

export type Action =
  | { do: "kill" | "start"; targets: Target[] }
  | { do: "stop"; targets: Target[]; graceMs: number }
  /** With `inPlace`, a replica keeps its name and settings, as a container does that is restarted within its pod. */
  | { do: "restart"; targets: Target[]; downMs: number; signal: "stop" | "kill"; graceMs: number; inPlace?: true }
  | { do: "scale"; pool: string; to: number; graceMs: number }
  | Rollout
  /** With a null `forMs`, the fault lasts until the run ends. */
  | (Fault & { targets: Target[]; forMs: number | null })
  | (RequestFault & { targets: Target[] })
  | { do: "partitions" | "rate"; topic: string; to: number };

export type Step = Action & {
  atMs: number;
  withinMs: number;
  when: "preparing-rebalance" | "completing-rebalance" | "stable" | null;
  /** The step fires again at this interval, for as long as the scenario's duration lasts. */
  repeatMs?: number;
  /** Each firing hits this many of the targets' replicas, chosen at random. */
  pick?: number;
  /** Each firing draws its length from this distribution. `forMs` is then the median. */
  forVaries?: RecordTime;
  /** Set if a controller added this step during the run. */
  by?: Decision;
};

export interface Expectation {
  /** A dotted path into the metrics. A group id after `groups.` may itself contain dots. */
  path: string;
  equals?: number;
  atLeast?: number;
  atMost?: number;
}

export function memberName(pool: Pick<Pool, "name" | "concurrency">, index: number, slot: number): string {
  return pool.concurrency > 1 ? `${pool.name}-${index}/${slot}` : `${pool.name}-${index}`;
}

/** Fills in `$member`. An instance id may not hold a slash, so there `worker-0/1` becomes `worker-0-1`. */
export function settingsFor(config: ConsumerSettings, member: string): ConsumerSettings {
  const fill = (value: string): string => value.replaceAll("$member", member.replace("/", "-"));
  const { "client.id": clientId, "group.instance.id": instanceId } = config;
  return {
    ...config,
    "group.id": fill(config["group.id"]),
    "client.id": clientId && fill(clientId),
    "group.instance.id": instanceId && fill(instanceId),
  };
}

/** `lose` is set for a `drop`, and absent for a `refuse`. */
type FaultedMessage = { member: string; api: string; lose?: Drop["lose"] };

/** Whether a `drop` or a `refuse` matches this message. If several match, the earliest one takes it. */
export function sameMessage(fault: FaultedMessage, message: FaultedMessage): boolean {
  return fault.member === message.member && fault.api === message.api && fault.lose === message.lose;
}

/** Whether this fault limits how fast records reach its member. */
export function throttlesRecords(fault: Fault | RequestFault | { do: "kill" | "stop" }): boolean {
  return fault.do === "bandwidth" && fault.link !== "coordinator" && fault.direction !== "to-broker";
}

/** The names of a pool's members at time 0. */
export function firstMembers(pool: Pool): string[] {
  return Array.from({ length: pool.count * pool.concurrency }, (_, position) =>
    memberName(pool, Math.floor(position / pool.concurrency), position % pool.concurrency),
  );
}

/** The scenario's groups, with the topics that each reads at first. */
export function groupsOf({ pools }: Scenario): { groupId: string; topics: string[] }[] {
  const groups = new Map<string, Set<string>>();
  // The topics of a pool that starts empty count only if no other pool has members in its group.
  const groupsWithMembers = new Set<string>();
  for (const pool of pools) {
    for (const member of firstMembers(pool)) groupsWithMembers.add(settingsFor(pool.config, member)["group.id"]);
  }
  for (const pool of pools) {
    for (const member of pool.count > 0 ? firstMembers(pool) : [memberName(pool, 0, 0)]) {
      const groupId = settingsFor(pool.config, member)["group.id"];
      const topics = groups.get(groupId) ?? new Set<string>();
      groups.set(groupId, topics);
      if (pool.count > 0 || !groupsWithMembers.has(groupId))
        for (const topic of pool.subscribe.topics) topics.add(topic);
    }
  }
  return Array.from(groups, ([groupId, topics]) => ({ groupId, topics: [...topics] }));
}

/** The topics in which users' programs show that they have finished a record. */
export function doneTopicsOf({ pools }: Scenario): string[] {
  return pools.flatMap(({ client, done }) => (client === "app" ? (done?.topics ?? []) : []));
}
