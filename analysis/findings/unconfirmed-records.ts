// Why the count of records that a user's client lost is missing, or may be wrong.
import type { Destination, UndecidedReason } from "../../model/events.ts";
import { countRecords } from "../../model/ranges.ts";
import { groupBy, sum } from "../../util/collections.ts";
import { ofType } from "../observations/processes.ts";
import { stuckPrograms } from "../symptoms/progress.ts";
import { duration, listed, plural } from "../wording.ts";
import { findingRule } from "./rule.ts";

const WRITE_ACKS =
  'Name a topic or an output line under done, or give --verify. Or after each record, append {"topic":…,"partition":…,"offset":…} as one line to the file named in REBALANCE_LAB_ACKS.';

const UNDECIDED_ADVICE: Record<UndecidedReason, string> = {
  "in-flight": "Commit an offset only after its record has been processed.",
  "buffered-output":
    "To find out whether they were lost, add a done topic or --verify. If the program does not buffer its output, the records that a killed process did not print are lost.",
  forwarded: "Add a drain, or lengthen it, so that the program can empty its own topics.",
  "unusable-key":
    "Give each record a key that no other has: 8 or more characters of text, or 3 or more with a letter and a digit.",
  "open-transaction":
    "Commit the offsets inside the transaction, with sendOffsetsToTransaction. To find out whether these records were lost, lower transaction.timeout.ms.",
  "unread-output": "Play the scenario again when the cluster is healthy.",
  "unconfirmed-topic":
    "Make the program write the ids of that topic's records too, or leave the topic out of the pool's subscribe.",
};

function describeUndecided(reason: UndecidedReason, count: number, topics: string, endMs: number): string {
  const records = plural(count, "record");
  const sentences: Record<UndecidedReason, string> = {
    "in-flight": `${records} had been committed and not finished when the run ended at ${duration(endMs)}; a crash at that moment would have lost them.`,
    "buffered-output": `The output has no line for ${records} from just before a process was killed or the run ended. Such lines may have been in a buffer, so the lab cannot tell whether that is a loss.`,
    forwarded: `${records} had not shown up when the run ended, and may have been waiting in a repartition or retry topic.`,
    "unusable-key": `The lab cannot tell what became of ${records} of ${topics}, whose keys are missing, repeated or too short.`,
    "open-transaction": `${records} had been committed while the output was in a transaction that was still open when the lab stopped waiting. If Kafka aborts it, that is a loss.`,
    "unread-output": `The lab could not read the program's topics to their end, so it cannot tell what became of ${records}.`,
    "unconfirmed-topic": `No record of ${topics} showed up anywhere, so the lab cannot tell what became of its ${records}.`,
  };
  return sentences[reason];
}

function describeSilence({ kind, topic, unmatched }: Destination): string {
  if (kind === "verify") return "--verify printed no id";
  if (kind === "topic")
    return unmatched > 0
      ? `${topic} got ${plural(unmatched, "record")} with no id`
      : `nothing was produced to ${topic}`;
  return unmatched > 0
    ? `done.output matches none of the ${plural(unmatched, "output line")} with an id`
    : "no output line has an id";
}

function silenceAdvice({ kind, unmatched }: Destination): string {
  if (kind === "verify") return "Have --verify print each finished record's id to its standard output.";
  if (kind === "topic")
    return "List under done.topics the topics whose records hold the input's id as text, in a key, a value or a header.";
  return unmatched > 0
    ? "Make done.output match the line that the program prints when it has finished a record."
    : "Check that the program prints the id, and that it does not keep its output in a buffer.";
}

export const unconfirmedRecords = findingRule({
  detect({ observed, window: { fromMs, toMs, whole } }) {
    const { known, beyondEnd, redelivered, destinations, silent, topics } = observed.records;
    const programs = observed.processes.filter((proc) => !proc.source.seesAllProcessing && proc.source.seesProcess);
    // If the lab kept the program from working, `no-progress` says so, and no change to `done` would help.
    const wasRefused = !known && stuckPrograms(observed).some(({ refusedByLab }) => refusedByLab.length > 0);
    const unknown = !known && !wasRefused && programs.some(({ admissions }) => admissions.length > 0);
    const ignored = ofType(observed.events, "acks-ignored");
    const ignoredLines = sum(ignored.map(({ lines }) => lines));
    const nonexistent = observed.source.seesAllProcessing ? 0 : countRecords(beyondEnd);
    const undecided = [...groupBy(observed.records.undecided, ({ reason }) => reason)];
    if (!whole || (!unknown && ignoredLines + undecided.length + nonexistent === 0)) return [];
    const finals = ofType(observed.events, "offsets-final").filter(({ topic }) => topics.has(topic));
    const isEmpty = finals.length > 0 && finals.every(({ end }) => sum(end) === 0);
    const { usesIds, verifyFailed, unlistedTopics, uncommittedTopics } = destinations;
    const noIds = uncommittedTopics.length > 0 ? "uncommitted" : "silent";
    const cause = !unknown ? null : isEmpty ? "empty" : verifyFailed ? "verify-failed" : usesIds ? noIds : "no-acks";
    const unusableKeys = ofType(observed.events, "records-undecided").some(({ reason }) => reason === "unusable-key");
    const resent = sum(redelivered.filter(({ atMs }) => atMs >= fromMs).map(({ count }) => count));
    const occurrences = [{ members: programs.map(({ member }) => member), startMs: toMs, endMs: toMs, steps: [] }];
    const facts = { cause, silent, unlistedTopics, unusableKeys, resent, ignoredLines, nonexistent, undecided, toMs };
    return [{ kind: "unconfirmed-records", occurrences, example: ignored[0]?.first, uncommittedTopics, ...facts }];
  },
  describe: ({
    cause,
    silent,
    unlistedTopics,
    uncommittedTopics,
    unusableKeys,
    resent,
    ignoredLines,
    example,
    nonexistent,
    undecided,
    toMs,
  }) => [
    cause === "empty" ? "The program's topics had no records, so there was nothing to lose." : null,
    cause === "no-acks" ? "The program wrote no acks, so whether it lost or repeated records is unknown." : null,
    cause === "verify-failed" ? "--verify did not finish, so the lab cannot tell whether records were lost." : null,
    cause === "uncommitted"
      ? `The lab cannot tell whether records were lost: the program produced to ${listed(uncommittedTopics)}, but no record was committed there.`
      : null,
    cause === "silent"
      ? `The lab cannot tell whether records were lost: ${silent.map(describeSilence).join("; ")}.`
      : null,
    cause === "silent" && unusableKeys ? "Keys that are missing, repeated or too short do not count as ids." : null,
    cause === "silent" && unlistedTopics.length > 0
      ? `The program produced to ${listed(unlistedTopics)}, which done.topics does not list.`
      : null,
    cause && resent > 0
      ? `${plural(resent, "record")} reached the group more than once. That includes records that a client prefetched and dropped.`
      : null,
    ignoredLines > 0
      ? `Its acks files had ${plural(ignoredLines, "line")} with no valid ack, such as "${example}".`
      : null,
    nonexistent > 0 ? `It acked ${plural(nonexistent, "record")} that the topic does not have.` : null,
    ...undecided.map(([reason, ranges]) =>
      describeUndecided(reason, countRecords(ranges), listed(ranges.map(({ topic }) => topic)), toMs),
    ),
    undecided.length > 0 ? "undecided.jsonl lists the records." : null,
  ],
  advise({ cause, silent, unusableKeys, ignoredLines, nonexistent, undecided }) {
    const mendDone = unusableKeys ? [UNDECIDED_ADVICE["unusable-key"]] : silent.map(silenceAdvice);
    const texts = [
      cause === "empty" && "Give a topic a rate or a backlog, or produce to it with --feed.",
      cause === "verify-failed" && "Its output is in verify.log. It runs only if the run is completed.",
      cause === "uncommitted" &&
        "Check that its writes are accepted, and that it commits its transactions before the run ends.",
      ...(cause === "silent" ? mendDone : []),
      (cause === "no-acks" || ignoredLines + nonexistent > 0) && WRITE_ACKS,
      ...undecided.map(([reason]) => UNDECIDED_ADVICE[reason]),
    ];
    return [...new Set(texts)].map((text) => (text ? [text] : null));
  },
});
