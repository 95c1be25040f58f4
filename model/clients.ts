// How the client libraries differ in their settings and their behaviour. Settings go by the Java client's names.

import { isEagerAssignor, isEagerStrategy } from "../protocol/rebalance-protocol.ts";
import {
  ASSIGNOR_NAMES,
  type AssignorName,
  CLASSIC_ONLY_SETTINGS,
  CONSUMER_DEFAULTS,
  type ConsumerSettings,
} from "../protocol/settings.ts";
import type { AppSpec, ClientName } from "./scenario.ts";

export const CLIENT_NAMES = ["java", "librdkafka", "kafkajs", "app"] as const satisfies ClientName[];

export interface ClientProfile {
  defaults: ConsumerSettings;
  /** Settings that this client does not have. */
  unsupported: readonly (keyof ConsumerSettings)[];
  assignors: readonly AssignorName[];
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
  /** Whether it gives up its partitions once a session timeout has passed without a heartbeat reply. */
  stopsOnSessionTimeout: boolean;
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
  mixesAssignors: true,
  allowsMaxPollBelowSession: true,
  checksHeartbeatInterval: true,
  ownProtocolName: null,
  pollsEachRecord: false,
  heartbeats: "overlapping",
  heartbeatWaitsFor: "poll-or-backoff",
  joinsInBackground: false,
  stopsOnSessionTimeout: false,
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
    mixesAssignors: false,
    allowsMaxPollBelowSession: false,
    checksHeartbeatInterval: false,
    ownProtocolName: null,
    pollsEachRecord: true,
    heartbeats: "one-at-a-time",
    heartbeatWaitsFor: "timer",
    joinsInBackground: true,
    stopsOnSessionTimeout: true,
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
    mixesAssignors: false,
    allowsMaxPollBelowSession: true,
    checksHeartbeatInterval: true,
    ownProtocolName: "RoundRobinAssigner",
    pollsEachRecord: true,
    heartbeats: "between-records",
    heartbeatWaitsFor: "record-or-fetch",
    joinsInBackground: false,
    stopsOnSessionTimeout: false,
    autoCommit: "after-batch",
  },
  // A user's client may have any setting.
  app: { ...JAVA, unsupported: [] },
};

export function commitsInBackground({ client, app }: { client: ClientName; app: AppSpec }): boolean {
  return app.commit === "auto" && CLIENTS[client].autoCommit === "background";
}

/** Such a client waits on its two links in turn, so a fault on either one stops both its heartbeats and its work. */
export function lacksHeartbeatThread(client: ClientName): boolean {
  return CLIENTS[client].heartbeats === "between-records";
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
  const missing = assignors.find((name) => !profile.assignors.includes(name));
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
