import { stringify } from "yaml";
import { CLIENTS } from "../model/clients.ts";
import type { ClientName } from "../model/scenario.ts";
import { seededRandom } from "../ports/random.ts";
import { isEagerAssignor } from "../protocol/rebalance-protocol.ts";
import { ASSIGNOR_NAMES, type AssignorName } from "../protocol/settings.ts";
import { randomControllers } from "./controllers.ts";
import { addIncidents } from "./generate-incidents.ts";
import { addLoad } from "./generate-load.ts";
import { RandomChoices } from "./random-choices.ts";

/** Steps begin in this window, and no fault lasts longer than `MAX_FAULT_MS`. */
const FAULTS_UNTIL_MS = 30_000;
const MAX_FAULT_MS = 15_000;
/** By then every fault has ended and every process has been started again. */
const FAULTS_OVER_MS = 60_000;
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
  /** The same for all pools, because Kafka 4.4 rebalances endlessly while two assignors have one vote each. */
  remoteAssignor: string;
  client: ClientName;
  protocol: Protocol;
}

interface PoolPlan {
  name: string;
  count: number;
  isStatic: boolean;
  keepsTopics: boolean;
  groupId: string;
  subscribe: string[];
  /** What a rollout sets to make its members speak either protocol. */
  protocols: Record<Protocol, Fields>;
  file: Fields;
}

function assignors(random: RandomChoices, shared: AssignorName, client: ClientName): string[] {
  const profile = CLIENTS[client];
  const other = random.pick(...profile.assignors);
  const refused = !profile.mixesAssignors && ![shared, other].every(isEagerAssignor);
  return other === shared || refused || random.chance(0.6) ? [shared] : random.pick([shared, other], [other, shared]);
}

function pool(random: RandomChoices, name: string, topics: string[], kind: PoolKind): PoolPlan {
  const { sharedAssignor, remoteAssignor, client, protocol } = kind;
  const { unsupported, allowsMaxPollBelowSession, assignsLeadersTopics } = CLIENTS[client];
  const count = random.int(1, 4);
  const isStatic = random.chance(0.4) && !unsupported.includes("group.instance.id");
  const sessionMs = random.int(6_000, 12_000);
  const protocols = {
    classic: {
      "group.protocol": "classic",
      "partition.assignment.strategy": assignors(random, sharedAssignor, client),
      "session.timeout.ms": sessionMs,
      "heartbeat.interval.ms": random.int(1_000, sessionMs / 3),
    },
    consumer: { "group.protocol": "consumer", "group.remote.assignor": random.pick(null, remoteAssignor) },
  };
  const config = {
    "group.id": random.chance(0.15) ? "other" : "lab",
    ...protocols[protocol],
    "max.poll.interval.ms": random.int(allowsMaxPollBelowSession ? 4_000 : sessionMs, 15_000),
    // KafkaJS can take a heartbeat interval and a fetch to hear of a rebalance. With less, it misses every barrier.
    "rebalance.timeout.ms": random.int(8_000, 15_000),
    "max.poll.records": random.pick(1, 5, 50),
    "request.timeout.ms": random.int(5_000, 15_000),
    "default.api.timeout.ms": random.int(3_000, 20_000),
    "fetch.max.wait.ms": 3_000,
    "metadata.max.age.ms": random.int(5_000, 20_000),
    "auto.offset.reset": random.pick("earliest", "latest"),
    ...(isStatic && { "group.instance.id": "$member" }),
  };
  const app = {
    record: random.pick<unknown>(0, "5ms", "40ms", { p50: "5ms", p99: "50ms" }),
    commit: random.pick("auto", "sync", "async", "per-record"),
    commitOnRevoke: random.chance(0.3),
    onRevoke: random.pick("0s", "0s", "300ms"),
    onAssign: random.pick("0s", "0s", "300ms"),
    // Cooperative members commit during rebalances. If they crashed on that error, each rejoin would cause the next
    // crash.
    onCommitError: random.pick("continue", "continue", "retry", isEagerAssignor(sharedAssignor) ? "crash" : "retry"),
  };
  const file = {
    client,
    count,
    concurrency: random.chance(0.1) ? 2 : 1,
    names: random.chance(0.2) ? "fresh" : "stable",
    startup: random.pick("0s", "0s", "2s"),
    restartAfter: "3s",
    // Real KafkaJS leaves partitions unread if its members' topics differ.
    subscribe: random.chance(0.7) || assignsLeadersTopics ? topics : [random.pick(...topics)],
    config: Object.fromEntries(Object.entries(config).filter(([key]) => !unsupported.some((name) => name === key))),
    app,
  };
  // A static member's new topic stays unread, on real Kafka too.
  const keepsTopics = isStatic || assignsLeadersTopics;
  return {
    name,
    count,
    isStatic,
    keepsTopics,
    groupId: config["group.id"],
    subscribe: file.subscribe,
    protocols,
    file,
  };
}

/** A rollout to either protocol. Only the new one can subscribe by regex. */
function migration(random: RandomChoices, plan: PoolPlan, topics: string[]): Fields {
  const { name, isStatic, protocols } = plan;
  const protocol = random.pick<Protocol>("classic", "consumer");
  // As in a plain rollout, a static classic member keeps its topics.
  const named = isStatic && protocol === "classic" ? plan.subscribe : topics;
  const subscribe = protocol === "consumer" && random.chance(0.3) ? { regex: random.pick("a", "[ab]", ".*") } : named;
  return { ...rollout(random, name), config: protocols[protocol], subscribe };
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

function rollout(random: RandomChoices, target: string): Fields {
  return { do: "rollout", target, every: random.duration(500, 3_000), down: random.duration(0, 4_000), grace: "5s" };
}

function step(random: RandomChoices, pools: PoolPlan[], topics: string[]): Fields {
  const { name, count, keepsTopics } = random.pick(...pools);
  const target = random.pick(
    `${name}-${random.int(0, count - 1)}`,
    `${name}-${random.int(0, count - 1)}`,
    name,
    "leader",
  );
  const lasting = { target, for: random.duration(100, MAX_FAULT_MS) };
  const link = {
    link: random.pick("all", "coordinator", "data"),
    direction: random.pick("both", "to-broker", "from-broker"),
  };
  const restart = { do: "restart", down: random.duration(0, 10_000), signal: random.pick("stop", "kill") };
  const api = random.pick(...DROPPED_APIS);
  return random.pick<Fields>(
    { do: "kill", target },
    { do: "stop", target, grace: random.duration(100, 10_000) },
    { ...restart, target },
    { ...restart, target: "coordinator" },
    { do: "pause", ...lasting },
    { do: "pause", ...lasting, target: "coordinator" },
    { do: "stall", ...lasting },
    { do: "slow", ...lasting, record: random.duration(100, 3_000) },
    { do: "isolate", ...lasting, ...link },
    { do: "latency", ...lasting, ...link, delay: random.duration(200, 4_000), jitter: random.duration(0, 200) },
    { do: "bandwidth", ...lasting, ...link, rate: "1KB/s" },
    { do: "reset", ...lasting, link: link.link },
    { do: "drop", target, [random.pick("request", "reply")]: api, count: random.int(1, 2) },
    { do: "scale", target: name, to: random.int(1, 5) },
    {
      ...rollout(random, name),
      ...(!keepsTopics && random.chance(0.3) && { subscribe: [random.pick(...topics)] }),
    },
    { do: "rate", topic: random.pick(...topics), to: random.int(0, 8) },
  );
}

/**
 * A random group, settings and timeline, as a scenario file. It expects a settled group once the faults have ended.
 * Each group in `groupsToRebalance` then gets one more member, and so a rebalance.
 */
export function generateScenario(seed: number, groupsToRebalance: string[] = []): string {
  const random = new RandomChoices(seededRandom(seed, "search"));
  const topics = random.pick(["a"], ["a", "b"]);
  // KafkaJS can share a group with no other client.
  const clients = random.pick<ClientName[]>(["java"], ["java"], ["java", "librdkafka"], ["librdkafka"], ["kafkajs"]);
  const common = [...ASSIGNOR_NAMES, "cooperative-sticky" as const].filter((name) =>
    clients.every((client) => CLIENTS[client].assignors.includes(name)),
  );
  const sharedAssignor = random.pick(...common);
  const protocols: Protocol[] = clients.includes("kafkajs")
    ? ["classic"]
    : random.pick<Protocol[]>(["classic"], ["consumer"], ["classic", "consumer"]);
  const remoteAssignor = random.pick("uniform", "range");
  const kind = (): PoolKind => ({
    sharedAssignor,
    remoteAssignor,
    client: random.pick(...clients),
    protocol: random.pick(...protocols),
  });
  const pools = random.pick(["p"], ["p", "q"]).map((name) => pool(random, name, topics, kind()));
  const timeline = Array.from({ length: random.int(1, 6) }, (): Fields => {
    const at = random.duration(0, FAULTS_UNTIL_MS);
    return { at, ...step(random, pools, topics) };
  });
  for (let left = protocols.length > 1 ? random.int(1, 3) : 0; left > 0; left--) {
    timeline.push({ at: random.duration(0, FAULTS_UNTIL_MS), ...migration(random, random.pick(...pools), topics) });
  }
  // A static leader that restarts assumes that all existing partitions are assigned, on real Kafka too.
  const growsAt = pools.some(({ isStatic }) => isStatic)
    ? `${FAULTS_OVER_MS + 15_000}ms`
    : random.duration(0, FAULTS_UNTIL_MS);
  // A librdkafka leader does not watch a topic that it does not read, on real Kafka too.
  const mayMissGrowth = topics.length > 1 && clients.includes("librdkafka");
  if (random.chance(0.2) && !mayMissGrowth) timeline.push({ at: growsAt, do: "partitions", topic: "a", to: 12 });
  if (random.chance(0.4)) {
    // The group passes through this state when it forms, so the step fires before `FAULTS_OVER_MS`.
    const when = random.pick("preparing-rebalance", "completing-rebalance");
    timeline.unshift({ at: 0, when, ...step(random, pools, topics) });
  }
  // Dynamic members are stuck only if a restart makes the coordinator forget the rebalance after a downgrade.
  const forgets = timeline.some((each) => each.do === "restart" && each.target === "coordinator");
  const latecomers = pools
    .filter(({ isStatic, groupId }) => (isStatic || forgets) && groupsToRebalance.includes(groupId))
    .map(latecomerTo);
  for (const [target] of latecomers) timeline.push({ at: `${FAULTS_OVER_MS + 2_000}ms`, do: "scale", target, to: 1 });
  timeline.push({ at: `${FAULTS_OVER_MS}ms`, do: "start", target: pools.map(({ name }) => name) });
  // A low rate makes the rest of the run cheap to simulate.
  for (const topic of topics) timeline.push({ at: `${FAULTS_OVER_MS}ms`, do: "rate", topic, to: 0.2 });
  const file = {
    description: `Found by the seeded search. Play it with --sim --seed ${seed}.`,
    duration: `${DURATION_MS}ms`,
    freshGroup: random.chance(0.15),
    topics: Object.fromEntries(
      topics.map((name) => [
        name,
        { partitions: random.int(1, 8), rate: random.int(1, 4), backlog: random.pick(0, 60), batchEvery: "2s" },
      ]),
    ),
    coordinator: {
      "group.initial.rebalance.delay.ms": random.pick(0, 3_000),
      "group.consumer.session.timeout.ms": random.int(6_000, 12_000),
      "group.consumer.min.session.timeout.ms": 6_000,
      "group.consumer.heartbeat.interval.ms": random.int(1_000, 3_000),
      "group.consumer.min.heartbeat.interval.ms": 1_000,
      "group.consumer.assignment.interval.ms": random.pick(0, 1_000, 4_000),
      fencing: random.pick("member-first", "member-first", "generation-first"),
    },
    members: Object.fromEntries([
      ...pools.map(({ name, count, file: pool }) => [name, { ...pool, ...randomControllers(seed, name, count) }]),
      ...latecomers,
    ]),
    timeline,
    expect: { unownedPartitions: 0, unrecovered: 0 },
  };
  addIncidents(file, seed, { untilMs: FAULTS_UNTIL_MS });
  addLoad(file, seed, { untilMs: FAULTS_UNTIL_MS, maxFaultMs: MAX_FAULT_MS });
  return stringify(file, { aliasDuplicateObjects: false });
}
