// Members that were refused or exited with an error: `duplicate-instance-id`, `refused-member` and `failed-member`.
import { CLIENTS } from "../../model/clients.ts";
import type { Scenario } from "../../model/scenario.ts";
import { groupBy } from "../../util/collections.ts";
import { refusalBehind } from "../attribution/faults.ts";
import { during, type MemberProcess, ofType } from "../observations/processes.ts";
import { isClassic } from "../symptoms/membership.ts";
import { sessionTimer } from "../symptoms/timers.ts";
import { listed } from "../wording.ts";
import { consumerOf, nameFor } from "./advice.ts";
import { kafkaLog } from "./kafka-log.ts";
import { describeTimer } from "./phrases.ts";
import { describeDeploys } from "./proposals.ts";
import { type Advice, eventOccurrence, findingRule } from "./rule.ts";

const KIND_BY_REASON = {
  "id-not-released": "duplicate-instance-id",
  "id-taken-over": "duplicate-instance-id",
  "id-in-use": "duplicate-instance-id",
  "no-common-assignor": "refused-member",
  "upgrade-forbidden": "refused-member",
  "group-full": "refused-member",
  refused: "refused-member",
  "commit-failed": "failed-member",
  uncaught: "failed-member",
} as const;

type Reason = keyof typeof KIND_BY_REASON;

const STRATEGY = "partition.assignment.strategy";
const POLICY = "group.consumer.migration.policy";

const SETTING_BEHIND_ERROR: [RegExp, string][] = [
  [/^INVALID_SESSION_TIMEOUT/, "session.timeout.ms"],
  [/^UNSUPPORTED_ASSIGNOR/, "group.remote.assignor"],
  [/^NoOffsetForPartition/, "auto.offset.reset"],
];

/** `rival` is the other process with the same instance id. */
function reasonFor(error: string, proc: MemberProcess, rival: MemberProcess | undefined, policy: string): Reason {
  if (error === "UNRELEASED_INSTANCE_ID" && rival && rival.endMs <= proc.startMs) return "id-not-released";
  if (error === "FENCED_INSTANCE_ID") return "id-taken-over";
  if (error.endsWith("_INSTANCE_ID")) return "id-in-use";
  if (error === "INCONSISTENT_GROUP_PROTOCOL") return "no-common-assignor";
  if (error === "GROUP_ID_NOT_FOUND" && (policy === "disabled" || policy === "downgrade")) return "upgrade-forbidden";
  if (error === "GROUP_MAX_SIZE_REACHED") return "group-full";
  if (/^(CommitFailed|RebalanceInProgress|RetriableCommitFailed|Timeout)Exception$/.test(error)) return "commit-failed";
  // The coordinator's errors are written in capitals, and a client's exceptions are not.
  return /^[A-Z_]+$/.test(error) ? "refused" : "uncaught";
}

export const failedMember = findingRule({
  detect({ observed, scenario, processes }) {
    const failures = observed.processes.flatMap((proc) =>
      [...ofType(proc.events, "fatal"), ...ofType(proc.events, "join-refused")]
        .filter((each) => !refusalBehind(each, proc, processes))
        .map((each) => ({ ...each, proc })),
    );
    return [...groupBy(failures, ({ error }) => error).values()].map((all) => {
      const { proc, error, atMs, type } = all[0] as (typeof all)[number];
      const id = proc.settings["group.instance.id"];
      const rival = observed.processes.findLast(
        (other) =>
          other !== proc &&
          other.settings["group.instance.id"] === id &&
          (other.admissions[0]?.atMs ?? Infinity) <= atMs,
      );
      const reason = reasonFor(error, proc, rival, scenario.coordinator[POLICY]);
      const rivalStep = reason === "id-taken-over" ? rival?.step : null;
      return {
        kind: KIND_BY_REASON[reason],
        occurrences: all.map((each) => ({ ...eventOccurrence(each), steps: [rivalStep ?? each.proc.step] })),
        weight: all.length,
        reason,
        retries: type === "join-refused",
        member: observed.processes.find(
          (other) => during(other, atMs) && other.admissions.some((each) => each.atMs <= atMs),
        ),
        proc,
        error,
        rival: rival?.member,
        rivalSession: sessionTimer(rival ?? proc, scenario),
        assignor: ofType(observed.events, "generation-reached").findLast((event) => event.atMs <= atMs)?.assignor,
        sizeSetting: isClassic(proc) ? ("group.max.size" as const) : ("group.consumer.max.size" as const),
        broker: scenario.coordinator,
      };
    });
  },
  describe({
    reason,
    retries,
    proc,
    error,
    rival = "another process",
    rivalSession,
    assignor,
    sizeSetting,
    broker,
    occurrences,
  }) {
    const id = `group.instance.id "${proc.settings["group.instance.id"]}"`;
    const offered = proc.settings["partition.assignment.strategy"].join(", ");
    const why: Record<Reason, string> = {
      "id-not-released": `its predecessor died without leaving, and keeps ${id} until ${describeTimer(rivalSession)} runs out`,
      "id-taken-over": `${rival} joined with the same ${id}, and Kafka fences the older process`,
      "id-in-use": `${rival} already has ${id}`,
      "no-common-assignor": `no assignor on offer (${offered}) was supported by every member${assignor ? `; the group used ${assignor}` : ""}`,
      "upgrade-forbidden": `the group still had classic members, and the broker's ${POLICY} (${broker[POLICY]}) forbids an upgrade`,
      "group-full": `the group was full at ${sizeSetting}=${broker[sizeSetting]}`,
      refused: "the coordinator does not accept its settings",
      "commit-failed": "the application did not catch the exception of a failed commit",
      uncaught: "nothing caught the error",
    };
    const members = [...new Set(occurrences.flatMap((each) => each.members))];
    const times = occurrences.length > members.length ? `, ${occurrences.length} times in all` : "";
    const outcome = retries ? `${members.length === 1 ? "was" : "were"} refused` : "failed";
    return [
      `${listed(members)} ${outcome} with ${error}${times}: ${why[reason]}.`,
      retries ? "This client keeps trying, and reads nothing until it is admitted." : null,
    ];
  },
  advise: ({ reason, error, proc, member, sizeSetting }, { scenario }) => [
    reason === "no-common-assignor"
      ? changeAssignor(proc, member ?? proc, scenario)
      : adviceFor(reason, error, proc, sizeSetting),
  ],
  kafkaLog({ kind, reason, proc }) {
    if (reason === "no-common-assignor") return kafkaLog("noCommonAssignor", proc);
    return kafkaLog(kind === "duplicate-instance-id" ? "duplicateId" : "none", proc);
  },
});

/** `member` was in the group when `proc` was refused. */
function changeAssignor(proc: MemberProcess, member: MemberProcess, scenario: Scenario): Advice {
  const setting = nameFor(proc, STRATEGY);
  if (CLIENTS[proc.client].ownProtocolName !== CLIENTS[member.client].ownProtocolName)
    return [
      "KafkaJS has its own name for its assignor, so it cannot share a group with another client. Stop all the old members before the new ones start.",
    ];
  if (!proc.source.knowsCode) {
    const text =
      "Change assignors in two deploys: first list both the new one and the old, then drop the old. librdkafka cannot list eager and cooperative assignors together, so for that change stop the whole group first.";
    return [text, setting];
  }
  const before = { ...consumerOf(member, scenario), client: proc.client };
  const order = describeDeploys(before, { [STRATEGY]: proc.settings[STRATEGY] });
  return [order ?? "Give all members an assignor in common.", setting];
}

function adviceFor(reason: Reason, error: string, proc: MemberProcess, sizeSetting: string): Advice {
  switch (reason) {
    case "id-not-released":
      return [
        "After a crash, keep restarting the member until the old session has ended; only a clean close frees the id sooner.",
      ];
    case "id-taken-over":
    case "id-in-use":
      return [
        "Give every running consumer its own group.instance.id, and stop the old process before its replacement starts.",
        "group.instance.id",
      ];
    case "upgrade-forbidden":
      return [`Set ${POLICY}=bidirectional, or stop every member before the change of protocol.`, POLICY];
    case "group-full":
      return [`Run fewer members, or raise the broker's ${sizeSetting}.`, sizeSetting];
    case "commit-failed":
      return [
        "Catch the exception and poll again: the consumer recovers by itself, and the records are delivered again.",
      ];
    default: {
      const setting = SETTING_BEHIND_ERROR.find(([pattern]) => pattern.test(error))?.[1];
      return setting
        ? [`It cannot run until ${nameFor(proc, setting)} is changed.`, nameFor(proc, setting)]
        : ["A restart may fail in the same way: fix the cause first."];
    }
  }
}
