// A user's program that joined with other settings than the scenario sets.
import { describeIgnored, howToPassSettings } from "./phrases.ts";
import { findingRule } from "./rule.ts";

export const ignoredSettings = findingRule({
  detect: ({ run, observed, window }) =>
    [...run.programSettings].flatMap(([pool, { ignored }]) => {
      const ownMembers = new Set(observed.processes.map(({ member }) => member));
      const members = ignored.flatMap((each) => each.members).filter((member) => ownMembers.has(member));
      const occurrences = [{ members, startMs: 0, endMs: window.toMs, steps: [] }];
      // Only a loss of records ranks higher.
      return members.length > 0
        ? [{ kind: "ignored-settings", occurrences, weight: Number.MAX_VALUE, pool, ignored }]
        : [];
    }),
  describe: ({ pool, ignored }) => [
    `The program of pool ${pool} did not use the scenario's settings: ${ignored.map(describeIgnored).join("; ")}.`,
    "The figures and the other findings are for the settings that it used.",
  ],
  advise: ({ ignored }) => [[howToPassSettings(ignored), ...ignored.map(({ setting }) => setting)]],
});
