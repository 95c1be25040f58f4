// One member's step towards its target, as Kafka's CurrentAssignmentBuilder takes it.
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { Held, Progress } from "./member-record.ts";

export interface Situation {
  assignmentEpoch: number;
  target: TopicPartitions;
  /** What the member says that it owns; null if it did not say. */
  owned: TopicPartitions | null;
  subscriptionChanged: boolean;
  subscribes(topic: string): boolean;
  heldByOther(topic: string, partition: number): boolean;
}

export function tableOf(held: Held[]): PartitionTable<Held> {
  const table = new PartitionTable<Held>();
  for (const each of held) table.set(each.topic, each.partition, each);
  return table;
}

function mayOwnAny(owned: TopicPartitions | null, held: Held[]): boolean {
  return owned === null || tableOf(held).select(owned).length > 0;
}

/** Returns `current` itself when no step is due, and keeps each list that does not change. */
export function reconcile(current: Progress, situation: Situation): Progress {
  const waits =
    current.state === "unrevoked-partitions"
      ? mayOwnAny(situation.owned, current.revoking)
      : current.state === "stable" && current.epoch === situation.assignmentEpoch;
  if (!waits) return approachTarget(current, situation);
  return situation.subscriptionChanged ? dropUnsubscribed(current, situation) : current;
}

function approachTarget(current: Progress, situation: Situation): Progress {
  const { assignmentEpoch, target, owned, subscribes, heldByOther } = situation;
  const surplus = tableOf(current.assigned);
  const kept: Held[] = [];
  const granted: Held[] = [];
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

/** A topic that the member has given up is revoked without waiting for a new target. */
function dropUnsubscribed(current: Progress, { subscribes, owned }: Situation): Progress {
  const dropped = current.assigned.filter(({ topic }) => !subscribes(topic));
  if (dropped.length === 0) return current;
  const { epoch } = current;
  const assigned = current.assigned.filter(({ topic }) => subscribes(topic));
  const revoking = [...current.revoking, ...dropped];
  return mayOwnAny(owned, revoking)
    ? { state: "unrevoked-partitions", epoch, previousEpoch: epoch, assigned, revoking }
    : { state: current.state, epoch, previousEpoch: epoch, assigned, revoking: current.revoking };
}
