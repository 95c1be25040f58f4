// What members say that they had before, which the sticky assignors start from.
import { partitionsSection, readCount, writePartitions, written } from "../consumer-bytes.ts";
import { NO_GENERATION, type SubscriptionSections, unlessMalformed } from "../consumer-protocol.ts";
import type { TopicPartitions } from "../partitions.ts";
import type { Reader } from "../wire/bytes.ts";
import { BytesCache } from "./bytes-cache.ts";
import type { ClassicMember, ClassicTopic } from "./classic-group.ts";
import { setOwner } from "./group.ts";
import { inJavaHashOrder } from "./java-hash-order.ts";

export interface LastAssignment {
  partitions: TopicPartitions;
  generation: number;
}

interface Claim {
  partitions: Reader | null;
  generation: number;
}

const NO_CLAIM: Claim = { partitions: null, generation: NO_GENERATION };

export function stickyUserData(last: LastAssignment | null): Uint8Array | null {
  if (last === null) return null;
  const partitions = inJavaHashOrder(last.partitions, ({ topic }) => topic);
  return written((writer) => {
    writePartitions(writer, partitions);
    writer.int32(last.generation);
  });
}

export function cooperativeUserData(last: LastAssignment | null): Uint8Array {
  return written((writer) => writer.int32(last?.generation ?? NO_GENERATION));
}

/** An eager member owns nothing while it joins, so its claim is in the user data. Unreadable data claims nothing. */
export function stickyClaim({ userData }: SubscriptionSections): Claim {
  if (userData === null || userData.remaining === 0) return NO_CLAIM;
  const partitions = unlessMalformed(() => partitionsSection(userData));
  if (partitions === null) return NO_CLAIM;
  return { partitions, generation: userData.remaining >= 4 ? userData.int32() : NO_GENERATION };
}

/** Java's user data is the generation alone. That of librdkafka and franz-go is laid out as `sticky`'s. */
export function cooperativeClaim(subscription: SubscriptionSections): Claim {
  const { owned, userData, generation } = subscription;
  if (generation !== NO_GENERATION) return { partitions: owned, generation };
  return {
    partitions: owned,
    generation: userData?.remaining === 4 ? userData.int32() : stickyClaim(subscription).generation,
  };
}

interface Dispute {
  claimants: ClassicMember[];
  /** Two claims met in one generation, and cancelled each other. */
  tied: boolean;
}

export interface TopicClaims {
  topic: ClassicTopic;
  /** By partition: the claimant with the highest generation. */
  latest: (ClassicMember | null)[];
  /** The partitions that were claimed more than once. */
  disputes: Map<number, Dispute>;
}

/** Makes each claimant the owner of its partitions. Of several, the one with the higher generation wins. */
export function settleClaims(
  members: readonly ClassicMember[],
  topics: readonly ClassicTopic[],
  claimOf: (subscription: SubscriptionSections) => Claim,
): TopicClaims[] {
  const all = topics.map((topic): TopicClaims => ({ topic, latest: [...topic.owners], disputes: new Map() }));
  const byName = new Map(all.map((claims) => [claims.topic.name, claims]));
  const byBytes = new BytesCache((reader) => byName.get(reader.text(reader.remaining)));
  for (const member of members) {
    const { partitions, generation } = claimOf(member.subscription);
    member.generation = generation;
    if (partitions) readClaim(member, partitions, byBytes);
  }
  return all;
}

function readClaim(member: ClassicMember, reader: Reader, topics: BytesCache<TopicClaims | undefined>): void {
  for (let left = readCount(reader); left > 0; left--) {
    const claims = topics.read(reader, reader.int16());
    for (let count = readCount(reader); count > 0; count--) {
      const partition = reader.int32();
      if (!claims || partition < 0 || partition >= claims.latest.length) continue;
      const rival = claims.latest[partition];
      if (rival) dispute(claims, partition, member, rival);
      else accept(claims, partition, member);
    }
  }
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
