// What happened to the messages, in the sentences that head a run's page.
import type { Summary } from "../../analysis/summary.ts";
import { duration, plural } from "../../analysis/wording.ts";
import { highest, sum } from "../../util/collections.ts";
import { doubtAboutLoss } from "../program-rows.ts";
import type { BehindPartition, RunView } from "./types.ts";

/** If even the median is this long, it says more than a high percentile does. */
const LONG_MEDIAN_MS = 1_000;

function counted(count: number, noun: string, what: string): string {
  return `${plural(count, noun)} ${count === 1 ? "was" : "were"} ${what}.`;
}

function describeOutages({ recoveryMs, unrecovered }: Summary["metrics"], running: boolean): string | null {
  if (unrecovered === null) return null;
  if (unrecovered > 0 && running) return `Nobody can read ${plural(unrecovered, "partition")} now.`;
  if (unrecovered > 0) return counted(unrecovered, "partition", "still unread when the run ended");
  const soFar = running ? " so far" : "";
  if (recoveryMs.max === null) return `No partition was paused${soFar}.`;
  return `Partitions went unread for up to ${duration(recoveryMs.max)}${soFar}.`;
}

function describeDelay({ delayMs }: Summary["metrics"]): string | null {
  if (delayMs === null) return null;
  const { p50, p99, max } = delayMs;
  if (p50 === null || p99 === null || max === null) return "No message arrived in the measured time.";
  if (p50 >= LONG_MEDIAN_MS)
    return `Messages waited up to ${duration(max)}, and half of them ${duration(p50)} or more.`;
  return `Messages waited up to ${duration(max)}${duration(p99) !== duration(max) ? `, and 99% of them ${duration(p99)} or less` : ""}.`;
}

/** These records count with their age at the end, so the delays in the headline would have grown further. */
function describeWaiting(behind: BehindPartition[]): string | null {
  const longest = highest(behind, ({ oldestMs }) => oldestMs);
  if (!longest) return null;
  const records = plural(sum(behind.map(({ waiting }) => waiting)), "record");
  return `The run ended with ${records} still waiting in ${plural(behind.length, "partition")}, for up to ${duration(longest.oldestMs)}.`;
}

export function headlineOf(summary: Summary, behind: BehindPartition[], running: boolean): RunView["headline"] {
  const { metrics } = summary;
  const { skipped, duplicated, late } = metrics.records;
  const delay = describeDelay(metrics);
  const main = [
    skipped ? counted(skipped, "record", "lost") : null,
    delay,
    delay === null || metrics.unrecovered ? describeOutages(metrics, running) : null,
  ];
  const doubt = doubtAboutLoss(summary);
  const afterTheRun = [
    describeWaiting(behind),
    delay === null && "How long messages waited is not known.",
    doubt !== null && `The lab ${doubt}.`,
    doubt === null && skipped === 0 && "No record was lost.",
  ];
  const detail = [
    ...(running ? [] : afterTheRun),
    late ? counted(late, "record", "late for the deadline, or lost") : null,
    duplicated ? counted(duplicated, "record", "processed again") : null,
  ];
  return {
    main: main.filter(Boolean).join(" ") || "The lab cannot tell whether messages were held up.",
    detail: detail.filter(Boolean).join(" "),
  };
}
