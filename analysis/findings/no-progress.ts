// A user's program that neither committed nor finished any record.
import { stuckPrograms } from "../symptoms/progress.ts";
import { some } from "../wording.ts";
import { describeRefusal } from "./phrases.ts";
import { findingRule } from "./rule.ts";

export const noProgress = findingRule({
  detect: ({ observed, window }) =>
    (window.whole ? stuckPrograms(observed) : []).map((stuck) => ({
      kind: "no-progress",
      occurrences: [{ members: stuck.members, startMs: 0, endMs: window.toMs, steps: [] }],
      ...stuck,
    })),
  describe: ({ pool, committed, refusals }) => [
    `The program of pool ${pool} ${committed ? "did not finish" : "neither committed nor finished"} any record, so this run says nothing about how it handles a rebalance.`,
    refusals.length > 0 ? `These requests were refused: ${some(refusals.map(describeRefusal))}.` : null,
  ],
  advise: ({ refusedByLab, members }) =>
    refusedByLab.length > 0
      ? [...new Set(refusedByLab.map(({ advice }) => advice))].map((advice) => [advice])
      : [
          [`Read its output in members/${members[0]?.replace("/", "-")}.log.`],
          ["If it cannot parse the records, give the topic a records file. If it commits rarely, make the run longer."],
        ],
});
