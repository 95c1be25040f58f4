// Findings about an uneven assignment at the end of the run.
import { CLIENTS } from "../../model/clients.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { isClassic } from "../symptoms/membership.ts";
import { listed, number, plural } from "../wording.ts";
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

/** An assignor that this client has, and that would spread the partitions more evenly. */
function evenerAssignor(proc: MemberProcess, assignor: string): string | undefined {
  if (assignor === "range" && !isClassic(proc)) return "uniform";
  const better = assignor === "range" ? "roundrobin" : assignor === "roundrobin" ? "sticky" : null;
  return CLIENTS[proc.client].assignors.find((name) => name === better);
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
    const assignor = ofType(group.observed.events, "generation-reached").at(-1)?.assignor ?? "";
    const better = evenerAssignor(widest.most.proc, assignor);
    const occurrences = sinceLastRebalance(group, [widest.most.proc.member, widest.least.proc.member]);
    return better ? [{ kind: "skew", occurrences, assignor, better, ...widest }] : [];
  },
  describe: ({ most, least, assignor }) => [
    `${most.name} owns ${plural(most.count, "partition")} and ${least.name} ${least.count === 0 ? "none" : `only ${least.count}`}, with the same subscription.`,
    assignor === "range"
      ? "The range assignor deals out each topic by itself, and the same members get every remainder."
      : null,
  ],
  advise({ assignor, better }) {
    const caveat = assignor === "range" ? ", unless you join topics by partition number, which needs range" : "";
    if (better === "uniform") return [[`Set group.remote.assignor=uniform${caveat}.`, "group.remote.assignor"]];
    const text = `Set partition.assignment.strategy=${better}, which evens out the total${caveat}. Keep ${assignor} second in the list while you roll it out.`;
    return [[text, "partition.assignment.strategy"]];
  },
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
  advise: ({ partitions }) => [
    [`Run at most ${plural(partitions, "member")}, or add partitions.`],
    ["Idle members serve only as standbys, and each takes part in rebalances."],
  ],
});
