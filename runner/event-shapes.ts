// Checks a stored event's fields, so that a damaged log gives a message and not wrong figures.
import * as z from "zod";
import type { LabEvent } from "../model/events.ts";

const text = z.string();
const number = z.number();
const numbers = z.array(number);
const listOf = (shape: z.ZodRawShape): z.ZodType => z.array(z.object(shape));

const member = { member: text };
const group = { group: text };
const inGroup = { ...member, ...group };
const withId = { ...inGroup, memberId: text };
const partition = { topic: text, partition: number };
const range = { ...partition, from: number, to: number };
const ranges = listOf(range);
const partitions = listOf({ topic: text, partitions: numbers });
const histogram = z.array(z.tuple([number, number]));
const period = { startMs: number, endMs: number };
const timeouts = { sessionTimeoutMs: number, rebalanceTimeoutMs: number };
const topicSize = { topic: text, partitions: number };
const delays = z.object({ totalMs: number, minMs: number, maxMs: number, late: number, histogram });

const scenario = z.object({
  name: text,
  topics: listOf({ name: text, partitions: number, rate: number, backlog: number, batchEveryMs: number }),
  pools: listOf({ name: text, count: number, concurrency: number, config: z.object({ "group.id": text }) }),
  timeline: listOf({ do: text }),
  expect: listOf({ path: text }),
  warmupMs: number.nullable(),
});

/** The fields that figures are computed from. Other fields, and events of other types, are accepted as they are. */
const FIELDS: Partial<Record<LabEvent["type"], z.ZodRawShape>> = {
  "run-started": { formatVersion: number, seed: number, mode: text, network: text, scenario },
  "run-ended": { reason: text, message: text.nullable() },
  "step-added": { step: z.object({ do: text }) },
  "step-fired": { step: number, targets: z.array(text) },
  "process-started": { ...inGroup, pool: text, client: text, topics: z.array(text), step: number.nullable() },
  "process-signalled": { ...member, signal: text, step: number.nullable() },
  "process-exited": { ...member, reason: text },
  "fault-started": { ...member, id: number, step: number, fault: z.object({ do: text }) },
  "fault-ended": { ...member, id: number },
  "topic-changed": { ...topicSize, rate: number },
  "topic-created": topicSize,
  "feed-delayed": { dueMs: number, ranges },
  "offsets-unused": { ...group, ranges },
  "members-sampled": {
    ...group,
    processed: number,
    heartbeatRtt: histogram,
    heartbeatsUnanswered: number,
    commitRtt: histogram,
  },
  "delays-counted": {
    sliceStartsMs: numbers.min(1),
    sharedIds: z.array(z.array(text)),
    topics: listOf({ ...group, topic: text, slices: z.array(delays.nullable()).nullable() }),
  },
  "dependency-sampled": {
    ...group,
    dependency: text,
    startMs: number,
    busyMs: number,
    records: number,
    waitMs: number,
  },
  "lateness-sampled": { lateness: histogram },
  "timer-late": { process: text, dueMs: number, lateMs: number },
  "machine-slept": { sleptMs: number },
  processed: { ...inGroup, ...period, ...range },
  "left-in-hand": { ...inGroup, ...partition, offset: number },
  "left-in-queue": { ...inGroup, ranges },
  "drain-started": { ...inGroup, records: number },
  "drain-ended": { ...inGroup, left: number },
  "in-flight": { ...inGroup, finished: ranges, undecided: ranges },
  verified: { ...group, ranges: ranges.nullable() },
  "records-undecided": { ...group, ranges },
  "slow-batch": {
    ...inGroup,
    ...period,
    records: number,
    meanRecordMs: number,
    slowest: z.object({ ...partition, offset: number, ms: number }),
  },
  "broker-left": { broker: number },
  "broker-joined": { broker: number },
  "group-loaded": { ...group, generation: number, members: listOf({ ...member, memberId: text, ...timeouts }) },
  "group-state": { ...group, state: text, protocol: text },
  "rebalance-triggered": { ...group, cause: text, member: text.nullable() },
  "generation-reached": { ...group, generation: number, members: number, absent: z.array(text) },
  "member-added": { ...withId, ...timeouts },
  "member-removed": { ...withId, reason: text, lastContactMs: number, lastContact: text },
  granted: { ...group, grants: listOf({ ...member, memberId: text, epoch: number, partitions }) },
  exchange: { ...withId, api: text, receivedMs: number, generation: number.nullable(), error: text },
  "commit-accepted": { ...withId, generation: number, partitions },
  "fetch-started": { ...inGroup, positions: listOf({ ...partition, from: number, committed: number }) },
  delivered: { ...member, startMs: number, ranges },
  "offsets-sampled": { ...group, lag: number, commits: number },
  "offsets-final": { ...group, topic: text, committed: numbers, end: numbers },
  joining: { ...inGroup, reason: text },
  assigned: { ...inGroup, partitions },
  revoked: { ...inGroup, partitions },
  lost: { ...inGroup, partitions },
  "callback-ended": { ...inGroup, startMs: number },
  "fetching-stopped": { ...inGroup, partitions },
  positioned: { ...inGroup, partitions, reset: listOf({ ...partition, offset: number }) },
  "poll-expired": { ...inGroup, lastPollMs: number },
  fenced: { ...inGroup, api: text, error: text },
  "commit-failed": { ...inGroup, exception: text, local: z.boolean() },
  disconnected: { ...inGroup, link: text, reason: text },
  fatal: { ...inGroup, error: text },
};

const SHAPES = new Map(Object.entries(FIELDS).map(([type, fields]) => [type, z.object(fields)]));

/** What is wrong with the event's fields, or null if nothing is. */
export function fieldProblemOf(event: LabEvent): string | null {
  const issue = SHAPES.get(event.type)?.safeParse(event).error?.issues[0];
  return issue ? `its field ${issue.path.join(".")} is wrong (${issue.message})` : null;
}
