import { plural } from "../../analysis/wording.ts";
import type { FindingView } from "../view/types.ts";
import { button, type Child, disclosure, el } from "./dom.ts";
import { showOnTimeline } from "./highlight.ts";
import { isPrinting } from "./medium.ts";
import type { Pane } from "./pane.ts";
import { formatPeriod, formatTime } from "./time-axis.ts";
import { findingTitle, rebalanceTitle } from "./titles.ts";

/** Further findings are collapsed, to keep the timeline near the top. */
const FIRST_FINDINGS = { alone: 4, compared: 2 };

function findingCard(pane: Pane, finding: FindingView): HTMLElement {
  const { key, kind, group, message, advice, settings, kafkaLog, startMs, endMs } = finding;
  const id = `finding-${pane.index}-${key}`;
  const phrases = (["broker", "client"] as const).flatMap((side) =>
    kafkaLog[side].map((line) => el("p", { class: "phrase" }, `${side} `, el("code", {}, line))),
  );
  const when = kind === "fault-in-progress" ? `since ${formatTime(startMs)}` : formatPeriod(startMs, endMs);
  return el(
    "article",
    { id, class: "finding" },
    el(
      "header",
      {},
      el("h4", {}, findingTitle(finding)),
      el("span", { class: "hint" }, when, pane.view.groups.length > 1 && `, group ${group}`),
      button(`${id}-show`, "Show on timeline", () => showOnTimeline(pane, key)),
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

export function findings(pane: Pane, compared: boolean): Child[] {
  const { view, index } = pane;
  const first = FIRST_FINDINGS[compared ? "compared" : "alone"];
  if (view.findings.length === 0)
    return [
      el("p", { class: "hint" }, view.verdict === "running" ? "No findings so far." : "No findings."),
      ...view.rebalances
        .filter((each) => each.number !== null)
        .slice(0, first)
        .map((each) => el("p", {}, `${rebalanceTitle(each)}, at ${formatTime(each.startMs)}: ${each.explanation}`)),
    ];
  const cards = view.findings.map((each) => findingCard(pane, each));
  const rest = isPrinting() ? [] : cards.splice(first);
  return [
    el("div", { class: "findings" }, cards),
    rest.length > 0 &&
      disclosure(`findings-${index}-rest`, plural(rest.length, "more finding"), () => [
        el("div", { class: "findings" }, rest),
      ]),
  ];
}
