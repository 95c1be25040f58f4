// Findings about the assignment that the run ended with.

import { CLIENTS } from "../../model/clients.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { duration, listed, number, plural } from "../wording.ts";
import { isStatic, lowerSession } from "./advice.ts";
import { refreshTip } from "./changes.ts";
import { predicate } from "./culprits.ts";
import type { Dossier } from "./dossier.ts";
import type { Draft, Incident, Tip } from "./draft.ts";
import { isClassic, named, sessionTimer } from "./timers.ts";

interface Share {
  proc: MemberProcess;
  count: number;
}

/** The final assignment dates from the last round. */
function atTheEnd({ rounds, window }: Dossier, members: string[]): Incident[] {
  const last = rounds.at(-1);
  return [{ members, startMs: last?.endMs ?? window.fromMs, endMs: Infinity, steps: [last?.culprit?.step] }];
}

function evenAssignor(proc: MemberProcess, assignor: string | null): Tip | null {
  const caveat = "unless you join topics by partition number, which needs range";
  if (assignor === "range" && !isClassic(proc))
    return [`Set group.remote.assignor=uniform, ${caveat}.`, "group.remote.assignor"];
  const better = assignor === "range" ? "roundrobin" : "sticky";
  if (!["range", "roundrobin"].includes(assignor ?? "") || !CLIENTS[proc.client].assignors.includes(better))
    return null;
  const text = `Set partition.assignment.strategy=${better}, which evens out the total${assignor === "range" ? `, ${caveat}` : ""}.`;
  return [`${text} Keep ${assignor} second in the list while you roll it out.`, "partition.assignment.strategy"];
}

function skewDrafts(dossier: Dossier, shares: Share[]): Draft[] {
  const assignor = ofType(dossier.observed.events, "generation-reached").at(-1)?.assignor ?? null;
  // Members with other subscriptions may rightly have other shares.
  const spreads = [...groupBy(shares, ({ proc }) => proc.topics.toSorted().join()).values()].map((peers) => ({
    most: highest(peers, ({ count }) => count) as Share,
    least: highest(peers, ({ count }) => -count) as Share,
  }));
  const widest = highest(spreads, ({ most, least }) => most.count - least.count);
  if (!widest || widest.most.count - widest.least.count < 2) return [];
  const { most, least } = widest;
  const tip = evenAssignor(most.proc, assignor);
  if (!tip) return [];
  return [
    {
      kind: "skew",
      incidents: atTheEnd(dossier, [most.proc.member, least.proc.member]),
      sentences: [
        `${most.proc.member} owns ${plural(most.count, "partition")} and ${least.proc.member} ${least.count === 0 ? "none" : `only ${least.count}`}, with the same subscription.`,
        assignor === "range"
          ? "The range assignor deals out each topic by itself, and the same members get every remainder."
          : null,
      ],
      tips: [tip],
    },
  ];
}

function idleDrafts(dossier: Dossier, shares: Share[]): Draft[] {
  const idle = shares.flatMap(({ proc, count }) => (count === 0 ? [proc] : []));
  const topics = new Set(idle.flatMap((proc) => proc.topics));
  const rivals = shares.filter(({ proc }) => proc.topics.some((topic) => topics.has(topic))).length;
  const partitions = sum(dossier.topicsAt(topics, Infinity).map((topic) => topic.partitions));
  if (idle.length === 0 || rivals <= partitions) return [];
  const members = idle.map(({ member }) => member);
  return [
    {
      kind: "idle-members",
      incidents: atTheEnd(dossier, members),
      sentences: [
        `${plural(idle.length, "member")} (${listed(members)}) ${idle.length === 1 ? "has" : "have"} nothing to read: ${number(rivals)} members share ${plural(partitions, "partition")}, and a partition has one owner.`,
      ],
      tips: [
        [
          `Run at most ${plural(partitions, "member")}, or add partitions. Idle members serve only as standbys, and each takes part in rebalances.`,
        ],
      ],
    },
  ];
}

type Reason = { why: string; tip: Tip | null; startMs: number; steps: Incident["steps"]; members: string[] };

function whyUnowned(dossier: Dossier): Reason {
  const { observed, living, processes, rounds, growths, scenario, window } = dossier;
  const last = rounds.at(-1);
  const longer: Tip = ["Let the run go on for longer to see the recovery."];
  const dead = observed.assignment
    .filter(({ alive, partitions }) => !alive && partitions.length > 0)
    .flatMap(({ member }) => processes.of(member).findLast(({ endMs }) => endMs < Infinity) ?? []);
  const gone = living.length === 0 ? observed.processes : dead;
  const latest = highest(gone, ({ endMs }) => endMs);
  if (latest) {
    const [signal] = latest.signals;
    const facts = {
      startMs: latest.endMs,
      steps: gone.map(({ signals }) => signals[0]?.step),
      members: gone.map(({ member }) => member),
    };
    if (living.length === 0)
      return { ...facts, why: "no member is running", tip: ["Start a member, and have crashed ones restarted."] };
    const why = `${latest.member} ${signal ? predicate(signal) : "failed"}, and keeps its share until ${named(sessionTimer(latest, scenario))} runs out`;
    return { ...facts, why, tip: lowerSession(latest, scenario) };
  }
  const [any] = living;
  const growth = growths.at(-1);
  const settledMs = last?.endMs ?? window.fromMs;
  if (last?.endMs !== null && any && growth && growth.atMs >= settledMs) {
    const why = `${growth.topic} grew at ${duration(growth.atMs)}, and the group has not noticed`;
    return { why, tip: refreshTip(any) ?? longer, startMs: growth.atMs, steps: [growth.step], members: [] };
  }
  const hidden = living.filter((proc) => {
    const before = processes.of(proc.member)[proc.incarnation - 1];
    return (
      isClassic(proc) &&
      isStatic(proc) &&
      proc.startMs >= settledMs &&
      proc.topics.some((topic) => before?.topics.includes(topic) === false)
    );
  });
  if (last?.endMs !== null && hidden[0]) {
    return {
      why: "static members came back with a new topic, and a static restart causes no rebalance",
      tip: [
        "After a rollout that adds a topic, force one rebalance: call enforceRebalance(), or start one more member.",
      ],
      startMs: hidden[0].startMs,
      steps: hidden.map(({ step }) => step),
      members: hidden.map(({ member }) => member),
    };
  }
  const states = ofType(observed.events, "group-state");
  const facts = { startMs: last?.startMs ?? window.fromMs, steps: [last?.culprit?.step], members: [] };
  if (states.at(-1)?.state !== "Stable") return { ...facts, why: "the group was still rebalancing", tip: longer };
  const force: Tip = ["If it stays so, force one rebalance: call enforceRebalance(), or start one more member."];
  const members = observed.unaware.map(({ member }) => member);
  if (members.length === 0) return { ...facts, why: "the group was Stable on an assignment with gaps", tip: force };
  const downgraded = states.some(({ protocol }) => protocol === "consumer") && observed.unaware.some(isClassic);
  const why = `the group was Stable, but ${listed(members)} had not ${downgraded ? "been told of" : "yet taken up"} all that the coordinator had granted`;
  return { ...facts, members, why, tip: downgraded ? force : longer };
}

function unownedDrafts(dossier: Dossier): Draft[] {
  const count = dossier.observed.unownedPartitions;
  // The clients of a standing lab come and go as they please.
  const deserted = dossier.scenario.standing && dossier.living.length === 0;
  if (count === 0 || !dossier.window.whole || deserted) return [];
  const { why, tip, ...incident } = whyUnowned(dossier);
  return [
    {
      kind: "unowned-partitions",
      incidents: [{ ...incident, endMs: Infinity }],
      sentences: [`When the run ended, ${plural(count, "partition")} had no running owner: ${why}.`],
      tips: [tip],
    },
  ];
}

export function assignmentDrafts(dossier: Dossier): Draft[] {
  const { observed, processes } = dossier;
  const shares = observed.assignment.flatMap(({ member, alive, partitions }) => {
    const proc = processes.at(member, Infinity);
    return alive && proc ? [{ proc, count: countPartitions(partitions) }] : [];
  });
  // Between two rounds an assignment is lopsided for a moment.
  const settled = ofType(observed.events, "group-state").at(-1)?.state === "Stable" && observed.unownedPartitions === 0;
  return [
    ...unownedDrafts(dossier),
    ...(settled ? [...skewDrafts(dossier, shares), ...idleDrafts(dossier, shares)] : []),
  ];
}
