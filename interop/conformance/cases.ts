// The scenarios that are played on both sides, to compare the exact order of callbacks and errors. That needs a known
// order of events: the groups have just formed, so heartbeats fall on multiples of 3 s, and steps come between them.
// interop/cost/ compares groups whose heartbeats and steps fall anywhere.
import { stringify } from "yaml";

export const HEARTBEAT_MS = 3_000;
const SESSION_MS = 7_500;
const POLL_MS = 9_000;

/** Steps before this time only form the group, and are not compared. */
export const FORMED_MS = 3_000;

export const BROKER = {
  "group.initial.rebalance.delay.ms": 1_500,
  "group.consumer.heartbeat.interval.ms": HEARTBEAT_MS,
  "group.consumer.min.heartbeat.interval.ms": HEARTBEAT_MS,
  "group.consumer.session.timeout.ms": SESSION_MS,
  "group.consumer.min.session.timeout.ms": SESSION_MS,
};

/** Shared evenly by up to four members. */
const PARTITIONS = 12;

interface PoolText {
  count?: number;
  config: Record<string, unknown>;
  app?: Record<string, unknown>;
}

export interface Case {
  name: string;
  /** Records per second. */
  rate?: number;
  members: Record<string, PoolText>;
  timeline: Record<string, unknown>[];
  /** What real Kafka is known to do, whatever the lab does. */
  known: {
    rebalances: number;
    brokerSays?: string;
    /** Of one member: its callbacks, and its errors other than those of any join or rebalance. */
    member?: { name: string; callbacks: string[]; refusals: string[] };
  };
}

const EAGER = {
  "partition.assignment.strategy": "range",
  "heartbeat.interval.ms": HEARTBEAT_MS,
  "session.timeout.ms": SESSION_MS,
  "enable.auto.commit": false,
};
const STATIC = { ...EAGER, "group.instance.id": "$member" };
/** A member that rejoins before another has synced adds a round, so revoking takes longer than any sync. */
const COOPERATIVE = {
  config: { ...EAGER, "partition.assignment.strategy": "cooperative-sticky" },
  app: { onRevoke: "1.5s" },
};
const KIP_848 = { "group.protocol": "consumer", "enable.auto.commit": false };
const IMPATIENT = { "max.poll.interval.ms": POLL_MS };

const at = "7.5s";
const target = "worker-1";
const RESTART = [{ at, do: "restart", target, down: "6s" }];
const PAUSE = [{ at, do: "pause", target, for: "12s" }];
const KILL = [{ at, do: "kill", target }];

/** A member loses only its coordinator link, another joins, and the link heals after the barrier has closed. */
function missedBarrier(identity: PoolText["config"]): Omit<Case, "name" | "known"> {
  const config = { ...EAGER, ...IMPATIENT, "session.timeout.ms": 45_000 };
  const app = { commit: "async" };
  return {
    rate: 24,
    // It joins last, so it does not lead, and has never been assigned anything when it does.
    members: { worker: { config, app }, cut: { count: 0, config: { ...config, ...identity }, app } },
    timeline: [
      { at: "750ms", do: "scale", target: "cut", to: 1 },
      { at, do: "isolate", target: "cut-0", link: "coordinator", for: "13.5s" },
      { at: "10.5s", do: "scale", target: "worker", to: 2 },
    ],
  };
}

export const ROUTE_A = "static-isolate";

export const CASES: Case[] = [
  {
    name: "eager-crash",
    members: { worker: { count: 3, config: EAGER } },
    timeline: KILL,
    known: { rebalances: 1, brokerSays: "has failed, removing it" },
  },
  {
    name: "eager-restart",
    members: { worker: { count: 2, config: { ...EAGER, "enable.auto.commit": true } } },
    timeline: RESTART,
    known: { rebalances: 2, brokerSays: "the consumer is being closed" },
  },
  {
    name: "eager-pause",
    members: { worker: { count: 2, config: EAGER } },
    timeline: PAUSE,
    known: {
      rebalances: 2,
      brokerSays: "has failed, removing it",
      member: { name: target, callbacks: ["lost 6", "assigned 6"], refusals: ["Heartbeat UNKNOWN_MEMBER_ID"] },
    },
  },
  {
    name: "eager-stall",
    members: { worker: { count: 2, config: { ...EAGER, ...IMPATIENT } } },
    timeline: [{ at, do: "stall", target, for: "15s" }],
    known: {
      rebalances: 2,
      brokerSays: "client reason: consumer poll timeout has expired",
      member: { name: target, callbacks: ["lost 6", "assigned 6"], refusals: [] },
    },
  },
  {
    name: "eager-isolate",
    ...missedBarrier({}),
    known: {
      rebalances: 2,
      brokerSays: "removed dynamic members who haven't joined",
      member: {
        name: "cut-0",
        callbacks: ["lost 6", "assigned 4"],
        refusals: ["Heartbeat UNKNOWN_MEMBER_ID", "OffsetCommit UNKNOWN_MEMBER_ID"],
      },
    },
  },
  {
    name: "cooperative-restart",
    members: { worker: { count: 3, ...COOPERATIVE } },
    timeline: [{ at: "6s", do: "restart", target, down: "6s" }],
    known: { rebalances: 3, brokerSays: "the consumer is being closed" },
  },
  {
    name: "cooperative-scale-out",
    members: { worker: { count: 2, ...COOPERATIVE } },
    timeline: [{ at, do: "scale", target: "worker", to: 3 }],
    known: { rebalances: 2 },
  },
  {
    name: "static-restart",
    members: { worker: { count: 2, config: STATIC } },
    timeline: [{ at, do: "restart", target, down: "1s" }],
    known: { rebalances: 0, brokerSays: "Replacing previously mapped member" },
  },
  {
    name: "static-stall",
    members: { worker: { count: 2, config: { ...STATIC, ...IMPATIENT } } },
    timeline: [{ at, do: "stall", target }],
    known: { rebalances: 1, brokerSays: "has failed, removing it" },
  },
  {
    name: ROUTE_A,
    ...missedBarrier({ "group.instance.id": "$member" }),
    known: {
      rebalances: 1,
      member: {
        name: "cut-0",
        callbacks: ["lost 6", "assigned 4"],
        refusals: ["Heartbeat ILLEGAL_GENERATION", "OffsetCommit ILLEGAL_GENERATION"],
      },
    },
  },
  {
    name: "kip848-crash",
    members: { worker: { count: 2, config: KIP_848 } },
    timeline: KILL,
    known: { rebalances: 1, brokerSays: "the member session expired" },
  },
  {
    name: "kip848-leave-and-scale-out",
    members: { worker: { count: 2, config: KIP_848 } },
    timeline: [
      { at, do: "scale", target: "worker", to: 1 },
      { at: "13.5s", do: "scale", target: "worker", to: 2 },
    ],
    known: { rebalances: 2, brokerSays: "left the consumer group" },
  },
  {
    name: "kip848-pause",
    members: { worker: { count: 2, config: KIP_848 } },
    timeline: PAUSE,
    known: {
      rebalances: 2,
      brokerSays: "the member session expired",
      member: {
        name: target,
        callbacks: ["lost 6", "assigned 0", "assigned 6"],
        refusals: ["ConsumerGroupHeartbeat UNKNOWN_MEMBER_ID"],
      },
    },
  },
  {
    name: "kip848-stall",
    // This client looks at its poll timer when a heartbeat is due, so its heartbeats fall between the other's.
    members: { worker: { config: KIP_848 }, slow: { count: 0, config: { ...KIP_848, ...IMPATIENT } } },
    timeline: [
      { at: "1.5s", do: "scale", target: "slow", to: 1 },
      { at: "6s", do: "stall", target: "slow-0", for: "16.5s" },
    ],
    known: {
      rebalances: 2,
      brokerSays: "left the consumer group",
      member: { name: "slow-0", callbacks: ["lost 6", "assigned 0", "assigned 6"], refusals: [] },
    },
  },
];

/** The case as a user would write it. Its group and its topic have its name. */
export function scenarioText({ name, rate = 0, members, timeline }: Case): string {
  const own = { "group.id": name, "auto.offset.reset": "earliest" };
  const pools = Object.entries(members).map(([pool, text]) => [
    pool,
    { count: 1, ...text, config: { ...text.config, ...own } },
  ]);
  const topics = { [name]: { partitions: PARTITIONS, rate } };
  const scenario = {
    duration: "29s",
    // The real group has only just formed.
    quietFor: 0,
    freshGroup: true,
    topics,
    coordinator: BROKER,
    members: Object.fromEntries(pools),
    timeline,
  };
  return stringify(scenario, { aliasDuplicateObjects: false });
}
