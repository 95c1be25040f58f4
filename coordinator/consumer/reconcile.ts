// Moves one member a step towards its target assignment, as Kafka's CurrentAssignmentBuilder does.
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { CurrentAssignment, HeldPartition } from "./member-record.ts";

export interface ReconcileInput {
  assignmentEpoch: number;
  target: TopicPartitions;
  /** What the member says that it owns; null if it did not say. */
  owned: TopicPartitions | null;
  subscriptionChanged: boolean;
  subscribes(topic: string): boolean;
  heldByOther(topic: string, partition: number): boolean;
}

export function tableOf(held: HeldPartition[]): PartitionTable<HeldPartition> {
  const table = new PartitionTable<HeldPartition>();
  for (const each of held) table.set(each.topic, each.partition, each);
  return table;
}

function mayOwnAny(owned: TopicPartitions | null, held: HeldPartition[]): boolean {
  return owned === null || tableOf(held).select(owned).length > 0;
}

/** Returns `current` itself when no step is due, and keeps each list that does not change. */
export function reconcile(current: CurrentAssignment, input: ReconcileInput): CurrentAssignment {
  const waits =
    current.state === "unrevoked-partitions"
      ? mayOwnAny(input.owned, current.revoking)
      : current.state === "stable" && current.epoch === input.assignmentEpoch;
  if (!waits) return approachTarget(current, input);
  return input.subscriptionChanged ? dropUnsubscribed(current, input) : current;
}

function approachTarget(current: CurrentAssignment, input: ReconcileInput): CurrentAssignment {
  const { assignmentEpoch, target, owned, subscribes, heldByOther } = input;
  const surplus = tableOf(current.assigned);
  const kept: HeldPartition[] = [];
  const granted: HeldPartition[] = [];
  let blocked = false;
  for (const { topic, partitions } of target) {
    if (!subscribes(topic)) continue;
    for (const partition of partitions) {
      const held = surplus.get(topic, partition);
      surplus.delete(topic, partition);
      if (held) kept.push(held);
      else if (heldByOther(topic, partition)) blocked = true;
      else granted.push({ topic, partition, epoch: assignmentEpoch });
    }
  }
  const revoking = surplus.values();
  const previousEpoch = current.epoch;
  if (revoking.length > 0 && mayOwnAny(owned, revoking)) {
    return { state: "unrevoked-partitions", epoch: current.epoch, previousEpoch, assigned: kept, revoking };
  }
  return {
    state: blocked ? "unreleased-partitions" : "stable",
    epoch: assignmentEpoch,
    previousEpoch,
    assigned: revoking.length + granted.length > 0 ? [...kept, ...granted] : current.assigned,
    revoking: current.revoking.length > 0 ? [] : current.revoking,
  };
}

/** Revokes the topics that the member no longer subscribes to, without waiting for a new target. */
function dropUnsubscribed(current: CurrentAssignment, { subscribes, owned }: ReconcileInput): CurrentAssignment {
  const dropped = current.assigned.filter(({ topic }) => !subscribes(topic));
  if (dropped.length === 0) return current;
  const { epoch } = current;
  const assigned = current.assigned.filter(({ topic }) => subscribes(topic));
  const revoking = [...current.revoking, ...dropped];
  return mayOwnAny(owned, revoking)
    ? { state: "unrevoked-partitions", epoch, previousEpoch: epoch, assigned, revoking }
    : { state: current.state, epoch, previousEpoch: epoch, assigned, revoking: current.revoking };
}
