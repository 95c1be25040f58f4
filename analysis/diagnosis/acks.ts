// Findings about the records of a user's program, which are known from its acks and from what it was sent.

import type { OffsetRange } from "../../model/events.ts";
import { countRecords } from "../../model/ranges.ts";
import { partitionName } from "../../protocol/partitions.ts";
import { groupBy, sum } from "../../util/collections.ts";
import { GUESTS } from "../foreign.ts";
import { type Life, ofType } from "../lives.ts";
import type { Duplicates } from "../records.ts";
import { duration, listed, plural, some } from "../wording.ts";
import { predicate } from "./culprits.ts";
import type { Dossier } from "./dossier.ts";
import type { Draft } from "./draft.ts";

/** Enough to say who lost them, however many gaps there are. */
const TRACED_GAPS = 100;

function describeRange({ topic, partition, from, to }: OffsetRange): string {
  return `${partitionName(topic, partition)} ${to - from === 1 ? from : `${from} to ${to - 1}`}`;
}

function fateOf(life: Life): string {
  const signal = life.signals.at(-1);
  return `${life.member}, which ${signal ? predicate(signal) : life.failed ? "failed" : "went on without them"}`;
}

/** `lost` is a clause that counts them. */
export function lossDraft({ story, lives, window }: Dossier, lost: string, gaps: OffsetRange[]): Draft {
  const deliveries = ofType(story.events, "delivered");
  const traced = gaps.slice(0, TRACED_GAPS).flatMap(({ topic, partition, from }) => {
    const holds = (range: OffsetRange): boolean =>
      range.topic === topic && range.partition === partition && range.from <= from && from < range.to;
    const last = deliveries.findLast(({ ranges }) => ranges.some(holds));
    const life = last && lives.at(last.member, last.startMs);
    return life ? [{ life, atMs: last.startMs }] : [];
  });
  const holders = [...groupBy(traced, ({ life }) => life)];
  const incidents = holders.map(([life, sent]) => ({
    members: [life.member],
    startMs: Math.min(...sent.map(({ atMs }) => atMs)),
    endMs: life.endMs < Infinity ? life.endMs : Math.max(...sent.map(({ atMs }) => atMs)),
    steps: life.signals.map(({ step }) => step),
  }));
  return {
    kind: "skipped-records",
    incidents:
      incidents.length > 0 ? incidents : [{ members: [], startMs: window.fromMs, endMs: window.toMs, steps: [] }],
    sentences: [
      `${lost}: a commit passed over them, and no ack names them (offsets: ${some(gaps.map(describeRange))}).`,
      holders.length > 0 ? `They were last sent to ${some(holders.map(([life]) => fateOf(life)))}.` : null,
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

export function repeatDrafts({ story }: Dossier, duplicates: Duplicates[]): Draft[] {
  const count = sum(duplicates.map((each) => each.count));
  if (count === 0 || !story.records.known) return [];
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
export function unconfirmedDrafts({ story, window }: Dossier): Draft[] {
  const { known, undecided, beyondEnd, redelivered } = story.records;
  const programs = story.lives.filter(({ client, pool }) => client === "app" && pool !== GUESTS);
  const ignored = ofType(story.events, "acks-ignored");
  const silent = !known && programs.some(({ admissions }) => admissions.length > 0);
  const again = sum(redelivered.filter(({ atMs }) => atMs >= window.fromMs).map(({ count }) => count));
  const strays = sum(ignored.map(({ lines }) => lines));
  const invented = story.foreign ? countRecords(beyondEnd) : 0;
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
