// What a reader needs first: what happened to the messages, whether the run can be trusted, and what it cost.
import { duration, number, plural } from "../../analysis/wording.ts";
import { sum } from "../../util/collections.ts";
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

type Tile = [value: string, name: string];

function counted(count: number, noun: string): Tile {
  return [number(count), count === 1 ? noun : `${noun}s`];
}

/** There are none if the lab cannot see a group's members. */
function outageTiles(metrics: RunView["metrics"]): Tile[] {
  const { rebalances, evictions, pausedPartitionSeconds: paused, recoveryMs, unrecovered } = metrics;
  if (rebalances === null || paused === null || unrecovered === null) return [];
  const longest = recoveryMs.max === null ? "none" : duration(recoveryMs.max);
  return [
    counted(rebalances, "rebalance"),
    counted(sum(Object.values(evictions).map((count) => count ?? 0)), "eviction"),
    [number(Number(paused.toFixed(paused < 100 ? 1 : 0))), "partition-seconds paused"],
    unrecovered > 0 ? [number(unrecovered), "partitions still paused"] : [longest, "longest outage"],
  ];
}

function tiles({ metrics, verdict }: RunView): HTMLElement {
  const { delayMs, records, livenessKills, lag } = metrics;
  const known = (value: number | null): string => (value === null ? "unknown" : number(value));
  const unknownDelay = verdict === "running" ? "not yet" : "unknown";
  const all: Tile[] = [
    [
      typeof delayMs?.max === "number" ? duration(delayMs.max) : delayMs ? "none" : unknownDelay,
      "longest message delay",
    ],
    ...(records.late === null ? [] : [counted(records.late, "late record")]),
    ...outageTiles(metrics),
    ...(livenessKills > 0 ? [counted(livenessKills, "liveness kill")] : []),
    records.skipped ? counted(records.skipped, "lost record") : [known(records.duplicated), "duplicate records"],
    [known(lag.max), "peak lag, in records"],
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
    view.caveats.length > 0 && el("p", { class: "caveats" }, view.caveats.join(" ")),
    tiles(view),
    view.measuredFromMs > 0 &&
      el(
        "p",
        { class: "hint warm-up" },
        `Rebalances, outages and the charts' scales leave out the warm-up, which ends at ${formatTime(view.measuredFromMs)}.`,
      ),
  ];
}
