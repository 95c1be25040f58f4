// How the client libraries differ in their settings and their behaviour. Settings go by the Java client's names.

import { isEagerAssignor, isEagerStrategy } from "../protocol/rebalance-protocol.ts";
import {
  ASSIGNOR_NAMES,
  type AssignorName,
  CLASSIC_ONLY_SETTINGS,
  CONSUMER_DEFAULTS,
  type ConsumerSettings,
  isKafkaAssignor,
} from "../protocol/settings.ts";
import type { AppSpec, ClientName } from "./scenario.ts";

export const CLIENT_NAMES = ["java", "librdkafka", "kafkajs", "app"] as const satisfies ClientName[];

export interface ClientProfile {
  defaults: ConsumerSettings;
  /** Settings that this client does not have. */
  unsupported: readonly (keyof ConsumerSettings)[];
  assignors: readonly AssignorName[];
  /** Whether the lab can run a user's own assignor in it. */
  takesUserAssignors: boolean;
  /** Whether one list may hold both eager and cooperative assignors. */
  mixesAssignors: boolean;
  allowsMaxPollBelowSession: boolean;
  checksHeartbeatInterval: boolean;
  /** The name under which it offers its assignor, if no other client knows that name. */
  ownProtocolName: string | null;
  /** Whether the application calls the client after every record, rather than after every batch. */
  pollsEachRecord: boolean;
  /**
   * `overlapping` and `one-at-a-time` come from a background thread. With `between-records` there is no such thread
   * and no poll timer: the application sends them after a record or a fetch, and waits for each reply.
   */
  heartbeats: "overlapping" | "one-at-a-time" | "between-records";
  /**
   * What a due heartbeat waits for under the classic protocol. `poll-or-backoff`: the next `poll()`, or the end of the
   * heartbeat thread's sleep of `retry.backoff.ms`. `timer`: only the client's own timer. `record-or-fetch`: the end
   * of the current record or fetch.
   */
  heartbeatWaitsFor: "poll-or-backoff" | "timer" | "record-or-fetch";
  /**
   * Whether JoinGroup and SyncGroup proceed while the application is busy. Callbacks always wait for the application.
   */
  joinsInBackground: boolean;
  /**
   * Whether it gives up its partitions once a session timeout has passed without a heartbeat reply. Such a client
   * checks this only between rebalances.
   */
  stopsOnSessionTimeout: boolean;
  heartbeatsDuringSync: boolean;
  /** Whether it tries again when the coordinator refuses it. FENCED_INSTANCE_ID is fatal to every client. */
  retriesRefusedJoin: boolean;
  /**
   * Whether it joins the group again after NOT_COORDINATOR, besides looking the coordinator up. If the new coordinator
   * is still loading, such a client gives up that join and goes on in its old generation.
   */
  rejoinsWhenCoordinatorMoves: boolean;
  /** How often a commit is sent again while the coordinator loads, before the application is told that it failed. */
  commitRetriesWhileLoading: number;
  /** The wait after a failed FindCoordinator. Null means the exponential backoff of `retry.backoff.ms`. */
  lookUpIntervalMs: number | null;
  /** The least time between two JoinGroups, unless it has given up partitions in between. A refusal doubles it. */
  joinIntervalMs: number;
  /** What limits the wait for a JoinGroup, SyncGroup or Heartbeat reply. `groupRequestTimeoutMs` has the rules. */
  groupRequestTimeouts: "request-timeout" | "group-timers";
  /**
   * Whether an eager member's subscription names its last generation. Without that, a follower that rejoins a stable
   * group looks unchanged to the coordinator, and causes no rebalance.
   */
  eagerSubscriptionHasGeneration: boolean;
  /** When the leader fetches metadata before it assigns. `for-other-topics`: if the group reads more than it does. */
  leaderFetchesMetadata: "always" | "for-other-topics";
  /** Who rejoins when a topic has grown: the leader, for the topics that it assigned, or any member, for its own. */
  watchesTopics: "leader" | "subscribers";
  /** Whether the leader ignores the subscriptions, and deals out its own topics to all members. */
  assignsLeadersTopics: boolean;
  /**
   * When auto-commit happens. `in-poll` commits inside poll. `background` commits on a timer, and includes the record
   * being processed. `after-batch` commits after each partition's batch, and waits for the reply.
   */
  autoCommit: "in-poll" | "background" | "after-batch";
}

const JAVA: ClientProfile = {
  defaults: CONSUMER_DEFAULTS,
  unsupported: ["rebalance.timeout.ms"],
  assignors: ASSIGNOR_NAMES,
  takesUserAssignors: true,
  mixesAssignors: true,
  allowsMaxPollBelowSession: true,
  checksHeartbeatInterval: true,
  ownProtocolName: null,
  pollsEachRecord: false,
  heartbeats: "overlapping",
  heartbeatWaitsFor: "poll-or-backoff",
  joinsInBackground: false,
  stopsOnSessionTimeout: false,
  heartbeatsDuringSync: true,
  retriesRefusedJoin: false,
  rejoinsWhenCoordinatorMoves: false,
  commitRetriesWhileLoading: Infinity,
  lookUpIntervalMs: null,
  joinIntervalMs: 0,
  groupRequestTimeouts: "request-timeout",
  eagerSubscriptionHasGeneration: true,
  leaderFetchesMetadata: "for-other-topics",
  watchesTopics: "leader",
  assignsLeadersTopics: false,
  autoCommit: "in-poll",
};

export const CLIENTS: Record<ClientName, ClientProfile> = {
  java: JAVA,
  librdkafka: {
    defaults: {
      ...CONSUMER_DEFAULTS,
      "partition.assignment.strategy": ["range", "roundrobin"],
      // Its poll hands over one record at a time.
      "max.poll.records": 1,
      // Its own name for this is socket.timeout.ms.
      "request.timeout.ms": 60_000,
      "reconnect.backoff.ms": 100,
      "reconnect.backoff.max.ms": 10_000,
    },
    unsupported: ["max.poll.records", "rebalance.timeout.ms", "default.api.timeout.ms"],
    assignors: ["range", "roundrobin", "cooperative-sticky"],
    takesUserAssignors: false,
    mixesAssignors: false,
    allowsMaxPollBelowSession: false,
    checksHeartbeatInterval: false,
    ownProtocolName: null,
    pollsEachRecord: true,
    heartbeats: "one-at-a-time",
    heartbeatWaitsFor: "timer",
    joinsInBackground: true,
    stopsOnSessionTimeout: true,
    heartbeatsDuringSync: false,
    retriesRefusedJoin: true,
    rejoinsWhenCoordinatorMoves: false,
    commitRetriesWhileLoading: 2,
    lookUpIntervalMs: 500,
    joinIntervalMs: 1_000,
    groupRequestTimeouts: "group-timers",
    eagerSubscriptionHasGeneration: false,
    leaderFetchesMetadata: "always",
    watchesTopics: "subscribers",
    assignsLeadersTopics: false,
    autoCommit: "background",
  },
  kafkajs: {
    defaults: {
      ...CONSUMER_DEFAULTS,
      "partition.assignment.strategy": ["roundrobin"],
      "session.timeout.ms": 30_000,
      // Its handler gets one record at a time.
      "max.poll.records": 1,
      "rebalance.timeout.ms": 60_000,
      "fetch.max.wait.ms": 5_000,
      "retry.backoff.ms": 300,
      "retry.backoff.max.ms": 30_000,
    },
    unsupported: [
      "group.instance.id",
      "group.protocol",
      "group.remote.assignor",
      "max.poll.interval.ms",
      "max.poll.records",
      "default.api.timeout.ms",
      "reconnect.backoff.ms",
      "reconnect.backoff.max.ms",
    ],
    assignors: ["roundrobin"],
    takesUserAssignors: false,
    mixesAssignors: false,
    allowsMaxPollBelowSession: true,
    checksHeartbeatInterval: true,
    ownProtocolName: "RoundRobinAssigner",
    pollsEachRecord: true,
    heartbeats: "between-records",
    heartbeatWaitsFor: "record-or-fetch",
    joinsInBackground: false,
    stopsOnSessionTimeout: false,
    heartbeatsDuringSync: false,
    retriesRefusedJoin: false,
    rejoinsWhenCoordinatorMoves: true,
    commitRetriesWhileLoading: 5,
    lookUpIntervalMs: null,
    joinIntervalMs: 0,
    groupRequestTimeouts: "request-timeout",
    eagerSubscriptionHasGeneration: false,
    leaderFetchesMetadata: "always",
    // A follower rejoins too, but that causes no rebalance.
    watchesTopics: "leader",
    assignsLeadersTopics: true,
    autoCommit: "after-batch",
  },
  // A user's client may have any setting.
  app: { ...JAVA, unsupported: [], takesUserAssignors: false },
};

export function commitsInBackground({ client, app }: { client: ClientName; app: AppSpec }): boolean {
  return app.commit === "auto" && CLIENTS[client].autoCommit === "background";
}

/** Such a client waits on its two links in turn, so a fault on either one stops both its heartbeats and its work. */
export function lacksHeartbeatThread(client: ClientName): boolean {
  return CLIENTS[client].heartbeats === "between-records";
}

/**
 * Under KIP-848, the Java client (4.2 to 4.4) tells its background thread of only every second poll while it holds
 * fetched records. Two batches must then fit into `max.poll.interval.ms`. The real client skips fewer polls when that
 * thread happens to answer a report at once.
 */
export function reportsEverySecondPoll({
  client,
  settings,
}: {
  client: ClientName;
  settings: ConsumerSettings;
}): boolean {
  return settings["group.protocol"] === "consumer" && !CLIENTS[client].pollsEachRecord;
}

/** How long a classic member waits for the coordinator's reply before it drops the connection. */
export function groupRequestTimeoutMs(
  { client, settings }: { client: ClientName; settings: ConsumerSettings },
  api: "JoinGroup" | "SyncGroup" | "Heartbeat",
): number {
  const { "request.timeout.ms": requestMs, "session.timeout.ms": sessionMs } = settings;
  const rebalanceMs = settings["rebalance.timeout.ms"] ?? settings["max.poll.interval.ms"];
  if (CLIENTS[client].groupRequestTimeouts === "request-timeout") {
    return api === "JoinGroup" ? Math.max(requestMs, rebalanceMs + 5_000) : requestMs;
  }
  return { JoinGroup: rebalanceMs + 3_000, SyncGroup: sessionMs + 3_000, Heartbeat: sessionMs }[api];
}

/** The settings that a client refuses under this protocol. */
export function settingsOfOtherProtocol(
  protocol: ConsumerSettings["group.protocol"],
): readonly (keyof ConsumerSettings)[] {
  return protocol === "consumer" ? CLASSIC_ONLY_SETTINGS : ["group.remote.assignor"];
}

interface Refusal {
  /** The settings that together break the rule. */
  settings: (keyof ConsumerSettings)[];
  reason: string;
}

/** Why this client cannot run with these values, or null when it can. */
export function refusalOf(client: ClientName, config: ConsumerSettings): Refusal | null {
  // Under the consumer protocol the broker owns the session and the assignment.
  if (config["group.protocol"] === "consumer") return null;
  const profile = CLIENTS[client];
  const {
    "session.timeout.ms": sessionMs,
    "heartbeat.interval.ms": heartbeatMs,
    "max.poll.interval.ms": maxPollMs,
    "partition.assignment.strategy": assignors,
  } = config;
  if (heartbeatMs >= sessionMs && profile.checksHeartbeatInterval) {
    return {
      settings: ["heartbeat.interval.ms", "session.timeout.ms"],
      reason: `heartbeat.interval.ms (${heartbeatMs}) must be below session.timeout.ms (${sessionMs})`,
    };
  }
  if (maxPollMs < sessionMs && !profile.allowsMaxPollBelowSession) {
    return {
      settings: ["max.poll.interval.ms", "session.timeout.ms"],
      reason: `${client} refuses a max.poll.interval.ms (${maxPollMs}) below session.timeout.ms (${sessionMs})`,
    };
  }
  const own = assignors.find((name) => !isKafkaAssignor(name));
  if (own !== undefined && !profile.takesUserAssignors) {
    return {
      settings: ["partition.assignment.strategy"],
      reason: `your assignor ${own} runs only in the lab's own members with client: java, not ${client}`,
    };
  }
  const missing = assignors.find((name) => isKafkaAssignor(name) && !profile.assignors.includes(name));
  if (missing !== undefined) {
    return {
      settings: ["partition.assignment.strategy"],
      reason: `${client} has no ${missing} assignor, only ${profile.assignors.join(", ")}`,
    };
  }
  if (isEagerStrategy(assignors) && !assignors.every(isEagerAssignor) && !profile.mixesAssignors) {
    return {
      settings: ["partition.assignment.strategy"],
      reason: `${client} refuses a partition.assignment.strategy that mixes eager and cooperative assignors`,
    };
  }
  return null;
}
