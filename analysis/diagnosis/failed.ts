// Findings about members that died of an error.
import { groupBy } from "../../util/collections.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { listed } from "../wording.ts";
import type { Dossier } from "./dossier.ts";
import type { Draft } from "./draft.ts";
import { forClient, kafkaLog } from "./kafka-log.ts";
import { isClassic, named, sessionTimer } from "./timers.ts";

type Words = Pick<Draft, "kind" | "tips" | "log"> & { why: string; step?: number | null };

/** The other process with this member's instance id. */
function twinOf(proc: MemberProcess, atMs: number, { observed }: Dossier): MemberProcess | undefined {
  const id = proc.settings["group.instance.id"];
  return observed.processes.findLast(
    (other) =>
      other !== proc && other.settings["group.instance.id"] === id && (other.admissions[0]?.atMs ?? Infinity) <= atMs,
  );
}

function twinWords(proc: MemberProcess, error: string, atMs: number, dossier: Dossier): Words {
  const twin = twinOf(proc, atMs, dossier);
  const id = `group.instance.id "${proc.settings["group.instance.id"]}"`;
  const shared = { kind: "duplicate-instance-id", log: kafkaLog("duplicateId", proc) } as const;
  if (error === "UNRELEASED_INSTANCE_ID" && twin && twin.endMs <= proc.startMs) {
    return {
      ...shared,
      why: `its predecessor died without leaving, and keeps ${id} until ${named(sessionTimer(twin, dossier.scenario))} runs out`,
      tips: [
        [
          "After a crash, keep restarting the member until the old session has ended; only a clean close frees the id sooner.",
        ],
      ],
    };
  }
  const other = twin?.member ?? "another process";
  return {
    ...shared,
    why:
      error === "FENCED_INSTANCE_ID"
        ? `${other} joined with the same ${id}, and the newcomer wins`
        : `${other} already has ${id}`,
    tips: [
      [
        "Give every running consumer its own group.instance.id, and stop the old process before its replacement starts.",
        "group.instance.id",
      ],
    ],
    ...(error === "FENCED_INSTANCE_ID" && twin && { step: twin.step }),
  };
}

function wordsFor(proc: MemberProcess, error: string, atMs: number, dossier: Dossier): Words {
  const { settings } = proc;
  if (error.endsWith("_INSTANCE_ID")) return twinWords(proc, error, atMs, dossier);
  if (error === "INCONSISTENT_GROUP_PROTOCOL") {
    const { assignor } =
      ofType(dossier.observed.events, "generation-reached").findLast((event) => event.atMs <= atMs) ?? {};
    const own = settings["partition.assignment.strategy"].join(", ");
    return {
      kind: "refused-member",
      why: `no assignor on offer (${own}) was one that every member had${assignor ? `; the group used ${assignor}` : ""}`,
      tips: [
        [
          `Change assignors in two rollouts: first list both the new one and ${assignor ?? "the old"}, then drop the old.`,
          "partition.assignment.strategy",
        ],
      ],
      log: forClient(proc, {
        broker: [],
        client: ["supported protocols are incompatible with those of existing members"],
      }),
    };
  }
  const policy = dossier.scenario.coordinator["group.consumer.migration.policy"];
  if (error === "GROUP_ID_NOT_FOUND" && (policy === "disabled" || policy === "downgrade")) {
    const setting = "group.consumer.migration.policy";
    return {
      kind: "refused-member",
      why: `the group still had classic members, and the broker's ${setting} (${policy}) forbids an upgrade`,
      tips: [[`Set ${setting}=bidirectional, or stop every member before the change of protocol.`, setting]],
    };
  }
  if (error === "GROUP_MAX_SIZE_REACHED") {
    const setting = isClassic(proc) ? "group.max.size" : "group.consumer.max.size";
    const why = `the group was full at ${setting}=${dossier.scenario.coordinator[setting]}`;
    return { kind: "refused-member", why, tips: [[`Run fewer members, or raise the broker's ${setting}.`, setting]] };
  }
  if (/^(CommitFailed|RebalanceInProgress|Timeout)Exception$/.test(error)) {
    const tip =
      "Catch the exception and poll again: the consumer recovers by itself, and the records are delivered again.";
    return { kind: "failed-member", why: "the application let a failed commit end it", tips: [[tip]] };
  }
  const setting = SETTINGS_BEHIND.find(([pattern]) => pattern.test(error))?.[1];
  const refused = /^[A-Z_]+$/.test(error);
  return {
    kind: refused ? "refused-member" : "failed-member",
    why: refused ? "the coordinator refused it, and the client does not retry" : "nothing caught the error",
    tips: [
      setting
        ? [`A restart would fail in the same way until ${setting} is changed.`, setting]
        : ["A restart may fail in the same way: mend the cause first."],
    ],
  };
}

const SETTINGS_BEHIND: [RegExp, string][] = [
  [/^INVALID_SESSION_TIMEOUT/, "session.timeout.ms"],
  [/^UNSUPPORTED_ASSIGNOR/, "group.remote.assignor"],

  [/^NoOffsetForPartition/, "auto.offset.reset"],
];

export function failureDrafts(dossier: Dossier): Draft[] {
  const failures = dossier.observed.processes.flatMap((proc) =>
    ofType(proc.events, "fatal").map(({ error, atMs }) => ({ proc, error, atMs })),
  );
  return [...groupBy(failures, ({ error }) => error).values()].flatMap((all): Draft[] => {
    const [first] = all;
    if (!first) return [];
    const { why, step, ...words } = wordsFor(first.proc, first.error, first.atMs, dossier);
    const members = [...new Set(all.map(({ proc }) => proc.member))];
    const times = all.length > members.length ? `, ${all.length} times in all` : "";
    return [
      {
        ...words,
        incidents: all.map(({ proc, atMs }) => ({
          members: [proc.member],
          startMs: atMs,
          endMs: atMs,
          steps: [step ?? proc.step],
        })),
        sentences: [`${listed(members)} failed with ${first.error}${times}: ${why}.`],
        weight: all.length,
      },
    ];
  });
}
