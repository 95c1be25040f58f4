// Deletes groups and committed offsets for clients.
import { tryDecodeSubscription } from "../../protocol/consumer-protocol.ts";
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import type { PartialReply, WireRequestBody } from "../../protocol/wire/apis.ts";
import type { ClassicGroup } from "../classic/classic-group.ts";
import { metadataFor } from "../classic/member-registry.ts";
import { ConsumerGroup } from "../consumer/consumer-group.ts";
import type { Coordinator } from "../coordinator.ts";
import type { TopicLog } from "../topic-log.ts";
import type { WirePorts } from "./request.ts";

type Group = ClassicGroup | ConsumerGroup;

function isEmpty(group: Group): boolean {
  return (group instanceof ConsumerGroup ? group.epochs : group.generations).state === "Empty";
}

/** Returns null if a member's subscription cannot be read. Kafka then assumes that it includes every topic. */
function subscribedTopics(group: Group): Set<string> | null {
  if (group instanceof ConsumerGroup) return new Set(group.epochs.registry.subscriptions.partitionCounts().keys());
  const { registry, protocolName } = group.generations;
  const subscriptions = registry.records().map((record) => tryDecodeSubscription(metadataFor(record, protocolName)));
  return subscriptions.includes(null) ? null : new Set(subscriptions.flatMap((each) => each?.topics ?? []));
}

export class GroupAdmin {
  constructor(
    private readonly coordinator: Coordinator,
    private readonly report: WirePorts["report"],
  ) {}

  deleteGroups({ groupsNames }: WireRequestBody<"DeleteGroups">): PartialReply<"DeleteGroups"> {
    return { results: Array.from(new Set(groupsNames), (groupId) => ({ groupId, errorCode: this.#delete(groupId) })) };
  }

  offsetDelete({ groupId, topics }: WireRequestBody<"OffsetDelete">): PartialReply<"OffsetDelete"> {
    const group = this.coordinator.groups.all().get(groupId);
    if (groupId === "") return { errorCode: Code.INVALID_GROUP_ID };
    if (!group) return { errorCode: Code.GROUP_ID_NOT_FOUND };
    const ofConsumers = group instanceof ConsumerGroup || group.generations.protocolType === "consumer";
    if (!ofConsumers && !isEmpty(group)) return { errorCode: Code.NON_EMPTY_GROUP };
    const subscribed = subscribedTopics(group);
    return {
      topics: topics.map(({ name, partitions }) => {
        const log = this.coordinator.topics.named(name);
        const isSubscribed = subscribed?.has(name) ?? true;
        const indexes = partitions.map(({ partitionIndex }) => partitionIndex);
        if (log && !isSubscribed) this.#deleteOffsets(groupId, log, new Set(indexes));
        const errorIfKnown = isSubscribed ? Code.GROUP_SUBSCRIBED_TO_TOPIC : Code.NONE;
        return {
          name,
          partitions: indexes.map((partitionIndex) => ({
            partitionIndex,
            errorCode: log?.has(partitionIndex) ? errorIfKnown : Code.UNKNOWN_TOPIC_OR_PARTITION,
          })),
        };
      }),
    };
  }

  /** Kafka deletes every group's offsets in a topic along with the topic. */
  deleteTopicOffsets(log: TopicLog): void {
    const { offsets } = this.coordinator;
    for (const groupId of offsets.groupIds()) {
      if (offsets.topicsOf(groupId).includes(log)) this.#deleteOffsets(groupId, log);
    }
  }

  #delete(groupId: string): ErrorCode {
    const { groups, offsets } = this.coordinator;
    const group = groups.all().get(groupId);
    if (!group) return Code.GROUP_ID_NOT_FOUND;
    if (!isEmpty(group)) return Code.NON_EMPTY_GROUP;
    for (const log of offsets.topicsOf(groupId)) this.#deleteOffsets(groupId, log);
    groups.delete(groupId);
    this.report({ type: "group-deleted", group: groupId });
    return Code.NONE;
  }

  /** Without `only`, this covers all of the topic's partitions. */
  #deleteOffsets(group: string, log: TopicLog, only?: Set<number>): void {
    const topic = log.spec.name;
    const committedIn = this.coordinator.offsets.committed(group, topic);
    const offsets = [...(only ?? Array(log.partitionCount).keys())]
      .filter((partition) => log.has(partition))
      .map((partition) => ({ partition, committed: committedIn(partition).committedOffset }))
      .filter(({ committed }) => committed >= 0);
    if (offsets.length === 0) return;
    this.coordinator.offsets.delete(
      group,
      topic,
      offsets.map(({ partition }) => partition),
    );
    this.report({ type: "offsets-deleted", group, topic, offsets });
  }
}
