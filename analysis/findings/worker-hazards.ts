// The two hazards of a worker pool: a commit that runs ahead of the work, and a drain that does not end in time.
import { countRecords } from "../../model/ranges.ts";
import { partitionName } from "../../protocol/partitions.ts";
import { groupBy, highest, sum } from "../../util/collections.ts";
import { describeFault, playedAppOf } from "../attribution/root-causes.ts";
import { type Drain, drainsOf } from "../observations/drains.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { commitFinished } from "../remedies/workers.ts";
import { duration, listed, number, plural } from "../wording.ts";
import { duplicatesAfterDrains } from "./duplicates.ts";
import { describeRepeats } from "./phrases.ts";
import { findingRule } from "./rule.ts";
import { finishableDrain, poolAndAppOf } from "./worker-advice.ts";

function describeEnd(proc: MemberProcess): string {
  const signal = proc.signals.at(-1);
  const drain = drainsOf(proc).find(({ isShutdown }) => isShutdown);
  const ended = signal ? describeFault(signal) : `failed at ${duration(proc.endMs)}`;
  return drain?.left && drain.endMs - drain.startMs >= 1
    ? `${ended}, and gave up waiting for them after ${duration(drain.endMs - drain.startMs)}`
    : ended;
}

export const commitAheadOfWork = findingRule({
  detect({ observed, window }) {
    const gaps = (window.whole ? observed.records.skipped : []).filter(({ queuedBy }) => queuedBy);
    const losses = Array.from(
      groupBy(gaps, ({ queuedBy }) => queuedBy as MemberProcess),
      ([proc, own]) => ({ proc, count: countRecords(own) }),
    );
    const worst = highest(losses, ({ count }) => count);
    if (!worst) return [];
    const occurrences = losses.map(({ proc }) => ({
      members: [proc.member],
      startMs: proc.signals[0]?.startMs ?? proc.endMs,
      endMs: proc.endMs,
      steps: proc.signals.map(({ step }) => step),
    }));
    return [{ kind: "commit-ahead-of-work", occurrences, weight: Infinity, gaps, worst }];
  },
  describe: ({ gaps, worst: { proc, count }, occurrences }) => [
    `${plural(countRecords(gaps), "record")} of ${listed(gaps.map(({ topic, partition }) => partitionName(topic, partition)))} will never be processed: their offsets were committed once they were polled, before the workers had finished them.`,
    `${proc.member} had ${number(count)} of them when it ${describeEnd(proc)}.`,
    describeRepeats(occurrences),
    "The application caused this loss, and Kafka did not.",
  ],
  advise({ worst }, group) {
    const found = poolAndAppOf(worst.proc, group);
    return [
      found && {
        goal: "To commit an offset only when all records before it are finished",
        ...commitFinished(...found),
      },
      ["A longer drain would save the records only at a clean stop, and not at a crash."],
    ];
  },
});

function describeOutcome({ proc, startMs, endMs, left }: Drain): string {
  if (left === null) return `was killed after ${duration(proc.endMs - startMs)}, before it had closed`;
  if (endMs - startMs < 1) return "did not wait for them, since it has no drain";
  return `its drain of ${duration(endMs - startMs)} ran out with ${number(left)} unfinished`;
}

/** A drain that has its member evicted is reported by `evictedMember`, under the same kind. */
export const slowDrain = findingRule({
  detect(group) {
    const { observed, scenario, window } = group;
    const pooled = observed.processes.filter((proc) => playedAppOf(proc, scenario)?.workers);
    if (pooled.length === 0) return [];
    const repeats = duplicatesAfterDrains(group);
    const outlastedGrace = pooled
      .flatMap(drainsOf)
      .filter(({ proc, left, startMs }) => left === null && proc.endMs < Infinity && startMs >= window.fromMs)
      .filter(({ proc: { signals } }) => signals.length > 1 && signals[0]?.step === signals.at(-1)?.step);
    const ranOut = new Map(repeats.map(({ drain }) => [`${drain.proc.member} ${drain.startMs}`, drain]));
    const drains = [...outlastedGrace, ...ranOut.values()].sort((a, b) => a.startMs - b.startMs);
    const worst = highest(drains, ({ left }) => left ?? Infinity);
    if (!worst) return [];
    const occurrences = drains.map(({ proc, startMs, endMs, isShutdown }) => ({
      members: [proc.member],
      startMs,
      endMs: Math.min(endMs, proc.endMs),
      steps: isShutdown ? proc.signals.map(({ step }) => step) : [],
    }));
    const count = sum(repeats.map((each) => each.count));
    return [{ kind: "slow-drain", occurrences, weight: count, worst, count }];
  },
  describe: ({ worst, occurrences, count }) => [
    `${worst.proc.member} had ${plural(worst.records, "record")} with its workers when ${worst.isShutdown ? "it was told to stop" : "partitions were revoked"} at ${duration(worst.startMs)}, and ${describeOutcome(worst)}.`,
    describeRepeats(occurrences),
    count > 0
      ? `A commit stops at the first unfinished record, so ${plural(count, "record")} ${count === 1 ? "was" : "were"} processed twice.`
      : null,
  ],
  advise: ({ worst }, group) => finishableDrain(worst.proc, group),
});
