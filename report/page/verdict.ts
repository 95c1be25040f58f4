// What a reader needs first: how the run came out, what it cost, and why.
import { duration, number, plural } from "../../analysis/wording.ts";
import type { Page, RunView } from "../view/types.ts";
import { button, type Child, disclosure, el, row, table } from "./dom.ts";
import { showOnTimeline, titleOf } from "./rebalances.ts";
import { formatTime } from "./time-axis.ts";

const MARKS: Record<RunView["verdict"], string> = { pass: "✓", fail: "✕", disturbed: "!", running: "●" };

/** Further findings are collapsed, to keep the timeline near the top. */
const FIRST_FINDINGS = 4;

export function chips({ facts, endMs }: RunView): HTMLElement {
  return el(
    "p",
    { class: "chips" },
    [...facts, duration(endMs)].map((fact) => el("span", {}, fact)),
  );
}

function meaningOf({ verdict, expectations, endMs, plannedMs }: RunView): string {
  if (verdict === "running") return `${formatTime(endMs, 0)}${plannedMs > 0 ? ` of ${formatTime(plannedMs)}` : ""}`;
  if (verdict === "disturbed") return "These figures are not to be trusted.";
  if (expectations.length === 0 && verdict === "fail") return "";
  if (expectations.length === 0) return "No invariant was broken. The scenario sets no expectations.";
  const met = `${expectations.filter((each) => each.met).length} of ${plural(expectations.length, "expectation")} met`;
  return verdict === "pass" ? `The run went as its scenario expects: ${met}.` : `${met}.`;
}

function tiles({ metrics }: RunView): HTMLElement {
  const { delayMs, evictions, recoveryMs, unrecovered } = metrics;
  const known = (value: number | null): string => (value === null ? "unknown" : number(value));
  const counted = (count: number, noun: string): [string, string] => [number(count), count === 1 ? noun : `${noun}s`];
  const longest = recoveryMs.max === null ? "none" : duration(recoveryMs.max);
  const all: [value: string, name: string][] = [
    [typeof delayMs?.max === "number" ? duration(delayMs.max) : delayMs ? "none" : "unknown", "longest message delay"],
    ...(metrics.records.late === null ? [] : [counted(metrics.records.late, "late record")]),
    counted(metrics.rebalances, "rebalance"),
    counted(evictions.sessionTimeout + (evictions.maxPoll ?? 0) + evictions.rebalanceTimeout, "eviction"),
    [
      number(Number(metrics.pausedPartitionSeconds.toFixed(metrics.pausedPartitionSeconds < 100 ? 1 : 0))),
      "partition-seconds paused",
    ],
    unrecovered > 0 ? [number(unrecovered), "partitions still paused"] : [longest, "longest outage"],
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
  return [
    el(
      "p",
      { class: "verdict" },
      el("strong", { class: view.verdict }, `${MARKS[view.verdict]} ${view.verdict}`),
      meaningOf(view),
      view.verdict !== "running" && view.doubtAboutLoss !== null && ` The lab ${view.doubtAboutLoss}.`,
    ),
    view.reasons.length > 0 &&
      el(
        "ul",
        { class: "reasons" },
        view.reasons.map((reason) => el("li", {}, reason)),
      ),
    tiles(view),
  ];
}

function finding(id: string, view: RunView, each: RunView["findings"][number]): HTMLElement {
  const { kind, group, message, advice, settings, kafkaLog, count, startMs, endMs } = each;
  const phrases = (["broker", "client"] as const).flatMap((side) =>
    kafkaLog[side].map((line) => el("p", { class: "phrase" }, `${side} `, el("code", {}, line))),
  );
  const title = `${kind.replaceAll("-", " ")}${count > 1 ? ` ×${number(count)}` : ""}`;
  return el(
    "article",
    { class: "finding" },
    el(
      "header",
      {},
      el("h4", {}, title),
      view.groups.length > 1 && el("span", { class: "hint" }, `group ${group}`),
      button(`${id}-show`, "Show on timeline", () => showOnTimeline(startMs, endMs)),
    ),
    el("p", { class: "message" }, message),
    el(
      "p",
      { class: "advice" },
      advice,
      settings.filter((setting) => !advice.includes(setting)).flatMap((setting) => [" ", el("code", {}, setting)]),
    ),
    phrases.length > 0 && disclosure(`${id}-log`, "In real Kafka's logs", () => phrases),
  );
}

export function findings(id: string, view: RunView, first = FIRST_FINDINGS): Child[] {
  if (view.findings.length === 0)
    return [
      el("p", { class: "hint" }, view.verdict === "running" ? "No findings so far." : "No findings."),
      ...view.rebalances
        .filter((each) => each.number !== null)
        .slice(0, first)
        .map((each) => el("p", {}, `${titleOf(each)}, at ${formatTime(each.startMs)}: ${each.explanation}`)),
    ];
  const cards = view.findings.map((each, index) => finding(`${id}-${index}`, view, each));
  const rest = cards.slice(first);
  return [
    el("div", { class: "findings" }, cards.slice(0, first)),
    rest.length > 0 &&
      disclosure(`${id}-rest`, plural(rest.length, "more finding"), () => [el("div", { class: "findings" }, rest)]),
  ];
}

/** A column for each run. A single run's expectations are shown beside its figures. */
export function figures(runs: Page["runs"]): HTMLElement {
  const names = new Set(runs.flatMap(({ view }) => view.figures.map(([name]) => name)));
  const rows = [
    ["Measured from", ...runs.map(({ view }) => formatTime(view.measuredFromMs))],
    ...Array.from(names, (name) => [name, ...runs.map(({ view }) => new Map(view.figures).get(name) ?? "–")]),
  ];
  const only = runs.length === 1 ? runs[0]?.view : undefined;
  const judged = only && only.verdict !== "running" ? only.expectations : [];
  const outcomes = judged.map(({ met, message }) => row([message, met ? "✓ met" : "✕ not met"]));
  return el(
    "div",
    { class: "card pair" },
    table(["Figure", ...runs.map(({ label }) => (only ? "Value" : label))], rows.map(row), () => false),
    outcomes.length > 0 && table(["Expectation", "Outcome"], outcomes, () => false),
  );
}
