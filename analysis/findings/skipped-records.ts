// Records that will never be processed.
import type { OffsetRange } from "../../model/events.ts";
import { countRecords } from "../../model/ranges.ts";
import { partitionName } from "../../protocol/partitions.ts";
import { groupBy } from "../../util/collections.ts";
import type { ExplainedGroup } from "../attribution/explained-group.ts";
import { describeFault } from "../attribution/root-causes.ts";
import type { Destinations } from "../observations/destinations.ts";
import { type MemberProcess, ofType } from "../observations/processes.ts";
import { startAtEarliest } from "../remedies/membership.ts";
import { listed, number, plural, some } from "../wording.ts";
import { propose } from "./advice.ts";
import { clientLog } from "./kafka-log.ts";
import { type Advice, findingRule, type Occurrence } from "./rule.ts";

/** Only this many gaps are traced to a member. That is enough to say who lost records. */
const TRACED_GAPS = 100;
const RECIPIENTS_SHOWN = 3;

/** `reset`: auto.offset.reset passed over them. `committed`: a commit did. `unacked`: a commit of a user's client did. */
type Reason = "reset" | "committed" | "unacked";

/** The processes that the first record of each gap was last sent to. */
function lastRecipients(gaps: OffsetRange[], group: ExplainedGroup): (Occurrence & { proc: MemberProcess })[] {
  const deliveries = ofType(group.observed.events, "delivered");
  const traced = gaps.slice(0, TRACED_GAPS).flatMap(({ topic, partition, from }) => {
    const holds = (range: OffsetRange): boolean =>
      range.topic === topic && range.partition === partition && range.from <= from && from < range.to;
    const last = deliveries.findLast(({ ranges }) => ranges.some(holds));
    const proc = last && group.processes.at(last.member, last.startMs);
    return proc ? [{ proc, atMs: last.startMs }] : [];
  });
  return [...groupBy(traced, ({ proc }) => proc)].map(([proc, sent]) => ({
    proc,
    members: [proc.member],
    startMs: Math.min(...sent.map(({ atMs }) => atMs)),
    endMs: proc.endMs < Infinity ? proc.endMs : Math.max(...sent.map(({ atMs }) => atMs)),
    steps: proc.signals.map(({ step }) => step),
  }));
}

function describeRange({ topic, partition, from, to }: OffsetRange): string {
  return `${partitionName(topic, partition)} ${to - from === 1 ? from : `${from} to ${to - 1}`}`;
}

function describeRecipient({ proc }: { proc: MemberProcess }): string {
  const signal = proc.signals.at(-1);
  return `${proc.member}, which ${signal ? describeFault(signal) : proc.failed ? "failed" : "went on without them"}`;
}

function describeRecipients(recipients: { proc: MemberProcess }[]): string {
  const more = recipients.length - RECIPIENTS_SHOWN;
  const shown = recipients.slice(0, RECIPIENTS_SHOWN).map(describeRecipient);
  return [...shown, ...(more > 0 ? [`${number(more)} more`] : [])].join(", and to ");
}

const ADVICE: Record<Reason | "byCrash", Advice[]> = {
  reset: [["Commit offsets for new partitions before anything is produced to them."]],
  committed: [["Commit an offset only after its record has been processed."]],
  byCrash: [
    [
      "librdkafka stores a record's offset before the application has processed it, so a crash can lose that record. Set enable.auto.offset.store=false, and store each offset after its record.",
    ],
  ],
  unacked: [
    ["Commit an offset only after its record, and every one before it, has been processed."],
    [
      "Auto-commit can commit unfinished records if other threads process them. In librdkafka it can do so unless enable.auto.offset.store=false.",
    ],
  ],
};

/** What else makes a finished record look lost. */
function lookAlike({ usesIds }: Destinations): Advice {
  return usesIds
    ? [
        "Before a commit, wait until the producer has sent the results. A record that is dropped on purpose must show up under done too.",
      ]
    : ["Write each ack at once: buffered acks are lost in a kill, and their records then count as lost."];
}

export const skippedRecords = findingRule({
  detect(group) {
    const { observed, window, topicGrowths, processes } = group;
    const resets = ofType(observed.events, "positioned").filter(({ reset }) => reset.length > 0);
    // `commit-ahead-of-work` reports what workers had queued.
    const skipped = window.whole ? observed.records.skipped.filter(({ queuedBy }) => !queuedBy) : [];
    return [...groupBy(skipped, ({ byReset }) => byReset)].map(([byReset, gaps]) => {
      const unacked = !observed.source.seesAllProcessing && !byReset && !gaps.every(({ byCrash }) => byCrash);
      const reason: Reason = byReset ? "reset" : unacked ? "unacked" : "committed";
      const recipients = unacked ? lastRecipients(gaps, group) : [];
      const members = byReset ? resets.map(({ member }) => member) : [];
      const [startMs, endMs] = [resets[0]?.atMs ?? window.fromMs, resets.at(-1)?.atMs ?? window.toMs];
      const overall = unacked
        ? { members, startMs: window.fromMs, endMs: window.toMs, steps: [] }
        : { members, startMs, endMs, steps: topicGrowths.map(({ step }) => step) };
      const { destinations } = observed.records;
      const facts = {
        reason,
        gaps,
        destinations,
        isListed: !observed.source.knowsCode,
        recipients,
        firstToReset: processes.at(members[0] ?? "", startMs),
      };
      const occurrences = recipients.length > 0 ? recipients : [overall];
      return { kind: "skipped-records", occurrences, weight: Infinity, ...facts };
    });
  },
  describe({ reason, gaps, recipients, destinations: { usesIds, unlistedTopics }, isListed }) {
    const partitions = listed(gaps.map(({ topic, partition }) => partitionName(topic, partition)));
    const why: Record<Reason, string> = {
      reset: "with no committed offset, auto.offset.reset=latest began at the end of the log",
      committed: "their offsets were committed before they were processed",
      unacked: `a commit passed over them, and ${usesIds ? "their ids never showed up" : "no ack names them"} (offsets: ${some(gaps.map(describeRange))})`,
    };
    return [
      `${plural(countRecords(gaps), "record")} of ${partitions} will never be processed: ${why[reason]}.`,
      recipients.length > 0 ? `They were last sent to ${describeRecipients(recipients)}.` : null,
      reason === "unacked" && unlistedTopics.length > 0
        ? `The program also produced to ${listed(unlistedTopics)}: if it sends finished or failed records there, add that to done.topics.`
        : null,
      isListed ? "lost.jsonl lists them all." : null,
    ];
  },
  advise: ({ reason, gaps, destinations, firstToReset }, { scenario }) => [
    ...ADVICE[reason === "committed" && gaps.some(({ byCrash }) => byCrash) ? "byCrash" : reason],
    firstToReset &&
      propose("To read such records even without a committed offset", firstToReset, scenario, startAtEarliest),
    reason === "unacked" ? lookAlike(destinations) : null,
  ],
  kafkaLog: ({ firstToReset }) =>
    clientLog(firstToReset, ["Found no committed offset for partition", "Resetting offset for partition"]),
});
