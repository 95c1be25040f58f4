// Why the count of records that a user's client lost is missing, or may be wrong.
import { countRecords } from "../../model/ranges.ts";
import { sum } from "../../util/collections.ts";
import { ofType } from "../observations/processes.ts";
import { duration, plural } from "../wording.ts";
import { findingRule } from "./rule.ts";

export const unconfirmedRecords = findingRule({
  detect({ observed, window: { fromMs, toMs, whole } }) {
    const { known, undecided, beyondEnd, redelivered } = observed.records;
    const programs = observed.processes.filter((proc) => !proc.source.seesAllProcessing && proc.source.seesProcess);
    const noAcks = !known && programs.some(({ admissions }) => admissions.length > 0);
    const ignored = ofType(observed.events, "acks-ignored");
    const ignoredLines = sum(ignored.map(({ lines }) => lines));
    const nonexistent = observed.source.seesAllProcessing ? 0 : countRecords(beyondEnd);
    if (!whole || (!noAcks && ignoredLines + undecided + nonexistent === 0)) return [];
    const resent = sum(redelivered.filter(({ atMs }) => atMs >= fromMs).map(({ count }) => count));
    const occurrences = [{ members: programs.map(({ member }) => member), startMs: toMs, endMs: toMs, steps: [] }];
    const facts = { noAcks, resent, ignoredLines, example: ignored[0]?.first, nonexistent, undecided, toMs };
    return [{ kind: "unconfirmed-records", occurrences, ...facts }];
  },
  describe: ({ noAcks, resent, ignoredLines, example, nonexistent, undecided, toMs }) => [
    noAcks ? "The program wrote no acks, so whether it lost or repeated records is unknown." : null,
    noAcks && resent > 0
      ? `${plural(resent, "record")} went out more than once, which includes prefetched ones.`
      : null,
    ignoredLines > 0
      ? `Its acks files had ${plural(ignoredLines, "line")} of something else, such as "${example}".`
      : null,
    nonexistent > 0 ? `It acked ${plural(nonexistent, "record")} that the topic does not have.` : null,
    undecided > 0
      ? `${plural(undecided, "record")} had been committed and not finished when the run ended at ${duration(toMs)}; a crash then would have lost that.`
      : null,
  ],
  advise({ noAcks, ignoredLines, nonexistent, undecided }) {
    const writeAcks =
      'After each record, append its value, or {"topic":…,"partition":…,"offset":…}, as one line to the file named in REBALANCE_LAB_ACKS.';
    return [
      noAcks || ignoredLines + nonexistent > 0 ? [writeAcks] : null,
      undecided > 0 ? ["Commit an offset only after its record has been processed."] : null,
    ];
  },
});
