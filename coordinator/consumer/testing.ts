import { decodeAssignment, encodeSubscription, NO_GENERATION } from "../../protocol/consumer-protocol.ts";
import { type ErrorName, errorName } from "../../protocol/errors.ts";
import type { ReplyBody, RequestBody } from "../../protocol/messages.ts";
import { TestBroker } from "../testing.ts";

type Fields = Partial<RequestBody<"ConsumerGroupHeartbeat">> & { owns?: number[] };
type Sender = { memberId: string; generationId: number; groupInstanceId?: string };

export const REBALANCE_MS = 30_000;

/** Sends group `g` the requests of both protocols. A heartbeat's reply comes back as its error, or as epoch and partitions. */
export class ConsumerRig extends TestBroker {
  beat(memberId: string, memberEpoch: number, { owns, ...fields }: Fields = {}): ErrorName | [number, number[] | null] {
    const topicId = this.coordinator.topics.named("a")?.id ?? "";
    const reply = this.send("ConsumerGroupHeartbeat", {
      groupId: "g",
      memberId,
      memberEpoch,
      instanceId: null,
      rackId: null,
      rebalanceTimeoutMs: -1,
      subscribedTopicNames: null,
      subscribedTopicRegex: null,
      serverAssignor: null,
      topicPartitions: owns ? [{ topicId, partitions: owns }] : null,
      ...fields,
    }).reply as ReplyBody<"ConsumerGroupHeartbeat">;
    const assigned = reply.assignment?.topicPartitions.flatMap(({ partitions }) => partitions) ?? null;
    return reply.errorCode === 0 ? [reply.memberEpoch, assigned] : errorName(reply.errorCode);
  }

  enter(memberId: string, fields: Fields = {}): ReturnType<ConsumerRig["beat"]> {
    const join = { rebalanceTimeoutMs: REBALANCE_MS, subscribedTopicNames: ["a"], topicPartitions: [] };
    return this.beat(memberId, 0, { ...join, ...fields });
  }

  commit(memberId: string, epoch: number, partitions: number[], apiVersion?: number): ErrorName | undefined {
    const topics = [
      { name: "a", partitions: partitions.map((partitionIndex) => ({ partitionIndex, committedOffset: 1 })) },
    ];
    const body = { groupId: "g", memberId, groupInstanceId: null, generationIdOrMemberEpoch: epoch, topics };
    const first = this.send("OffsetCommit", body, apiVersion).reply?.topics[0]?.partitions[0];
    return first && errorName(first.errorCode);
  }

  classicJoin(
    memberId: string,
    groupInstanceId: string | null,
    owns: number[] = [],
  ): { reply?: ReplyBody<"JoinGroup"> } {
    const owned = owns.length > 0 ? [{ topic: "a", partitions: owns }] : [];
    const metadata = encodeSubscription({ topics: ["a"], userData: null, owned, generation: NO_GENERATION });
    const timeouts = { sessionTimeoutMs: 100_000, rebalanceTimeoutMs: REBALANCE_MS };
    const protocol = { protocolType: "consumer", protocols: [{ name: "range", metadata }] };
    return this.send("JoinGroup", { groupId: "g", memberId, groupInstanceId, ...timeouts, ...protocol });
  }

  classicSync(sender: Sender): ErrorName | number[] {
    const body = { groupId: "g", groupInstanceId: null, ...sender, assignments: [] };
    const reply = this.send("SyncGroup", body).reply as ReplyBody<"SyncGroup">;
    if (reply.errorCode !== 0) return errorName(reply.errorCode);
    return decodeAssignment(reply.assignment).partitions.flatMap(({ partitions }) => partitions);
  }

  classicBeat(sender: Sender): ErrorName | undefined {
    const { reply } = this.send("Heartbeat", { groupId: "g", groupInstanceId: null, ...sender });
    return reply && errorName(reply.errorCode);
  }

  /** Such as `consumer Stable`. */
  state(): string | undefined {
    return this.events
      .flatMap((event) => (event.type === "group-state" ? `${event.protocol} ${event.state}` : []))
      .at(-1);
  }

  removals(): string[] {
    return this.events.flatMap((event) => (event.type === "member-removed" ? `${event.memberId} ${event.reason}` : []));
  }
}
