import type { Cause } from "../../model/metrics.ts";
import { tryDecodeAssignment, tryDecodeSubscription } from "../../protocol/consumer-protocol.ts";
import { subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import type { Topics } from "../topics.ts";
import { type MemberRecord, metadataFor } from "./member-registry.ts";

export function assignedTo({ assignment }: Pick<MemberRecord, "assignment">): TopicPartitions {
  return tryDecodeAssignment(assignment)?.partitions ?? [];
}

/** Why a known member joins again. It is read from the subscription's bytes alone, so it works for any client. */
export function rejoinCause(
  before: Pick<MemberRecord, "protocols" | "assignment">,
  after: Pick<MemberRecord, "protocols">,
  protocolName: string | null,
): Cause {
  const was = tryDecodeSubscription(metadataFor(before, protocolName));
  const is = tryDecodeSubscription(metadataFor(after, protocolName));
  if (!was || !is) return "member-rejoined";
  const assigned = assignedTo(before);
  const topics = new Set(is.topics);
  const dropped = [...was.topics, ...assigned.map(({ topic }) => topic)].some((topic) => !topics.has(topic));
  if (dropped || was.topics.length !== is.topics.length) return "subscription-changed";
  const tookAway = before.assignment.length > 0 && subtract(was.owned, assigned).length > 0;
  return tookAway && is.generation !== -1 ? "cooperative-follow-up" : "member-rejoined";
}

/** Whether the assignment includes partitions of a topic that a client has deleted since. */
export function holdsDeletedPartitions(members: MemberRecord[], topics: Topics): boolean {
  const isDeleted = (topic: string, partition: number): boolean =>
    topics.wasDeleted(topic) && !topics.named(topic)?.has(partition);
  return members.flatMap(assignedTo).some(({ topic, partitions }) => partitions.some((each) => isDeleted(topic, each)));
}

/** Whether a topic has gained partitions that the assignment does not include. */
export function missesAddedPartitions(members: MemberRecord[], topics: Topics): boolean {
  if (topics.all().every((log) => log.partitionCount === log.spec.partitions)) return false;
  const highest = new Map<string, number>();
  for (const { topic, partitions } of members.flatMap(assignedTo)) {
    highest.set(
      topic,
      partitions.reduce((a, b) => Math.max(a, b), highest.get(topic) ?? 0),
    );
  }
  return [...highest].some(([topic, partition]) => topics.named(topic)?.has(partition + 1));
}
