// A claim is a member's statement of the partitions that it had before. The sticky assignors start from the claims.
import {
  encode,
  NO_GENERATION,
  readerOf,
  readPartitions,
  type Subscription,
  unlessMalformed,
  writePartitions,
} from "../consumer-protocol.ts";
import type { TopicPartitions } from "../partitions.ts";
import type { ClassicMember, ClassicTopic } from "./classic-group.ts";
import { setOwner } from "./group.ts";
import { inJavaHashOrder } from "./java-hash-order.ts";

export interface LastAssignment {
  partitions: TopicPartitions;
  generation: number;
}

const NO_CLAIM: LastAssignment = { partitions: [], generation: NO_GENERATION };

export function stickyUserData(last: LastAssignment | null): Uint8Array | null {
  if (last === null) return null;
  const partitions = inJavaHashOrder(last.partitions, ({ topic }) => topic);
  return encode((writer) => {
    writePartitions(writer, partitions);
    writer.int32(last.generation);
  });
}

export function cooperativeUserData(last: LastAssignment | null): Uint8Array {
  return encode((writer) => writer.int32(last?.generation ?? NO_GENERATION));
}

/** An eager member owns nothing while it joins, so its claim is in the user data. Unreadable data claims nothing. */
export function stickyClaim({ userData }: Subscription): LastAssignment {
  if (userData === null) return NO_CLAIM;
  const reader = readerOf(userData);
  const partitions = unlessMalformed(() => readPartitions(reader));
  if (partitions === null) return NO_CLAIM;
  return { partitions, generation: reader.remaining >= 4 ? reader.int32() : NO_GENERATION };
}

/** In the Java client the user data is only the generation. librdkafka and franz-go use the same layout as `sticky`. */
export function cooperativeClaim(subscription: Subscription): LastAssignment {
  const { owned, userData, generation } = subscription;
  if (generation !== NO_GENERATION) return { partitions: owned, generation };
  return {
    partitions: owned,
    generation: userData?.length === 4 ? readerOf(userData).int32() : stickyClaim(subscription).generation,
  };
}

interface Dispute {
  claimants: ClassicMember[];
  /** Two members claimed the partition in the same generation, so neither keeps it. */
  tied: boolean;
}

export interface TopicClaims {
  topic: ClassicTopic;
  /** By partition: the claimant with the highest generation. */
  latest: (ClassicMember | null)[];
  /** The partitions that were claimed more than once. */
  disputes: Map<number, Dispute>;
}

/** Makes each claimant the owner of its partitions. If several claim a partition, the highest generation wins. */
export function resolveClaims(
  members: readonly ClassicMember[],
  topics: readonly ClassicTopic[],
  claimOf: (subscription: Subscription) => LastAssignment,
): TopicClaims[] {
  const all = topics.map((topic): TopicClaims => ({ topic, latest: [...topic.owners], disputes: new Map() }));
  const byName = new Map(all.map((claims) => [claims.topic.name, claims]));
  for (const member of members) {
    const { partitions, generation } = claimOf(member.subscription);
    member.generation = generation;
    for (const { topic, partitions: numbers } of partitions) {
      const claims = byName.get(topic);
      if (claims) for (const partition of numbers) addClaim(claims, partition, member);
    }
  }
  return all;
}

function addClaim(claims: TopicClaims, partition: number, member: ClassicMember): void {
  if (partition < 0 || partition >= claims.latest.length) return;
  const rival = claims.latest[partition];
  if (rival) dispute(claims, partition, member, rival);
  else accept(claims, partition, member);
}

function accept({ topic, latest }: TopicClaims, partition: number, member: ClassicMember): void {
  latest[partition] = member;
  setOwner(topic, partition, member);
}

function dispute(claims: TopicClaims, partition: number, member: ClassicMember, rival: ClassicMember): void {
  const dispute = claims.disputes.get(partition) ?? { claimants: [rival], tied: false };
  claims.disputes.set(partition, dispute);
  dispute.claimants.push(member);
  if (member.generation > rival.generation) accept(claims, partition, member);
  else if (member.generation === rival.generation) {
    dispute.tied = true;
    setOwner(claims.topic, partition, null);
  }
}

export function claimantsOf({ latest, disputes }: TopicClaims, partition: number): readonly ClassicMember[] {
  const only = latest[partition];
  return disputes.get(partition)?.claimants ?? (only ? [only] : []);
}
