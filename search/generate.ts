import { stringify } from "yaml";
import { CLIENTS } from "../model/clients.ts";
import type { ClientName } from "../model/scenario.ts";
import { seededRandom } from "../ports/random.ts";
import { ASSIGNOR_NAMES, type AssignorName } from "../protocol/settings.ts";
import { Dice } from "./dice.ts";

/** Steps begin in this window, and no fault lasts longer than `MAX_FAULT_MS`. */
const FAULTS_UNTIL_MS = 30_000;
const MAX_FAULT_MS = 15_000;
/** By then every fault has ended and every process has been started again. */
const CALM_FROM_MS = 60_000;
/** Room for the longest chain of timeouts that the settings below allow. */
const DURATION_MS = 130_000;

const DROPPED_APIS = [
  "JoinGroup",
  "SyncGroup",
  "Heartbeat",
  "LeaveGroup",
  "ConsumerGroupHeartbeat",
  "OffsetCommit",
  "OffsetFetch",
  "Fetch",
];

type Fields = Record<string, unknown>;
type Protocol = "classic" | "consumer";

interface PoolKind {
  sharedAssignor: AssignorName;
  /** One for all: Kafka 4.4 rebalances without end while two have one vote each. */
  remoteAssignor: string;
  client: ClientName;
  protocol: Protocol;
}

interface PoolPlan {
  name: string;
  count: number;
  isStatic: boolean;
  groupId: string;
  subscribe: string[];
  /** What a rollout sets to make its members speak either protocol. */
  protocols: Record<Protocol, Fields>;
  file: Fields;
}

function assignors(dice: Dice, shared: AssignorName, client: ClientName): string[] {
  const profile = CLIENTS[client];
  const other = dice.pick(...profile.assignors);
  const refused = !profile.mixesAssignors && [shared, other].includes("cooperative-sticky");
  return other === shared || refused || dice.chance(0.6) ? [shared] : dice.pick([shared, other], [other, shared]);
}

function pool(dice: Dice, name: string, topics: string[], kind: PoolKind): PoolPlan {
  const { sharedAssignor, remoteAssignor, client, protocol } = kind;
  const { unsupported, allowsMaxPollBelowSession } = CLIENTS[client];
  const count = dice.int(1, 4);
  const isStatic = dice.chance(0.4) && !unsupported.includes("group.instance.id");
  const sessionMs = dice.int(6_000, 12_000);
  const protocols = {
    classic: {
      "group.protocol": "classic",
      "partition.assignment.strategy": assignors(dice, sharedAssignor, client),
      "session.timeout.ms": sessionMs,
      "heartbeat.interval.ms": dice.int(1_000, sessionMs / 3),
    },
    consumer: { "group.protocol": "consumer", "group.remote.assignor": dice.pick(null, remoteAssignor) },
  };
  const config = {
    "group.id": dice.chance(0.15) ? "other" : "lab",
    ...protocols[protocol],
    "max.poll.interval.ms": dice.int(allowsMaxPollBelowSession ? 4_000 : sessionMs, 15_000),
    // KafkaJS can take a heartbeat interval and a fetch to hear of a rebalance. With less, it misses every barrier.
    "rebalance.timeout.ms": dice.int(8_000, 15_000),
    "max.poll.records": dice.pick(1, 5, 50),
    "request.timeout.ms": dice.int(5_000, 15_000),
    "default.api.timeout.ms": dice.int(3_000, 20_000),
    "fetch.max.wait.ms": 3_000,
    "metadata.max.age.ms": dice.int(5_000, 20_000),
    "auto.offset.reset": dice.pick("earliest", "latest"),
    ...(isStatic && { "group.instance.id": "$member" }),
  };
  const app = {
    record: dice.pick<unknown>(0, "5ms", "40ms", { p50: "5ms", p99: "50ms" }),
    commit: dice.pick("auto", "sync", "async", "per-record"),
    commitOnRevoke: dice.chance(0.3),
    onRevoke: dice.pick("0s", "0s", "300ms"),
    onAssign: dice.pick("0s", "0s", "300ms"),
    // Cooperative members commit during rebalances, so crashing on that and rejoining feeds itself for ever.
    onCommitError: dice.pick(
      "continue",
      "continue",
      "retry",
      sharedAssignor === "cooperative-sticky" ? "retry" : "crash",
    ),
  };
  const file = {
    client,
    count,
    concurrency: dice.chance(0.1) ? 2 : 1,
    names: dice.chance(0.2) ? "fresh" : "stable",
    startup: dice.pick("0s", "0s", "2s"),
    restartAfter: "3s",
    subscribe: dice.chance(0.7) ? topics : [dice.pick(...topics)],
    config: Object.fromEntries(Object.entries(config).filter(([key]) => !unsupported.some((name) => name === key))),
    app,
  };
  return { name, count, isStatic, groupId: config["group.id"], subscribe: file.subscribe, protocols, file };
}

/** A rollout to either protocol. Only the new one can subscribe by regex. */
function migration(dice: Dice, plan: PoolPlan, topics: string[]): Fields {
  const { name, isStatic, protocols } = plan;
  const protocol = dice.pick<Protocol>("classic", "consumer");
  // As in a plain rollout, a static classic member keeps its topics.
  const named = isStatic && protocol === "classic" ? plan.subscribe : topics;
  const subscribe = protocol === "consumer" && dice.chance(0.3) ? { regex: dice.pick("a", "[ab]", ".*") } : named;
  return { ...rollout(dice, name), config: protocols[protocol], subscribe };
}

/** A pool of no members yet, for a dynamic classic member of the same group. */
function latecomerTo({ name, groupId, protocols }: PoolPlan): [name: string, file: Fields] {
  const config = {
    ...protocols.classic,
    "group.id": groupId,
    "max.poll.interval.ms": 10_000,
    "metadata.max.age.ms": 10_000,
  };
  return [`late${name}`, { count: 0, restartAfter: "3s", config }];
}

function rollout(dice: Dice, target: string): Fields {
  return { do: "rollout", target, every: dice.duration(500, 3_000), down: dice.duration(0, 4_000), grace: "5s" };
}

function step(dice: Dice, pools: PoolPlan[], topics: string[]): Fields {
  const { name, count, isStatic } = dice.pick(...pools);
  const target = dice.pick(`${name}-${dice.int(0, count - 1)}`, `${name}-${dice.int(0, count - 1)}`, name, "leader");
  const lasting = { target, for: dice.duration(100, MAX_FAULT_MS) };
  const link = {
    link: dice.pick("all", "coordinator", "data"),
    direction: dice.pick("both", "to-broker", "from-broker"),
  };
  const restart = { do: "restart", down: dice.duration(0, 10_000), signal: dice.pick("stop", "kill") };
  const api = dice.pick(...DROPPED_APIS);
  return dice.pick<Fields>(
    { do: "kill", target },
    { do: "stop", target, grace: dice.duration(100, 10_000) },
    { ...restart, target },
    { ...restart, target: "coordinator" },
    { do: "pause", ...lasting },
    { do: "pause", ...lasting, target: "coordinator" },
    { do: "stall", ...lasting },
    { do: "slow", ...lasting, record: dice.duration(100, 3_000) },
    { do: "isolate", ...lasting, ...link },
    { do: "latency", ...lasting, ...link, delay: dice.duration(200, 4_000), jitter: dice.duration(0, 200) },
    { do: "bandwidth", ...lasting, ...link, rate: "1KB/s" },
    { do: "reset", ...lasting, link: link.link },
    { do: "drop", target, [dice.pick("request", "reply")]: api, count: dice.int(1, 2) },
    { do: "scale", target: name, to: dice.int(1, 5) },
    {
      ...rollout(dice, name),
      // A static member's new topic stays unread, on real Kafka too.
      ...(!isStatic && dice.chance(0.3) && { subscribe: [dice.pick(...topics)] }),
    },
    { do: "rate", topic: dice.pick(...topics), to: dice.int(0, 8) },
  );
}

/**
 * A random group, settings and timeline, as a scenario file. It expects a settled group once the faults have ended.
 * Each group in `nudged` then gets one more member, and so a rebalance.
 */
export function generateScenario(seed: number, nudged: string[] = []): string {
  const dice = new Dice(seededRandom(seed, "search"));
  const topics = dice.pick(["a"], ["a", "b"]);
  // KafkaJS can share a group with no other client.
  const clients = dice.pick<ClientName[]>(["java"], ["java"], ["java", "librdkafka"], ["librdkafka"], ["kafkajs"]);
  const common = [...ASSIGNOR_NAMES, "cooperative-sticky" as const].filter((name) =>
    clients.every((client) => CLIENTS[client].assignors.includes(name)),
  );
  const sharedAssignor = dice.pick(...common);
  const protocols: Protocol[] = clients.includes("kafkajs")
    ? ["classic"]
    : dice.pick<Protocol[]>(["classic"], ["consumer"], ["classic", "consumer"]);
  const remoteAssignor = dice.pick("uniform", "range");
  const kind = (): PoolKind => ({
    sharedAssignor,
    remoteAssignor,
    client: dice.pick(...clients),
    protocol: dice.pick(...protocols),
  });
  const pools = dice.pick(["p"], ["p", "q"]).map((name) => pool(dice, name, topics, kind()));
  const timeline = Array.from({ length: dice.int(1, 6) }, (): Fields => {
    const at = dice.duration(0, FAULTS_UNTIL_MS);
    return { at, ...step(dice, pools, topics) };
  });
  for (let left = protocols.length > 1 ? dice.int(1, 3) : 0; left > 0; left--) {
    timeline.push({ at: dice.duration(0, FAULTS_UNTIL_MS), ...migration(dice, dice.pick(...pools), topics) });
  }
  // A static leader that restarts takes the partitions that it finds for assigned, on real Kafka too.
  const growsAt = pools.some(({ isStatic }) => isStatic)
    ? `${CALM_FROM_MS + 15_000}ms`
    : dice.duration(0, FAULTS_UNTIL_MS);
  if (dice.chance(0.2)) timeline.push({ at: growsAt, do: "partitions", topic: "a", to: 12 });
  if (dice.chance(0.4)) {
    // The group's formation makes sure that this moment comes before the calm does.
    const when = dice.pick("preparing-rebalance", "completing-rebalance");
    timeline.unshift({ at: 0, when, ...step(dice, pools, topics) });
  }
  // Dynamic members are trapped only if a restart makes the coordinator forget the rebalance after a downgrade.
  const forgets = timeline.some((each) => each.do === "restart" && each.target === "coordinator");
  const latecomers = pools
    .filter(({ isStatic, groupId }) => (isStatic || forgets) && nudged.includes(groupId))
    .map(latecomerTo);
  for (const [target] of latecomers) timeline.push({ at: `${CALM_FROM_MS + 2_000}ms`, do: "scale", target, to: 1 });
  timeline.push({ at: `${CALM_FROM_MS}ms`, do: "start", target: pools.map(({ name }) => name) });
  // Quiet topics make the long calm cheap.
  for (const topic of topics) timeline.push({ at: `${CALM_FROM_MS}ms`, do: "rate", topic, to: 0.2 });
  const file = {
    description: `Found by the seeded search. Play it with --sim --seed ${seed}.`,
    duration: `${DURATION_MS}ms`,
    freshGroup: dice.chance(0.15),
    topics: Object.fromEntries(
      topics.map((name) => [
        name,
        { partitions: dice.int(1, 8), rate: dice.int(1, 4), backlog: dice.pick(0, 60), batchEvery: "2s" },
      ]),
    ),
    coordinator: {
      "group.initial.rebalance.delay.ms": dice.pick(0, 3_000),
      "group.consumer.session.timeout.ms": dice.int(6_000, 12_000),
      "group.consumer.min.session.timeout.ms": 6_000,
      "group.consumer.heartbeat.interval.ms": dice.int(1_000, 3_000),
      "group.consumer.min.heartbeat.interval.ms": 1_000,
      "group.consumer.assignment.interval.ms": dice.pick(0, 1_000, 4_000),
      fencing: dice.pick("member-first", "member-first", "generation-first"),
    },
    members: Object.fromEntries([...pools.map(({ name, file: pool }) => [name, pool]), ...latecomers]),
    timeline,
    expect: { unownedPartitions: 0, unrecovered: 0 },
  };
  return stringify(file, { aliasDuplicateObjects: false });
}
