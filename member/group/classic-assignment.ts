import { CLIENTS, type ClientProfile } from "../../model/clients.ts";
import type { MemberReport, MemberSpec } from "../../model/control.ts";
import { loadAssignor } from "../../ports/user-assignor.ts";
import { assignGroup } from "../../protocol/assignors/classic.ts";
import { assignByUser, BadAssignment } from "../../protocol/assignors/user.ts";
import { decodeAssignment, decodeSubscription } from "../../protocol/consumer-protocol.ts";
import type { JoinedMember, MemberAssignment, ReplyBody } from "../../protocol/messages.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import { isEagerAssignor } from "../../protocol/rebalance-protocol.ts";
import { isKafkaAssignor } from "../../protocol/settings.ts";
import type { MetadataCache, PartitionCounts } from "./metadata-cache.ts";

/** How a classic member computes an assignment as the leader, reads its own, and notices that topics have grown. */
export class ClassicAssignment {
  readonly #profile: ClientProfile;
  /** The member rejoins when one of these partition counts changes. */
  #watched: [topic: string, count: number | undefined][] = [];

  constructor(
    private readonly spec: MemberSpec,
    private readonly metadata: MetadataCache,
    private readonly report: (report: MemberReport) => void,
  ) {
    this.#profile = CLIENTS[spec.client];
  }

  /**
   * Passes `done` the assignments for the SyncGroup, of which a follower has none. It passes null if the leader lost
   * its connection while it fetched metadata. It never calls `done` if the user's assignor fails, since the run ends.
   */
  compute(reply: ReplyBody<"JoinGroup">, done: (assignments: MemberAssignment[] | null) => void): void {
    const { leaderFetchesMetadata, watchesTopics } = this.#profile;
    const assign = (counts: PartitionCounts | null): void => {
      let assignments: MemberAssignment[] | null;
      try {
        assignments = counts && this.#assign(reply, counts);
      } catch (error) {
        if (!(error instanceof BadAssignment)) throw error;
        this.report({ type: "assignor-failed", message: `Your assignor ${reply.protocolName} ${error.message}.` });
        return;
      }
      done(assignments);
    };
    this.#watch(watchesTopics === "subscribers" ? this.spec.subscribe.topics : []);
    if (reply.leader !== reply.memberId) done([]);
    else if (leaderFetchesMetadata !== "always" && !this.#readsOtherTopics(reply.members))
      assign(this.metadata.partitionCounts());
    // librdkafka uses the answer only to assign, so it rejoins once more when its own refresh finds the same growth.
    else if (watchesTopics === "subscribers") this.metadata.lookUp(assign);
    else this.metadata.refresh(assign);
  }

  /** The partitions that the member takes, or null if it rejects the assignment and rejoins. */
  read(bytes: Uint8Array): TopicPartitions | null {
    const { partitions } = decodeAssignment(bytes);
    const subscribed = partitions.filter(({ topic }) => this.spec.subscribe.topics.includes(topic));
    // KafkaJS only warns of topics that it does not subscribe to, so nobody reads those partitions.
    return subscribed.length === partitions.length || this.#profile.assignsLeadersTopics ? subscribed : null;
  }

  isOutdated(): boolean {
    if (this.#watched.length === 0) return false;
    const counts = this.metadata.partitionCounts();
    return this.#watched.some(([topic, count]) => counts.get(topic) !== count);
  }

  #watch(topics: string[]): void {
    const counts = this.metadata.partitionCounts();
    this.#watched = topics.map((topic) => [topic, counts.get(topic)]);
  }

  #readsOtherTopics(members: JoinedMember[]): boolean {
    const own = new Set(this.spec.subscribe.topics);
    return members.some(({ metadata }) => decodeSubscription(metadata).topics.some((topic) => !own.has(topic)));
  }

  #assign(reply: ReplyBody<"JoinGroup">, counts: PartitionCounts): MemberAssignment[] {
    const { ownProtocolName, assignors, assignsLeadersTopics, watchesTopics } = this.#profile;
    const assignor = (ownProtocolName ? assignors[0] : reply.protocolName) as string;
    const leader = assignsLeadersTopics && reply.members.find(({ memberId }) => memberId === reply.leader);
    const members = leader ? reply.members.map((each) => ({ ...each, metadata: leader.metadata })) : reply.members;
    const { assignments, topics } = isKafkaAssignor(assignor)
      ? assignGroup(assignor, members, counts)
      : assignByUser(
          loadAssignor(this.spec.assignors?.[assignor] as string),
          isEagerAssignor(assignor),
          members,
          counts,
        );
    if (watchesTopics === "leader") this.#watch(topics);
    return reply.skipAssignment ? [] : assignments;
  }
}
