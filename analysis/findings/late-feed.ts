// A real cluster stored the scenario's records long after they were due, so the group did not get the load as written.
import { countRecords } from "../../model/ranges.ts";
import { highest, sum } from "../../util/collections.ts";
import { ofType } from "../observations/processes.ts";
import { NOTABLY_LATE_FEED_MS } from "../observations/producers.ts";
import { duration, plural } from "../wording.ts";
import { findingRule } from "./rule.ts";

export const lateFeed = findingRule({
  detect: ({ run, observed, window }) => {
    const late = ofType(run.events, "feed-delayed").flatMap(({ dueMs, atMs, ranges }) => {
      const records = countRecords(ranges.filter(({ topic }) => observed.topics.has(topic)));
      return records > 0 && atMs - dueMs >= NOTABLY_LATE_FEED_MS && atMs >= window.fromMs
        ? [{ dueMs, atMs, records }]
        : [];
    });
    const worst = highest(late, ({ dueMs, atMs }) => atMs - dueMs);
    if (!worst) return [];
    const occurrences = [{ members: [], startMs: worst.dueMs, endMs: worst.atMs, steps: [] }];
    const records = sum(late.map((each) => each.records));
    return [{ kind: "late-feed", occurrences, records, longestMs: worst.atMs - worst.dueMs }];
  },
  describe: ({ records, longestMs }) => [
    `Kafka stored ${plural(records, "record")} up to ${duration(longestMs)} later than they were due, so the group got them in bursts.`,
    "Their delay counts from when they were stored, but a burst raises the lag, and the delay of the records behind it.",
  ],
  advise: () => [
    ["If no broker was restarting then, the cluster or this machine is too slow for the scenario's rate."],
  ],
});
