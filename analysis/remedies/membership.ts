// Remedies that change how members join the group and share its partitions.
import type { SettingKey } from "../../model/spelling.ts";
import { isEagerAssignor, isEagerStrategy } from "../../protocol/rebalance-protocol.ts";
import { type AssignorName, CLASSIC_ONLY_SETTINGS, type ServerAssignorName } from "../../protocol/settings.ts";
import { type Consumer, type Remedy, remedyFor, usesClassic } from "./remedy.ts";

const UNRELEASED_ID =
  "Under KIP-848 the successor of a crashed static member fails with UNRELEASED_INSTANCE_ID until the old session has ended, so something must start it again.";

/** What the application's rebalance callbacks must change once only the partitions that move are revoked. */
function incrementalCallbacks({ client, settings }: Consumer): string[] {
  if (!isEagerStrategy(settings["partition.assignment.strategy"])) return [];
  return [
    client === "librdkafka"
      ? "A rebalance callback that calls assign and unassign must call incremental_assign and incremental_unassign instead."
      : "A rebalance listener is then called only with the partitions that move, and must handle that.",
  ];
}

export function cooperativeSticky(consumer: Consumer): Remedy | null {
  if (!usesClassic(consumer)) return null;
  return remedyFor(consumer, {
    title: "Cooperative rebalancing",
    changes: { "partition.assignment.strategy": ["cooperative-sticky"] },
    conditions: incrementalCallbacks(consumer),
    caveat: "A partition that moves then waits for a second rebalance.",
  });
}

/** Another assignor for a classic group. */
export function assignor(consumer: Consumer, name: AssignorName): Remedy | null {
  if (!isEagerAssignor(name)) return cooperativeSticky(consumer);
  const present = consumer.settings["partition.assignment.strategy"];
  if (!usesClassic(consumer) || present[0] === name) return null;
  return remedyFor(consumer, {
    title: `The ${name} assignor`,
    changes: { "partition.assignment.strategy": [name] },
    caveat: isEagerStrategy(present) ? null : "Every rebalance then stops every partition.",
  });
}

/** Another assignor for a KIP-848 group. The broker's first is its default. */
export function serverAssignor(consumer: Consumer, name: ServerAssignorName): Remedy | null {
  const offered = consumer.broker["group.consumer.assignors"];
  const present = consumer.settings["group.remote.assignor"] ?? offered[0];
  if (usesClassic(consumer) || present === name || !offered.includes(name)) return null;
  return remedyFor(consumer, { title: `The broker's ${name} assignor`, changes: { "group.remote.assignor": name } });
}

/** This sets only the id. To avoid a rebalance the session must outlast the restart too: see `sessionCovering`. */
export function staticMembership(consumer: Consumer): Remedy | null {
  if (consumer.settings["group.instance.id"] !== null) return null;
  return remedyFor(consumer, {
    title: "Static membership",
    changes: { "group.instance.id": "$member" },
    conditions: [
      "Each consumer needs an id of its own that it keeps across restarts: consumers that share an id fence each other.",
      ...(usesClassic(consumer) ? [] : [UNRELEASED_ID]),
    ],
    caveat: "A member's partitions then go unread for as long as it is down, and for a whole session after a scale-in.",
  });
}

export function dynamicMembership(consumer: Consumer): Remedy | null {
  return remedyFor(consumer, {
    title: "No static membership",
    changes: { "group.instance.id": null },
    caveat: "Every restart then causes a rebalance.",
  });
}

/** `given` names the settings that the config sets. Those that the client refuses under KIP-848 are removed. */
export function consumerProtocol(consumer: Consumer, given: readonly SettingKey[]): Remedy | null {
  const removed = CLASSIC_ONLY_SETTINGS.filter((key) => given.includes(key)).map((key) => [key, null]);
  if (!usesClassic(consumer)) return null;
  return remedyFor(consumer, {
    title: "KIP-848",
    changes: { "group.protocol": "consumer", ...Object.fromEntries(removed) },
    conditions: [
      "The brokers must run Kafka 4.0 or later, and the client must have the new protocol.",
      ...incrementalCallbacks(consumer),
      ...(consumer.settings["group.instance.id"] === null ? [] : [UNRELEASED_ID]),
    ],
    caveat: "The broker then sets the session timeout and the heartbeat interval.",
  });
}

/** Where a partition has no committed offset, the consumer then starts at its first record and skips none. */
export function startAtEarliest(consumer: Consumer): Remedy | null {
  return remedyFor(consumer, {
    title: "Start at the earliest offset",
    changes: { "auto.offset.reset": "earliest" },
    caveat: "A new group then reads all that the topic still holds.",
  });
}
