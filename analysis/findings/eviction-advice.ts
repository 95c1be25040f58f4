// What to do about an eviction, for each kind of cause.
import { lacksHeartbeatThread } from "../../model/clients.ts";
import type { ExplainedEviction, ExplainedGroup } from "../attribution/explained-group.ts";
import { categoryOf } from "../attribution/faults.ts";
import { drainsOf } from "../observations/drains.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { dynamicMembership } from "../remedies/membership.ts";
import { sessionCovering, shorterFetchWait } from "../remedies/timers.ts";
import { fetchCanOutlastSession } from "../symptoms/activity.ts";
import { isClassic, isStatic } from "../symptoms/membership.ts";
import { costOf } from "../symptoms/symptoms.ts";
import { duration } from "../wording.ts";
import { CLEAR_GAIN, nameFor, propose, shorterSession } from "./advice.ts";
import { quickerBatch } from "./load-advice.ts";
import { partitionsPerMember, staticIfCheaper } from "./protocol-advice.ts";
import { type Advice, isProposal } from "./rule.ts";
import { interruptionBy, outlast } from "./timer-advice.ts";
import { finishableDrain } from "./worker-advice.ts";
import { workloadOf } from "./workload.ts";

export type EvictionCause =
  | "crash"
  | "dead-leader"
  | "static-not-back"
  | "long-pause"
  | "cut-off"
  | "blocked-application"
  | "slow-batch"
  | "slow-callback"
  | "slow-retries"
  | "slow-drain"
  | "poison-record"
  | "unexplained-eviction";

export function hadExited({ proc, removal }: ExplainedEviction): boolean {
  return proc.endMs <= removal.atMs;
}

export function evictionAdvice(
  cause: EvictionCause,
  eviction: ExplainedEviction,
  group: ExplainedGroup,
): (Advice | null)[] {
  const { proc, timer, kind, fault } = eviction;
  const interruption = interruptionBy(fault, proc);
  const slowsLink = fault !== null && categoryOf(fault) === "slows-link";
  const survive = (goal: string, silentMs = interruption.silentMs): Advice | null => {
    return outlast(
      goal,
      proc,
      { ...interruption, silentMs, expired: kind, byBatch: cause === "slow-batch" || cause === "slow-retries" },
      group,
    );
  };
  const heartbeatInWork: Advice | null = lacksHeartbeatThread(proc.client)
    ? ["This client sends heartbeats only between records: call heartbeat() during long work."]
    : null;
  switch (cause) {
    case "crash":
      return exitAdvice(eviction, group);
    case "dead-leader":
      return hadExited(eviction) ? exitAdvice(eviction, group) : [survive("To keep such a leader in the group")];
    case "static-not-back":
      return staticAdvice(eviction, group);
    case "long-pause":
      return [
        ["Shorten the pause: check the heap size, the garbage collector and CPU limits."],
        survive("To keep the member in the group through such a pause instead"),
      ];
    case "cut-off":
      if (slowsLink) return [["Fix the network problem."], survive("To keep a member with such a link in the group")];
      if (interruption.blockedMs === Infinity)
        return [["The link never came back, so the eviction was right. No timeout would have prevented it."]];
      return [
        ["The eviction let the others take over, which is what the timeout is for."],
        survive("To keep the member in the group through such a fault instead"),
      ];
    case "blocked-application":
      return [
        [`Set a timeout on the call that blocked, and keep it below ${nameFor(proc, timer.setting)}.`],
        survive("To allow for such a wait instead"),
      ];
    case "slow-batch":
      return [
        quickerBatch(eviction.batch, fault),
        heartbeatInWork,
        survive("To avoid evictions at this processing speed"),
      ];
    case "slow-retries":
      return [quickerBatch(eviction.batch, fault), heartbeatInWork, survive("To allow for such retries instead")];
    case "slow-drain":
      return finishableDrain(proc, group);
    case "slow-callback": {
      // A member that is closing sends no heartbeats during its callback.
      const silentMs = kind === "sessionTimeout" && !heartbeatInWork ? workloadOf(proc, group).callbacksMs : 0;
      return [["Move the slow work out of the callback."], survive("To allow for such a callback instead", silentMs)];
    }
    case "poison-record":
      return [
        ["Put a time limit on each record, and move one that exceeds it to a dead-letter topic."],
        heartbeatInWork,
        survive("To allow for such a record instead"),
      ];
    case "unexplained-eviction":
      if (!proc.source.seesMemberState) return userClientAdvice(eviction, group);
      if (fetchCanOutlastSession(proc)) {
        const goal = "To send heartbeats in time";
        return [
          ["This client sends no heartbeat while a fetch waits for records."],
          propose(goal, proc, group.scenario, shorterFetchWait) ?? survive(goal),
        ];
      }
      return [
        [
          "No fault, slow batch or slow callback explains it alone. Look at all that the application does between polls.",
        ],
        survive("To give it more time"),
      ];
  }
}

/** The lab cannot see inside a user's client, but the time until it came back says how long a timeout it needs. */
function userClientAdvice({ proc, kind, removal, timer }: ExplainedEviction, group: ExplainedGroup): (Advice | null)[] {
  const between = kind === "maxPoll" ? "polls" : "heartbeats";
  const backMs = proc.admissions.find(({ atMs }) => atMs > removal.atMs)?.atMs ?? Infinity;
  const awayMs = backMs - removal.atMs + timer.valueMs;
  const hazard = {
    silentMs: kind === "sessionTimeout" ? awayMs : 0,
    blockedMs: awayMs,
    expired: kind,
  };
  return [
    [
      `The lab injected no fault into this member, and cannot see inside your program. Look for a crash, a long pause or slow work between ${between}.`,
    ],
    outlast("To keep a member in the group through a silence of that length", proc, hazard, group),
  ];
}

function staticAdvice(eviction: ExplainedEviction, group: ExplainedGroup): (Advice | null)[] {
  const { proc, timer } = eviction;
  const { scenario, observed, window } = group;
  const leaveAtOnce = propose(
    "To reassign a member's partitions as soon as it closes",
    proc,
    scenario,
    dynamicMembership,
  );
  const next = observed.processes.find(
    (each) => each.startMs >= proc.endMs && each.settings["group.instance.id"] === proc.settings["group.instance.id"],
  );
  if (next) {
    const backMs = (next.admissions[0]?.atMs ?? Infinity) - proc.endMs;
    // Without an id, a restart costs what it did here, less the wait for the session.
    const perMs = partitionsPerMember(group) / 1000;
    const dynamic = costOf(group.rebalancesOf([eviction]), window).pausedPartitionSeconds - perMs * timer.valueMs;
    if (perMs * backMs >= dynamic) return [leaveAtOnce];
    const goal = `To let the member keep its partitions through a restart of ${duration(backMs)}`;
    return [propose(goal, proc, scenario, (consumer) => sessionCovering(consumer, backMs))];
  }
  if (scenario.pools.find(({ name }) => name === proc.pool)?.names === "fresh")
    return [
      ["Each replacement has a new group.instance.id, so none of them replaces the old member in the group."],
      leaveAtOnce,
    ];
  return [
    [
      "A static member stays in the group when it closes. If it will not come back, remove it with the admin client's removeMembersFromConsumerGroup.",
    ],
  ];
}

function exitAdvice({ proc, timer }: ExplainedEviction, group: ExplainedGroup): (Advice | null)[] {
  // A restarted dynamic member is a new member, so the rebalance that it triggers waits for its old process.
  const backMs = group.processes.of(proc.member)[proc.incarnation + 1]?.admissions[0]?.atMs ?? Infinity;
  const downMs = backMs - proc.endMs;
  const wasBackEarly = isClassic(proc) && !isStatic(proc) && downMs < CLEAR_GAIN * timer.valueMs;
  const goStatic = wasBackEarly ? staticIfCheaper(proc, group) : null;
  return [
    wasBackEarly
      ? [`It was back ${duration(downMs)} after it died, but as a new member, and the group waited for the old one.`]
      : null,
    goStatic,
    [howToClose(proc)],
    goStatic && isProposal(goStatic) ? null : shorterSession(proc, group),
  ];
}

function howToClose(proc: MemberProcess): string {
  const [first, second] = proc.signals;
  if (first?.fault.do === "stop")
    return second
      ? `It was killed before it had closed: give it a grace period that outlasts ${drainsOf(proc).length > 0 ? "its drain" : "a batch"}.`
      : "It closed, but its request to leave did not reach the coordinator.";
  if (isStatic(proc) && isClassic(proc))
    return "A static member that is restarted within its session takes its partitions back with no rebalance.";
  const gain = isStatic(proc)
    ? "only then can a new process replace it before the session ends"
    : "it then leaves the group at once";
  return `Where the stop is planned, send SIGTERM and close the consumer: ${gain}.`;
}
