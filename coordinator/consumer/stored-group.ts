// A consumer group is stored as one record for the group and two for each member, so that each write is small.
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { MemberRecord } from "./member-record.ts";
import type { ResolvedRegexes } from "./subscriptions.ts";

export const GROUP_KEY = "consumer";
const MEMBER_PREFIX = "member/";

export const memberKey = (memberId: string): string => `${MEMBER_PREFIX}${memberId}`;
export const targetKey = (memberId: string): string => `target/${memberId}`;

export interface GroupRecord {
  groupEpoch: number;
  assignmentEpoch: number;
  /** Null lets the next target be computed at once. */
  assignedAtMs: number | null;
  /** The partition counts when the group epoch was last raised. Null after an upgrade, which uses the current ones. */
  partitionCounts: [topic: string, count: number][] | null;
  regexes: ResolvedRegexes | null;
}

export interface GroupImage {
  group: GroupRecord;
  members: { record: MemberRecord; target: TopicPartitions }[];
}

export function imageAt(epoch: number, members: GroupImage["members"]): GroupImage {
  const group = { groupEpoch: epoch, assignmentEpoch: epoch, assignedAtMs: null, partitionCounts: null, regexes: null };
  return { group, members };
}

export function readImage(entries: Map<string, unknown>): GroupImage | null {
  const group = entries.get(GROUP_KEY) as GroupRecord | undefined;
  if (!group) return null;
  const members = [...entries]
    .filter(([key]) => key.startsWith(MEMBER_PREFIX))
    .map(([, value]) => {
      const record = value as MemberRecord;
      return { record, target: (entries.get(targetKey(record.memberId)) ?? []) as TopicPartitions };
    });
  return { group, members };
}
