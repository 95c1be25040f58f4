// Partitions that had no running owner when the run ended.
import { CLIENTS } from "../../model/clients.ts";
import { highest } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { describeFault } from "../attribution/root-causes.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { isClassic, isStatic } from "../symptoms/membership.ts";
import { sessionTimer, type TimerSetting } from "../symptoms/timers.ts";
import { duration, listed, plural } from "../wording.ts";
import { quickerRefresh, shorterSession } from "./advice.ts";
import { describeTimer } from "./phrases.ts";
import { type Advice, findingRule, type Occurrence } from "./rule.ts";

type Reason = Omit<Occurrence, "endMs"> &
  (
    | {
        is: "nobody-running" | "static-restart" | "other-topics" | "rebalancing" | "gaps" | "not-told" | "not-taken-up";
      }
    | { is: "dead-owner"; proc: MemberProcess; session: TimerSetting }
    | { is: "unnoticed-growth" | "absorbed-growth"; proc: MemberProcess; topic: string }
  );

function findReason(group: ExplainedGroup): Reason {
  const { observed, runningAtEnd, processes, rebalances, topicGrowths, scenario, window } = group;
  const [running] = runningAtEnd;
  const deadOwners = observed.assignment
    .filter(({ alive, partitions }) => !alive && partitions.length > 0)
    .flatMap(({ member }) => processes.of(member).findLast(({ endMs }) => endMs < Infinity) ?? []);
  const gone = running ? deadOwners : observed.processes;
  const latest = highest(gone, ({ endMs }) => endMs);
  if (latest) {
    const steps = gone.map(({ signals }) => signals[0]?.step);
    const exits = { startMs: latest.endMs, steps, members: gone.map(({ member }) => member) };
    if (!running) return { is: "nobody-running", ...exits };
    return { is: "dead-owner", proc: latest, session: sessionTimer(latest, scenario), ...exits };
  }
  const last = rebalances.at(-1);
  const settledMs = last ? (last.endMs ?? Infinity) : window.fromMs;
  const growth = topicGrowths.at(-1);
  if (running && growth && growth.atMs >= settledMs) {
    const { topic, atMs, step } = growth;
    // A leader that restarts after the growth takes the new partition count for the one that was assigned.
    const leader = ofType(observed.events, "generation-reached").at(-1)?.leader;
    const absorbed = runningAtEnd.some((proc) => proc.member === leader && isStatic(proc) && proc.startMs > atMs);
    return {
      is: absorbed ? "absorbed-growth" : "unnoticed-growth",
      proc: running,
      topic,
      startMs: atMs,
      steps: [step],
      members: [],
    };
  }
  const resubscribed = runningAtEnd.filter((proc) => {
    const before = processes.of(proc.member)[proc.incarnation - 1];
    const hasNewTopic = proc.topics.some((topic) => before?.topics.includes(topic) === false);
    return isClassic(proc) && isStatic(proc) && proc.startMs >= settledMs && hasNewTopic;
  });
  if (resubscribed[0]) {
    const [steps, members] = [resubscribed.map(({ step }) => step), resubscribed.map(({ member }) => member)];
    return { is: "static-restart", startMs: resubscribed[0].startMs, steps, members };
  }
  const states = ofType(observed.events, "group-state");
  const since = { startMs: last?.startMs ?? window.fromMs, steps: [last?.rootCause?.step] };
  if (states.at(-1)?.state !== "Stable") return { is: "rebalancing", ...since, members: [] };
  const subscriptions = new Set(runningAtEnd.map(({ topics }) => topics.toSorted().join()));
  if (subscriptions.size > 1 && runningAtEnd.some(({ client }) => CLIENTS[client].assignsLeadersTopics))
    return { is: "other-topics", ...since, members: [] };
  const members = observed.unaware.map(({ member }) => member);
  // A group that went back from KIP-848 to the classic protocol may never tell its members of their last grants.
  const downgraded = states.some(({ protocol }) => protocol === "consumer") && observed.unaware.some(isClassic);
  return { is: members.length === 0 ? "gaps" : downgraded ? "not-told" : "not-taken-up", ...since, members };
}

function describeReason(reason: Reason): string {
  switch (reason.is) {
    case "nobody-running":
      return "no member is running";
    case "dead-owner": {
      const [signal] = reason.proc.signals;
      return `${reason.proc.member} ${signal ? describeFault(signal) : "failed"}, and keeps its share until ${describeTimer(reason.session)} runs out`;
    }
    case "unnoticed-growth":
      return `${reason.topic} grew at ${duration(reason.startMs)}, and the group has not noticed`;
    case "absorbed-growth":
      return `${reason.topic} grew at ${duration(reason.startMs)}, and the static leader restarted before it had noticed. A static restart causes no rebalance, and the new process sees no change`;
    case "other-topics":
      return "the members subscribe to different topics, and a KafkaJS leader assigns only its own topics, and assigns them to all members";
    case "static-restart":
      return "static members came back with a new topic, and a static restart causes no rebalance";
    case "rebalancing":
      return "the group was still rebalancing";
    case "gaps":
      return "the group was Stable, but its assignment left partitions out";
    default:
      return `the group was Stable, but ${listed(reason.members)} had not ${reason.is === "not-told" ? "been told of" : "yet taken up"} all that the coordinator had granted`;
  }
}

export const unownedPartitions = findingRule({
  detect(group) {
    const count = group.observed.unownedPartitions;
    // It is normal for a standing lab to have no clients.
    const unused = group.scenario.standing && group.runningAtEnd.length === 0;
    // If a user's program never joined this group, the verdict says so, and a longer run would not help.
    const neverJoined = !group.observed.source.knowsCode && ofType(group.observed.events, "member-added").length === 0;
    if (count === 0 || !group.window.whole || unused || neverJoined) return [];
    const reason = findReason(group);
    // Callbacks that evict keep a group rebalancing, and their own finding says so.
    const isUnsettled = reason.is === "rebalancing" || reason.is === "not-taken-up";
    if (isUnsettled && group.evictions.at(-1)?.callback) return [];
    return [{ kind: "unowned-partitions", occurrences: [{ ...reason, endMs: Infinity }], count, reason }];
  },
  describe: ({ count, reason }) => [
    `When the run ended, ${plural(count, "partition")} had no running owner: ${describeReason(reason)}.`,
  ],
  advise({ reason }, group) {
    const wait: Advice = ["Let the run go on for longer to see the recovery."];
    const inJava = group.runningAtEnd.some((proc) => proc.client === "java" && isClassic(proc));
    const force = `force one rebalance: ${inJava ? "call enforceRebalance(), or " : ""}start one more member.`;
    if (reason.is === "nobody-running") return [["Start a member, and have crashed ones restarted."]];
    if (reason.is === "dead-owner") return [shorterSession(reason.proc, group) ?? wait];
    if (reason.is === "unnoticed-growth") return [quickerRefresh(reason.proc, group.scenario) ?? wait];
    if (reason.is === "absorbed-growth") return [[`No metadata refresh will find them now, so ${force}`]];
    if (reason.is === "other-topics")
      return [["Give every member of the group the same topics, or read the other topics in another group."]];
    if (reason.is === "static-restart") return [[`After a rollout that adds a topic, ${force}`]];
    return [reason.is === "gaps" || reason.is === "not-told" ? [`If it stays so, ${force}`] : wait];
  },
});
