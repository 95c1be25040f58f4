// Findings about an uneven assignment at the end of the run.
import { countPartitions } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { assignor, cooperativeSticky, serverAssignor } from "../remedies/membership.ts";
import { type Consumer, type Remedy, usesClassic } from "../remedies/remedy.ts";
import { listed, number, plural } from "../wording.ts";
import { consumerOf } from "./advice.ts";
import { whyNotMoreMembers } from "./overloads.ts";
import { findingRule, type Occurrence } from "./rule.ts";

interface Share {
  proc: MemberProcess;
  /** The consumer's own name, if its process runs several. */
  name: string;
  count: number;
}

/** Empty if the group has not settled, since an assignment is uneven for a moment between two rebalances. */
function finalShares({ observed, processes }: ExplainedGroup): Share[] {
  if (ofType(observed.events, "group-state").at(-1)?.state !== "Stable" || observed.unownedPartitions !== 0) return [];
  return observed.assignment.flatMap(({ member, consumer, alive, partitions }) => {
    const proc = processes.at(member, Infinity);
    return alive && proc ? [{ proc, name: consumer ?? member, count: countPartitions(partitions) }] : [];
  });
}

function sinceLastRebalance({ rebalances, window }: ExplainedGroup, members: string[]): Occurrence[] {
  const last = rebalances.at(-1);
  return [{ members, startMs: last?.endMs ?? window.fromMs, endMs: Infinity, steps: [last?.rootCause?.step] }];
}

/** The assignors that this client has and that would spread the partitions more evenly, the smallest change first. */
function evenerAssignors(consumer: Consumer, present: string): Remedy[] {
  if (!usesClassic(consumer))
    return present === "range" ? [serverAssignor(consumer, "uniform")].flatMap((each) => each ?? []) : [];
  const eager =
    present === "range"
      ? assignor(consumer, "roundrobin")
      : present === "roundrobin"
        ? assignor(consumer, "sticky")
        : null;
  return eager ? [eager, cooperativeSticky(consumer)].flatMap((each) => each ?? []) : [];
}

export const skew = findingRule({
  detect(group) {
    // Members with different subscriptions may rightly have different shares.
    const peerGroups = groupBy(finalShares(group), ({ proc }) => proc.topics.toSorted().join());
    const spreads = [...peerGroups.values()].map((peers) => ({
      most: highest(peers, ({ count }) => count) as Share,
      least: highest(peers, ({ count }) => -count) as Share,
    }));
    const widest = highest(spreads, ({ most, least }) => most.count - least.count);
    if (!widest || widest.most.count - widest.least.count < 2) return [];
    const present = ofType(group.observed.events, "generation-reached").at(-1)?.assignor ?? "";
    const consumer = consumerOf(widest.most.proc, group.scenario);
    const remedies = evenerAssignors(consumer, present);
    const occurrences = sinceLastRebalance(group, [widest.most.proc.member, widest.least.proc.member]);
    return remedies.length > 0 ? [{ kind: "skew", occurrences, present, consumer, remedies, ...widest }] : [];
  },
  describe: ({ most, least, present }) => [
    `${most.name} owns ${plural(most.count, "partition")} and ${least.name} ${least.count === 0 ? "none" : `only ${least.count}`}, with the same subscription.`,
    present === "range"
      ? "The range assignor divides each topic separately, and gives the leftover partitions of every topic to the same members."
      : null,
  ],
  advise: ({ present, consumer, remedies }) => [
    // If another finding advises cooperative-sticky, that evens the shares out too.
    { goal: "To even out the members' shares", consumer, remedies, givesWay: true },
    present === "range" ? ["An application that joins topics by partition number must keep range."] : null,
  ],
});

export const idleMembers = findingRule({
  detect(group) {
    const shares = finalShares(group);
    const idle = shares.filter(({ count }) => count === 0);
    const topics = new Set(idle.flatMap(({ proc }) => proc.topics));
    const subscribers = shares.filter(({ proc }) => proc.topics.some((topic) => topics.has(topic))).length;
    const partitions = sum(group.topicsAt(topics, Infinity).map((topic) => topic.partitions));
    if (idle.length === 0 || subscribers <= partitions) return [];
    const members = idle.map(({ name }) => name);
    const occurrences = sinceLastRebalance(
      group,
      idle.map(({ proc }) => proc.member),
    );
    return [{ kind: "idle-members", occurrences, members, subscribers, partitions }];
  },
  describe: ({ members, subscribers, partitions }) => [
    `${plural(members.length, "member")} (${listed(members)}) ${members.length === 1 ? "has" : "have"} nothing to read: ${number(subscribers)} members share ${plural(partitions, "partition")}, and a partition has one owner.`,
  ],
  advise({ partitions }, group) {
    const standbys = "the idle ones serve only as standbys, and each takes part in rebalances.";
    const reason = whyNotMoreMembers(group);
    if (reason) return [[`More partitions would not help, since ${reason}. So ${standbys}`]];
    return [[`More than ${plural(partitions, "member")} help only if you add partitions.`], [`Until then ${standbys}`]];
  },
});
