// What a reader needs first: what happened to the messages, whether the run can be trusted, and what it cost.
import { duration, number, plural } from "../../analysis/wording.ts";
import type { RunView } from "../view/types.ts";
import { type Child, chips, el } from "./dom.ts";
import { formatTime } from "./time-axis.ts";

const VERDICT_MARKS: Record<RunView["verdict"], string> = { pass: "✓", fail: "✕", disturbed: "!", running: "●" };

export function runChips({ facts, endMs }: RunView): HTMLElement {
  return chips([...facts, duration(endMs)]);
}

export function verdictLine(verdict: RunView["verdict"], text: string): HTMLElement {
  return el("p", { class: "verdict" }, el("strong", { class: verdict }, `${VERDICT_MARKS[verdict]} ${verdict}`), text);
}

/** A pass has no such line: it says only that the scenario expected what happened, which may be an outage. */
function status({ verdict, reasons, endMs, plannedMs }: RunView): Child[] {
  if (verdict === "pass") return [];
  const progress = `${formatTime(endMs, 0)}${plannedMs > 0 ? ` of ${formatTime(plannedMs)}` : ""}`;
  const text = { running: progress, disturbed: "These figures are not to be trusted.", fail: "" }[verdict];
  const items = reasons.map((reason) => el("li", {}, reason));
  return [verdictLine(verdict, text), items.length > 0 && el("ul", { class: "reasons" }, items)];
}

function expectationsLine({ verdict, expectations }: RunView): Child {
  if (expectations.length === 0 || verdict === "running" || verdict === "disturbed") return null;
  const met = expectations.filter((each) => each.met).length;
  const mark = VERDICT_MARKS[met === expectations.length ? "pass" : "fail"];
  return el(
    "p",
    { class: "expectations" },
    `${mark} ${met} of the scenario's ${plural(expectations.length, "expectation")} met.`,
  );
}

function tiles({ metrics }: RunView): HTMLElement {
  const { delayMs, evictions, recoveryMs, unrecovered, pausedPartitionSeconds: paused } = metrics;
  const known = (value: number | null): string => (value === null ? "unknown" : number(value));
  const counted = (count: number | null, noun: string): [string, string] => [
    known(count),
    count === 1 ? noun : `${noun}s`,
  ];
  const longest = recoveryMs.max === null ? (paused === null ? "unknown" : "none") : duration(recoveryMs.max);
  const all: [value: string, name: string][] = [
    [typeof delayMs?.max === "number" ? duration(delayMs.max) : delayMs ? "none" : "unknown", "longest message delay"],
    ...(metrics.records.late === null ? [] : [counted(metrics.records.late, "late record")]),
    counted(metrics.rebalances, "rebalance"),
    counted(
      evictions.sessionTimeout === null
        ? null
        : Object.values(evictions).reduce((all: number, each) => all + (each ?? 0), 0),
      "eviction",
    ),
    [known(paused && Number(paused.toFixed(paused < 100 ? 1 : 0))), "partition-seconds paused"],
    unrecovered ? [number(unrecovered), "partitions still paused"] : [longest, "longest outage"],
    metrics.records.skipped
      ? [number(metrics.records.skipped), "lost records"]
      : [known(metrics.records.duplicated), "duplicate records"],
    [known(metrics.lag.max), "peak lag, in records"],
  ];
  return el(
    "div",
    { class: "tiles" },
    all.map(([value, name]) => el("div", {}, el("b", {}, value), name)),
  );
}

export function verdict(view: RunView): Child[] {
  const { main, detail } = view.headline;
  return [
    ...status(view),
    el("p", { class: "headline" }, main),
    detail !== "" && el("p", { class: "detail" }, detail),
    expectationsLine(view),
    tiles(view),
  ];
}
