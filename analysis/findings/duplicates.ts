// The four findings about records that were processed twice.
import { partitionName } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { appOf } from "../attribution/root-causes.ts";
import { type Drain, drainsOf } from "../observations/drains.ts";
import type { Holding } from "../observations/ownership.ts";
import { during, type MemberProcess, ofType } from "../observations/processes.ts";
import type { Duplicates } from "../observations/records.ts";
import { lengthWithin } from "../observations/window.ts";
import { between } from "../sorted.ts";
import { isClassic } from "../symptoms/membership.ts";
import { duration, listed, plural } from "../wording.ts";
import { clientLog, kafkaLog } from "./kafka-log.ts";
import { eventOccurrence, findingRule } from "./rule.ts";

/** A member that wakes needs a round trip to learn of its eviction. So short an overlap is harmless without duplicates. */
const BRIEF_OVERLAP_MS = 500;

function nameOf({ topic, partition }: { topic: string; partition: number }): string {
  return partitionName(topic, partition);
}

function countOf(duplicates: Duplicates[]): number {
  return sum(duplicates.map(({ count }) => count));
}

function wereProcessedTwice(count: number): string {
  return `${plural(count, "record")} ${count === 1 ? "was" : "were"} processed twice`;
}

function measuredDuplicates({ observed, window }: ExplainedGroup, acrossGroups: boolean): Duplicates[] {
  return observed.records.duplicates.filter((each) => each.atMs >= window.fromMs && each.acrossGroups === acrossGroups);
}

/**
 * The duplicates within the group. `byZombie` is set if either member still held the partition after losing it, and
 * `revokedFrom` if the first member gave it up in its revoke callback. `drain` is set if its workers had unfinished
 * records then. Only the lab's members report those things.
 */
function classify(
  group: ExplainedGroup,
): (Duplicates & { byZombie: boolean; revokedFrom: MemberProcess | null; drain: Drain | null })[] {
  const { ownership, source } = group.observed;
  const duplicates = source.seesMemberState ? measuredDuplicates(group, false) : [];
  if (duplicates.length === 0) return [];
  const [overlaps, holdings] = [groupBy(ownership.overlaps, nameOf), groupBy(ownership.holdings, nameOf)];
  return duplicates.map((each) => {
    const name = nameOf(each);
    const both = [each.before, { member: each.member, startMs: each.atMs }].flatMap(
      ({ member, startMs }) =>
        holdings.get(name)?.findLast((held) => held.proc.member === member && held.startMs <= startMs) ?? [],
    );
    const stale = (held: Holding): boolean =>
      overlaps.get(name)?.some(({ processes, startMs }) => processes[0] === held.proc && during(held, startMs)) ??
      false;
    const revoked = both[0]?.revoked ? both[0] : null;
    const drain = revoked && unfinishedDrainAt(revoked, group);
    return { ...each, byZombie: both.some(stale), revokedFrom: revoked?.proc ?? null, drain };
  });
}

/** The drain in which the member gave this partition up, if it ran out or got the member evicted. */
function unfinishedDrainAt({ proc, endMs }: Holding, { scenario, evictions }: ExplainedGroup): Drain | null {
  if (appOf(proc, scenario)?.workers?.commit !== "finished") return null;
  const callback = ofType(between(proc.events, endMs, Infinity), "callback-ended")[0];
  const drain = drainsOf(proc).findLast(({ startMs, isShutdown }) =>
    isShutdown ? startMs <= endMs : startMs >= endMs && startMs <= (callback?.atMs ?? Infinity),
  );
  if (!drain) return null;
  const evicted = evictions.some((each) => each.proc === proc && during(drain, each.removal.atMs));
  return drain.left || evicted ? drain : null;
}

export function duplicatesAfterDrains(group: ExplainedGroup): { drain: Drain; count: number }[] {
  return classify(group).flatMap(({ byZombie, drain, count }) => (drain?.left && !byZombie ? { drain, count } : []));
}

export const zombieOverlap = findingRule({
  detect(group) {
    const { observed, window } = group;
    // The member whose claim came first is the zombie.
    const overlaps = (observed.source.seesMemberState ? observed.ownership.overlaps : [])
      .map((each) => ({ ...each, zombie: each.processes[0] as MemberProcess, lengthMs: lengthWithin(each, window) }))
      .filter(({ lengthMs }) => lengthMs > 0);
    const longest = highest(overlaps, ({ lengthMs }) => lengthMs);
    if (!longest) return [];
    const count = countOf(classify(group).filter(({ byZombie }) => byZombie));
    if (count === 0 && longest.lengthMs < BRIEF_OVERLAP_MS) return [];
    // The overlaps of one zombie's partitions end together, and count as one occurrence.
    const occurrences = [...groupBy(overlaps, ({ zombie, endMs }) => `${zombie.member} ${endMs}`).values()]
      .flatMap((together) => together.slice(0, 1))
      .map(({ zombie, startMs, endMs }) => ({ members: [zombie.member], startMs, endMs, steps: [] }));
    const partitions = new Set(overlaps.map(nameOf)).size;
    return [{ kind: "zombie-overlap", occurrences, weight: count, count, longest, partitions }];
  },
  describe: ({ longest, occurrences, partitions, count }) => [
    `For up to ${duration(longest.lengthMs)}, ${listed(occurrences.flatMap(({ members }) => members))} still held ${plural(partitions, "partition")} that the group had given to others.`,
    count > 0 ? `${wereProcessedTwice(count)}.` : "This time no record was processed twice.",
  ],
  advise: () => [
    [
      "Kafka refuses the commits of a member that has lost its partitions, but that member can still fetch and process records. No timeout prevents this. Make processing idempotent, or write results and offsets in one transaction.",
    ],
  ],
  kafkaLog: ({ longest }) => kafkaLog("lost", longest.zombie),
});

export const duplicatesOnRevoke = findingRule({
  detect(group) {
    const duplicates = classify(group).flatMap(({ byZombie, revokedFrom: proc, ...each }) =>
      proc && !byZombie && !each.drain ? [{ ...each, proc, member: proc.member }] : [],
    );
    const [proc, count] = [duplicates.at(-1)?.proc, countOf(duplicates)];
    const occurrences = duplicates.map(eventOccurrence);
    return proc ? [{ kind: "duplicates-on-revoke", occurrences, weight: count, count, proc }] : [];
  },
  describe: ({ count, proc }) => [
    `${wereProcessedTwice(count)}, because partitions were revoked before their progress was committed.`,
    isClassic(proc) ? "A commit fails while its member is joining." : null,
  ],
  advise: ({ proc }, { scenario }) => [
    appOf(proc, scenario)?.commitOnRevoke
      ? ["The commit in onPartitionsRevoked failed too, so make processing idempotent."]
      : ["Commit synchronously in onPartitionsRevoked (commitOnRevoke in a scenario)."],
  ],
  kafkaLog: ({ proc }) => clientLog(proc, ["Revoke previously assigned partitions"]),
});

export const duplicatesAcrossGroups = findingRule({
  detect(group) {
    const duplicates = measuredDuplicates(group, true);
    const [occurrences, count] = [duplicates.map(eventOccurrence), countOf(duplicates)];
    return count > 0 ? [{ kind: "duplicates-across-groups", occurrences, weight: count, count }] : [];
  },
  describe: ({ count }) => [
    `${wereProcessedTwice(count)}, once under another group.id: groups share neither offsets nor partitions.`,
  ],
  advise: () => [
    [
      "Stop the old group, copy its offsets to the new one (kafka-consumer-groups --reset-offsets), and only then start the new group.",
      "group.id",
    ],
  ],
});

/** The duplicates of a user's client. Its acks show them, but not why they happened. */
export const repeatedRecords = findingRule({
  detect(group) {
    const { source, records } = group.observed;
    const duplicates = !source.seesMemberState && records.known ? measuredDuplicates(group, false) : [];
    const [occurrences, count] = [duplicates.map(eventOccurrence), countOf(duplicates)];
    return count > 0 ? [{ kind: "repeated-records", occurrences, weight: count, count, duplicates }] : [];
  },
  describe({ count, duplicates }) {
    const [first, again] = [duplicates.map(({ before }) => before.member), duplicates.map(({ member }) => member)];
    return [
      `${plural(count, "record")} that ${listed(first)} had finished ${count === 1 ? "was" : "were"} processed again by ${listed(again)}.`,
    ];
  },
  advise: () => [
    [
      "When a partition moves, its new owner reads the uncommitted records again. Commit more often and on revocation, and make processing idempotent.",
    ],
  ],
});
