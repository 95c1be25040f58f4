// Findings about records that were skipped or processed twice, and the fencing that limits the harm.

import { partitionName } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import { FENCING_ERRORS, lengthWithin } from "../metrics/metrics.ts";
import type { Holding } from "../observations/ownership.ts";
import { during, type MemberProcess, ofType } from "../observations/processes.ts";
import type { Duplicates } from "../observations/records.ts";
import { duration, listed, plural } from "../wording.ts";
import { lossDraft, repeatDrafts } from "./acks.ts";
import { appOf } from "./advice.ts";
import type { Dossier } from "./dossier.ts";
import type { Draft, Tip } from "./draft.ts";
import { forClient, kafkaLog } from "./kafka-log.ts";
import { isClassic } from "./timers.ts";

/** A woken member needs a round trip to learn that it was evicted. With no duplicates, that is harmless. */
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

export function skipDrafts(dossier: Dossier): Draft[] {
  const { observed, window, growths, processes } = dossier;
  const skipped = window.whole ? observed.records.skipped : [];
  const resets = ofType(observed.events, "positioned").filter(({ reset }) => reset.length > 0);
  return [...groupBy(skipped, ({ byReset }) => byReset)].map(([byReset, ranges]): Draft => {
    const lost = `${plural(sum(ranges.map(({ from, to }) => to - from)), "record")} of ${listed(ranges.map(nameOf))} will never be processed`;
    if (observed.userClient && !byReset && !ranges.every(({ inHand }) => inHand))
      return lossDraft(dossier, lost, ranges);
    const steps = growths.map(({ step }) => step);
    const [startMs, endMs] = [resets[0]?.atMs ?? window.fromMs, resets.at(-1)?.atMs ?? window.toMs];
    const members = byReset ? resets.map(({ member }) => member) : [];
    const proc = processes.at(members[0] ?? "", startMs);
    return {
      kind: "skipped-records",
      incidents: [{ members, startMs, endMs, steps }],
      sentences: [
        byReset
          ? `${lost}: with no committed offset, auto.offset.reset=latest began at the end of the log.`
          : `${lost}: their offsets were committed first.`,
      ],
      tips: [
        byReset
          ? [
              "Set auto.offset.reset=earliest, or commit offsets for new partitions before anything is produced to them.",
              "auto.offset.reset",
            ]
          : [
              ranges.some(({ inHand }) => inHand)
                ? "librdkafka stores an offset as it hands the record out, so a crash can lose the record in hand. Set enable.auto.offset.store=false, and store each offset after its record."
                : "Commit an offset only after its record has been processed.",
            ],
      ],
      ...(proc && {
        log: forClient(proc, {
          broker: [],
          client: ["Found no committed offset for partition", "Resetting offset for partition"],
        }),
      }),
      weight: Infinity,
    };
  });
}

function zombieDraft(dossier: Dossier, twice: Duplicates[]): Draft[] {
  const { observed, window } = dossier;
  const overlaps = observed.ownership.overlaps.filter((overlap) => lengthWithin(overlap, window) > 0);
  const longest = highest(overlaps, (overlap) => lengthWithin(overlap, window));
  // The earlier claim is the stale one.
  const zombie = longest?.processes[0];
  if (!zombie || (twice.length === 0 && lengthWithin(longest, window) < BRIEF_OVERLAP_MS)) return [];
  const episodes = [
    ...groupBy(overlaps, ({ processes, endMs }) => `${processes[0]?.member} ${endMs}`).values(),
  ].flatMap((spans) => spans.slice(0, 1));
  const members = episodes.map(({ processes }) => (processes[0] as MemberProcess).member);
  const partitions = plural(new Set(overlaps.map(nameOf)).size, "partition");
  const harm = twice.length > 0 ? `${wereProcessedTwice(countOf(twice))}.` : "This time no record was processed twice.";
  return [
    {
      kind: "zombie-overlap",
      incidents: episodes.map(({ processes, startMs, endMs }) => ({
        members: [(processes[0] as MemberProcess).member],
        startMs,
        endMs,
        steps: [],
      })),
      sentences: [
        `For up to ${duration(lengthWithin(longest, window))}, ${listed(members)} still held ${partitions} that the group had given to others.`,
        harm,
      ],
      tips: [
        [
          "Kafka refuses a zombie's commits, but not its fetches or side effects, and no timeout closes that gap. Make processing idempotent, or write results and offsets in one transaction.",
        ],
      ],
      log: kafkaLog("lost", zombie),
      weight: countOf(twice),
    },
  ];
}

function revokeDraft(dossier: Dossier, revoked: (Duplicates & { proc: MemberProcess })[]): Draft[] {
  const proc = revoked.at(-1)?.proc;
  if (!proc) return [];
  const tip: Tip = appOf(proc, dossier.scenario)?.commitOnRevoke
    ? ["The commit in onPartitionsRevoked failed too, so make processing idempotent."]
    : ["Commit synchronously in onPartitionsRevoked (commitOnRevoke in a scenario)."];
  return [
    {
      kind: "duplicates-on-revoke",
      incidents: revoked.map(({ proc: { member }, atMs }) => ({
        members: [member],
        startMs: atMs,
        endMs: atMs,
        steps: [],
      })),
      sentences: [
        `${wereProcessedTwice(countOf(revoked))}, because partitions were revoked before their progress was committed.`,
        isClassic(proc) ? "A commit fails while its member is joining." : null,
      ],
      tips: [tip],
      log: forClient(proc, { broker: [], client: ["Revoke previously assigned partitions"] }),
      weight: countOf(revoked),
    },
  ];
}

function renameDraft(twice: Duplicates[]): Draft[] {
  if (twice.length === 0) return [];
  return [
    {
      kind: "duplicates-across-groups",
      incidents: twice.map(({ member, atMs }) => ({ members: [member], startMs: atMs, endMs: atMs, steps: [] })),
      sentences: [
        `${wereProcessedTwice(countOf(twice))}, once under another group.id: groups share neither offsets nor partitions.`,
      ],
      tips: [
        [
          "Stop the old group, copy its offsets to the new one (kafka-consumer-groups --reset-offsets), and only then start that.",
          "group.id",
        ],
      ],
      weight: countOf(twice),
    },
  ];
}

export function duplicateDrafts(dossier: Dossier): Draft[] {
  const measured = dossier.observed.records.duplicates.filter(({ atMs }) => atMs >= dossier.window.fromMs);
  const byKin = groupBy(measured, (each) => each.byKin);
  return [...renameDraft(byKin.get(true) ?? []), ...ownDuplicateDrafts(dossier, byKin.get(false) ?? [])];
}

function ownDuplicateDrafts(dossier: Dossier, duplicates: Duplicates[]): Draft[] {
  const { ownership } = dossier.observed;
  if (dossier.observed.userClient) return repeatDrafts(dossier, duplicates);
  const overlaps = groupBy(ownership.overlaps, nameOf);
  const holdings = groupBy(duplicates.length > 0 ? ownership.holdings : [], nameOf);
  const byZombies: Duplicates[] = [];
  const onRevoke: (Duplicates & { proc: MemberProcess })[] = [];
  for (const each of duplicates) {
    const name = nameOf(each);
    const passes = [each.before, { member: each.member, startMs: each.atMs }].flatMap(
      ({ member, startMs }) =>
        holdings.get(name)?.findLast((held) => held.proc.member === member && held.startMs <= startMs) ?? [],
    );
    const stale = (held: Holding): boolean =>
      overlaps.get(name)?.some(({ processes, startMs }) => processes[0] === held.proc && during(held, startMs)) ??
      false;
    if (passes.some(stale)) byZombies.push(each);
    else if (passes[0]?.revoked) onRevoke.push({ ...each, proc: passes[0].proc });
  }
  return [...zombieDraft(dossier, byZombies), ...revokeDraft(dossier, onRevoke)];
}

const STALE: Record<string, string> = {
  UNKNOWN_MEMBER_ID: "no longer a member",
  ILLEGAL_GENERATION: "in a generation that the group had left",
  STALE_MEMBER_EPOCH: "at an epoch that was out of date",
  FENCED_MEMBER_EPOCH: "at an epoch that was out of date",
};

export function fencingDrafts({ observed, window, processes, scenario, ousters }: Dossier): Draft[] {
  const refused = ofType(observed.events, "exchange").filter(
    ({ error, atMs }) => FENCING_ERRORS.includes(error) && error in STALE && atMs >= window.fromMs,
  );
  return [...groupBy(refused, ({ error }) => error)].map(([error, exchanges]): Draft => {
    const members = exchanges.map(({ member }) => member);
    const commits = exchanges.filter(({ api }) => api === "OffsetCommit").length;
    const proc = processes.at(members[0] ?? "", Infinity);
    const textbook =
      error === "ILLEGAL_GENERATION" &&
      scenario.coordinator.fencing === "generation-first" &&
      ousters.some((each) => each.proc.member === members[0]);
    const said = proc && !isClassic(proc) ? "to FENCED" : `failed due to ${textbook ? "UNKNOWN_MEMBER_ID" : error}`;
    return {
      kind: "fenced-requests",
      incidents: exchanges.map(({ member, atMs }) => ({ members: [member], startMs: atMs, endMs: atMs, steps: [] })),
      sentences: [
        `The coordinator refused ${plural(exchanges.length, "request")} from ${listed(members)} with ${error}: the sender was ${STALE[error]}.`,
        commits > 0 ? `That includes ${plural(commits, "commit")}.` : null,
        textbook
          ? "That is the textbook order (fencing: generation-first); Kafka answers an evicted member UNKNOWN_MEMBER_ID."
          : null,
      ],
      tips: [
        [
          `This fencing keeps a stale member from overwriting offsets, and the client recovers by itself.${commits > 0 ? " Catch the failed commit and poll again." : ""}`,
        ],
      ],
      ...(proc && { log: forClient(proc, { broker: [], client: [said] }) }),
    };
  });
}
