// Remedies that change a timeout, an interval or the size of a poll.
import { CLIENTS } from "../../model/clients.ts";
import { POLL_INTERVALS_MS, roundUp, SESSIONS_MS } from "./ladders.ts";
import { type Consumer, type Remedy, remedyFor, usesClassic } from "./remedy.ts";

/** A heartbeat interval this short does no harm. */
const QUICK_HEARTBEAT_MS = 1_000;
/** More frequent metadata refreshes would load the brokers for little gain. */
export const QUICK_REFRESH_MS = 30_000;

/** Under KIP-848 the broker sets the session timeout and the heartbeat interval. */
export function sessionMsOf(consumer: Consumer): number {
  const { settings, broker } = consumer;
  return usesClassic(consumer) ? settings["session.timeout.ms"] : broker["group.consumer.session.timeout.ms"];
}

export function heartbeatMsOf(consumer: Consumer): number {
  const { settings, broker } = consumer;
  return usesClassic(consumer) ? settings["heartbeat.interval.ms"] : broker["group.consumer.heartbeat.interval.ms"];
}

export function recordsPerPoll(consumer: Consumer, records: number): Remedy | null {
  const isFewer = records < consumer.settings["max.poll.records"];
  return remedyFor(consumer, {
    title: isFewer ? "Fewer records a poll" : "More records a poll",
    changes: { "max.poll.records": records },
    caveat: isFewer
      ? "An application that commits or writes once for each poll then does so more often."
      : "A rebalance then waits longer for the current batch.",
  });
}

/**
 * The shortest round poll interval of at least `busyMs`, if that is longer than the present one. The caller adds its
 * own margin. KafkaJS has no poll timer: a busy member of it needs `sessionCovering`.
 */
export function pollIntervalCovering(consumer: Consumer, busyMs: number): Remedy | null {
  const pollMs = roundUp(POLL_INTERVALS_MS, busyMs);
  if (pollMs === null || busyMs <= consumer.settings["max.poll.interval.ms"]) return null;
  return remedyFor(consumer, {
    title: "More time between polls",
    changes: { "max.poll.interval.ms": pollMs },
    caveat: "A hung member then keeps its partitions for that long.",
  });
}

/** How long a rebalance waits for a member. Every client but KafkaJS sends its poll interval for this. */
export function rebalanceTimeoutCovering(consumer: Consumer, busyMs: number): Remedy | null {
  const presentMs = consumer.settings["rebalance.timeout.ms"];
  if (presentMs === null) return pollIntervalCovering(consumer, busyMs);
  const timeoutMs = roundUp(POLL_INTERVALS_MS, busyMs);
  if (timeoutMs === null || busyMs <= presentMs) return null;
  return remedyFor(consumer, {
    title: "More time to rejoin",
    changes: { "rebalance.timeout.ms": timeoutMs },
    caveat: "A rebalance can then wait that long for a busy member.",
  });
}

/** A heartbeat interval that fits three times into the session. The present one is kept if it does. */
function heartbeatWithin(sessionMs: number, presentMs: number): number {
  if (3 * presentMs <= sessionMs) return presentMs;
  return Math.min(3_000, 1000 * Math.floor(sessionMs / 3000)) || Math.floor(sessionMs / 3);
}

function classicSession(consumer: Consumer, sessionMs: number): Partial<Remedy> {
  const { client, settings, broker } = consumer;
  const rebalanceMs = settings["rebalance.timeout.ms"];
  // A user's own client may be librdkafka.
  const needsLongerPoll =
    (client === "app" || !CLIENTS[client].allowsMaxPollBelowSession) && settings["max.poll.interval.ms"] < sessionMs;
  // A classic member does not send its heartbeat interval, so that of a user's own client is not known.
  const mayBeTooShort = client === "app" && sessionMs < settings["session.timeout.ms"];
  return {
    conditions: mayBeTooShort ? ["The heartbeat interval must be at most a third of the session."] : [],
    changes: {
      "session.timeout.ms": sessionMs,
      "heartbeat.interval.ms": heartbeatWithin(sessionMs, settings["heartbeat.interval.ms"]),
      // A member that is still in its session should not miss a rebalance.
      ...(rebalanceMs !== null && { "rebalance.timeout.ms": Math.max(rebalanceMs, sessionMs) }),
      ...(needsLongerPoll && { "max.poll.interval.ms": sessionMs }),
    },
    brokerChanges: {
      "group.min.session.timeout.ms": Math.min(sessionMs, broker["group.min.session.timeout.ms"]),
      "group.max.session.timeout.ms": Math.max(sessionMs, broker["group.max.session.timeout.ms"]),
    },
  };
}

function brokerSession({ broker }: Consumer, sessionMs: number): Partial<Remedy> {
  const heartbeatMs = heartbeatWithin(sessionMs, broker["group.consumer.heartbeat.interval.ms"]);
  return {
    conditions: [
      "The broker's session applies to all its KIP-848 groups. To change only this one, set the group's consumer.session.timeout.ms instead.",
    ],
    brokerChanges: {
      "group.consumer.session.timeout.ms": sessionMs,
      "group.consumer.min.session.timeout.ms": Math.min(sessionMs, broker["group.consumer.min.session.timeout.ms"]),
      "group.consumer.max.session.timeout.ms": Math.max(sessionMs, broker["group.consumer.max.session.timeout.ms"]),
      "group.consumer.heartbeat.interval.ms": heartbeatMs,
      "group.consumer.min.heartbeat.interval.ms": Math.min(
        heartbeatMs,
        broker["group.consumer.min.heartbeat.interval.ms"],
      ),
    },
  };
}

/** A session of this length, with the other settings that the client and the broker need beside it. */
export function sessionOf(consumer: Consumer, sessionMs: number): Remedy | null {
  const presentMs = sessionMsOf(consumer);
  if (sessionMs === presentMs) return null;
  return remedyFor(consumer, {
    ...(usesClassic(consumer) ? classicSession(consumer, sessionMs) : brokerSession(consumer, sessionMs)),
    title: sessionMs > presentMs ? "A longer session" : "A shorter session",
    caveat:
      sessionMs > presentMs
        ? "A crashed member's partitions then go unread for as long as the session. A paused member keeps its partitions, so their messages may wait longer than after an eviction."
        : "A pause or a network fault that outlasts the session then evicts the member.",
  });
}

/**
 * The shortest round session that outlasts a gap in which the member cannot send heartbeats, if the present one does
 * not. It adds two heartbeat intervals, since the gap can begin just before one heartbeat and end just after another.
 */
export function sessionCovering(consumer: Consumer, gapMs: number): Remedy | null {
  const neededMs = gapMs + 2 * heartbeatMsOf(consumer);
  const sessionMs = roundUp(SESSIONS_MS, neededMs);
  return sessionMs === null || neededMs <= sessionMsOf(consumer) ? null : sessionOf(consumer, sessionMs);
}

/** Members hear of a rebalance at their next heartbeat. Under KIP-848 this goes down to the broker's minimum. */
export function quickerHeartbeats(consumer: Consumer): Remedy | null {
  const isClassic = usesClassic(consumer);
  const quickMs = isClassic ? QUICK_HEARTBEAT_MS : consumer.broker["group.consumer.min.heartbeat.interval.ms"];
  if (heartbeatMsOf(consumer) <= quickMs) return null;
  return remedyFor(consumer, {
    title: "Quicker heartbeats",
    ...(isClassic
      ? { changes: { "heartbeat.interval.ms": quickMs } }
      : { brokerChanges: { "group.consumer.heartbeat.interval.ms": quickMs } }),
    caveat: "The coordinator then gets more requests.",
  });
}

/** For a client that sends no heartbeat while a fetch waits. By default the new wait leaves half of the session to spare. */
export function shorterFetchWait(
  consumer: Consumer,
  waitMs = 500 * Math.floor((sessionMsOf(consumer) / 2 - heartbeatMsOf(consumer)) / 500),
): Remedy | null {
  if (waitMs <= 0 || waitMs >= consumer.settings["fetch.max.wait.ms"]) return null;
  return remedyFor(consumer, { title: "A shorter wait for records", changes: { "fetch.max.wait.ms": waitMs } });
}

/** The leader of a classic group sees new partitions only when it refreshes its metadata. */
export function quickerMetadataRefresh(consumer: Consumer): Remedy | null {
  if (!usesClassic(consumer) || consumer.settings["metadata.max.age.ms"] <= QUICK_REFRESH_MS) return null;
  return remedyFor(consumer, {
    title: "More frequent metadata refreshes",
    changes: { "metadata.max.age.ms": QUICK_REFRESH_MS },
  });
}
