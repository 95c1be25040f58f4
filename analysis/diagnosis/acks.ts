// Findings about the records of a user's program, which are known from its acks and from what it was sent.

import type { OffsetRange } from "../../model/events.ts";
import { countRecords } from "../../model/ranges.ts";
import { partitionName } from "../../protocol/partitions.ts";
import { groupBy, sum } from "../../util/collections.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import type { Duplicates } from "../observations/records.ts";
import { NO_POOL } from "../observations/sources.ts";
import { duration, listed, plural, some } from "../wording.ts";
import { predicate } from "./culprits.ts";
import type { Dossier } from "./dossier.ts";
import type { Draft } from "./draft.ts";

/** Enough to say who lost them, however many gaps there are. */
const TRACED_GAPS = 100;

function describeRange({ topic, partition, from, to }: OffsetRange): string {
  return `${partitionName(topic, partition)} ${to - from === 1 ? from : `${from} to ${to - 1}`}`;
}

function fateOf(proc: MemberProcess): string {
  const signal = proc.signals.at(-1);
  return `${proc.member}, which ${signal ? predicate(signal) : proc.failed ? "failed" : "went on without them"}`;
}

/** `lost` is a clause that counts them. */
export function lossDraft({ observed, processes, window }: Dossier, lost: string, gaps: OffsetRange[]): Draft {
  const deliveries = ofType(observed.events, "delivered");
  const traced = gaps.slice(0, TRACED_GAPS).flatMap(({ topic, partition, from }) => {
    const holds = (range: OffsetRange): boolean =>
      range.topic === topic && range.partition === partition && range.from <= from && from < range.to;
    const last = deliveries.findLast(({ ranges }) => ranges.some(holds));
    const proc = last && processes.at(last.member, last.startMs);
    return proc ? [{ proc, atMs: last.startMs }] : [];
  });
  const holders = [...groupBy(traced, ({ proc }) => proc)];
  const incidents = holders.map(([proc, sent]) => ({
    members: [proc.member],
    startMs: Math.min(...sent.map(({ atMs }) => atMs)),
    endMs: proc.endMs < Infinity ? proc.endMs : Math.max(...sent.map(({ atMs }) => atMs)),
    steps: proc.signals.map(({ step }) => step),
  }));
  return {
    kind: "skipped-records",
    incidents:
      incidents.length > 0 ? incidents : [{ members: [], startMs: window.fromMs, endMs: window.toMs, steps: [] }],
    sentences: [
      `${lost}: a commit passed over them, and no ack names them (offsets: ${some(gaps.map(describeRange))}).`,
      holders.length > 0 ? `They were last sent to ${some(holders.map(([proc]) => fateOf(proc)))}.` : null,
    ],
    tips: [
      ["Commit an offset only after its record, and every one before it, has been processed."],
      [
        "Auto-commit also runs ahead of the work if records go to other threads, and in librdkafka unless enable.auto.offset.store=false.",
      ],
      ["A program that buffers its acks loses them in a kill, which looks the same: write each at once."],
    ],
    weight: Infinity,
  };
}

export function repeatDrafts({ observed }: Dossier, duplicates: Duplicates[]): Draft[] {
  const count = sum(duplicates.map((each) => each.count));
  if (count === 0 || !observed.records.known) return [];
  const [first, again] = [duplicates.map(({ before }) => before.member), duplicates.map(({ member }) => member)];
  return [
    {
      kind: "repeated-records",
      incidents: duplicates.map(({ member, atMs }) => ({ members: [member], startMs: atMs, endMs: atMs, steps: [] })),
      sentences: [
        `${plural(count, "record")} that ${listed(first)} had finished ${count === 1 ? "was" : "were"} processed again by ${listed(again)}.`,
      ],
      tips: [
        [
          "What was not yet committed when a partition changed hands is read again. Commit more often and on revocation, and make processing idempotent.",
        ],
      ],
      weight: count,
    },
  ];
}

/** Why the count of lost records is missing, or may be too low or too high. */
export function unconfirmedDrafts({ observed, window }: Dossier): Draft[] {
  const { known, undecided, beyondEnd, redelivered } = observed.records;
  const programs = observed.processes.filter(({ client, pool }) => client === "app" && pool !== NO_POOL);
  const ignored = ofType(observed.events, "acks-ignored");
  const silent = !known && programs.some(({ admissions }) => admissions.length > 0);
  const again = sum(redelivered.filter(({ atMs }) => atMs >= window.fromMs).map(({ count }) => count));
  const strays = sum(ignored.map(({ lines }) => lines));
  const invented = observed.userClient ? countRecords(beyondEnd) : 0;
  if (!window.whole || (!silent && strays + undecided + invented === 0)) return [];
  return [
    {
      kind: "unconfirmed-records",
      incidents: [
        { members: programs.map(({ member }) => member), startMs: window.toMs, endMs: window.toMs, steps: [] },
      ],
      sentences: [
        silent ? "The program wrote no acks, so whether it lost or repeated records is unknown." : null,
        silent && again > 0
          ? `${plural(again, "record")} went out more than once, which includes prefetched ones.`
          : null,
        strays > 0
          ? `Its acks files had ${plural(strays, "line")} of something else, such as "${ignored[0]?.first}".`
          : null,
        invented > 0 ? `It acked ${plural(invented, "record")} that the topic does not have.` : null,
        undecided > 0
          ? `${plural(undecided, "record")} had been committed and not finished when the run ended at ${duration(window.toMs)}; a crash then would have lost that.`
          : null,
      ],
      tips: [
        silent || strays + invented > 0
          ? [
              'After each record, append its value, or {"topic":…,"partition":…,"offset":…}, as one line to the file named in REBALANCE_LAB_ACKS.',
            ]
          : null,
        undecided > 0 ? ["Commit an offset only after its record has been processed."] : null,
      ],
    },
  ];
}
