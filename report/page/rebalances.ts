import { duration, number, plural, some } from "../../analysis/wording.ts";
import type { RebalanceView, RunView } from "../view/types.ts";
import { button, disclosure, el, row, table } from "./dom.ts";
import { sequenceDiagram } from "./sequence.ts";
import { formatTime, time } from "./time-axis.ts";

/** Further rows are collapsed. */
const FIRST_ROWS = { alone: 25, compared: 5 };

export function titleOf({ number }: RebalanceView): string {
  return number === null ? "Warm-up rebalance" : `Rebalance ${number}`;
}

export function causeOf({ cause }: RebalanceView): string {
  return cause === "max-poll" ? "max.poll" : cause.replace("-", " ");
}

function took({ startMs, endMs }: RebalanceView): string {
  return endMs === null ? "unfinished" : duration(endMs - startMs);
}

function heldUpBy({ absent, waitedFor }: RebalanceView): string {
  return absent.length > 0 ? `${some(absent, 1)}, in vain` : (waitedFor ?? "");
}

/** Zooms to a period, with some room around it. */
export function showOnTimeline(fromMs: number, toMs: number): void {
  const marginMs = Math.max((toMs - fromMs) / 4, 500);
  time.show(fromMs - marginMs, toMs + marginMs);
  document.getElementById("timeline")?.scrollIntoView();
}

export function openRebalance(view: RunView, first: RebalanceView): void {
  const dialog = el("dialog", { "aria-labelledby": "rebalance-title" });
  const show = (rebalance: RebalanceView): void => {
    const { startMs, endMs, generation, sequence, cost, group } = rebalance;
    const step = (by: number, text: string): HTMLElement => {
      const next = view.rebalances[view.rebalances.indexOf(rebalance) + by];
      const go = (): void => {
        if (next) show(next);
        document.getElementById(text)?.focus();
      };
      return button(text, text, go, { "aria-disabled": String(!next) });
    };
    const zoom = (): void => {
      dialog.close();
      showOnTimeline(Math.min(startMs, sequence.rows[0]?.atMs ?? startMs), endMs ?? view.endMs);
    };
    const facts = [
      view.groups.length > 1 && `group ${group}`,
      `at ${formatTime(startMs, 2)}`,
      endMs === null ? "unfinished" : `took ${took(rebalance)}`,
      generation !== null && `generation ${generation}`,
      cost && `${number(cost.pausedPartitionSeconds)} partition-seconds paused`,
    ];
    const hidden = [
      sequence.hiddenMembers > 0 && plural(sequence.hiddenMembers, "more member"),
      sequence.hiddenRows > 0 && plural(sequence.hiddenRows, "later row"),
    ].filter(Boolean);
    dialog.replaceChildren(
      el(
        "header",
        {},
        el("h2", { id: "rebalance-title" }, `${titleOf(rebalance)}: ${causeOf(rebalance)}`),
        el(
          "div",
          { class: "controls" },
          step(-1, "Previous"),
          step(1, "Next"),
          button("locate", "Show on timeline", zoom),
          button("close", "Close", () => dialog.close(), { autofocus: "" }),
        ),
      ),
      el("p", {}, rebalance.explanation),
      el(
        "p",
        { class: "chips" },
        facts.map((fact) => fact && el("span", {}, fact)),
      ),
      el("div", { class: "sequence", tabindex: "0" }, sequenceDiagram(sequence, startMs)),
      el(
        "p",
        { class: "hint" },
        "Times count from the trigger, as the coordinator saw them. Routine heartbeats and commits are left out",
        hidden.length > 0 && `, as are ${hidden.join(" and ")}`,
        ".",
      ),
    );
  };
  show(first);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

export function rebalanceTable(id: string, view: RunView, compared: boolean): HTMLElement {
  const firstRows = compared ? FIRST_ROWS.compared : FIRST_ROWS.alone;
  const counted = view.rebalances.filter((each) => each.number !== null);
  if (counted.length === 0) return el("p", { class: "hint" }, "No rebalance after the warm-up.");
  const columns = [
    "#",
    "At",
    "Took",
    "Why",
    "Waited for",
    "Generation",
    "Paused (partition\u2011s)",
    "Lag rise",
    "Duplicates",
  ];
  const rowOf = (each: RebalanceView): HTMLElement => {
    const { cost, generation, startMs, explanation, group } = each;
    const open = (): void => openRebalance(view, each);
    const element = row([
      button(`${id}-${each.number}`, String(each.number), open, {
        class: "badge",
        "aria-label": `${titleOf(each)}: show its messages`,
      }),
      formatTime(startMs),
      took(each),
      [
        el("b", {}, view.groups.length > 1 && [el("bdi", {}, group), ": "], causeOf(each)),
        el("div", { class: "why" }, explanation),
      ],
      heldUpBy(each),
      ...[generation, cost?.pausedPartitionSeconds, cost?.lag, cost?.duplicates].map((value) =>
        typeof value === "number" ? number(value) : "–",
      ),
    ]);
    element.className = "clickable";
    element.addEventListener("click", ({ target }) => target instanceof HTMLButtonElement || open());
    return element;
  };
  const tableOf = (some: RebalanceView[]): HTMLElement =>
    table(columns, some.map(rowOf), (column) => column !== 0 && column !== 3 && column !== 4);
  const rest = counted.slice(firstRows);
  return el(
    "div",
    {},
    tableOf(counted.slice(0, firstRows)),
    rest.length > 0 && disclosure(`${id}-rest`, plural(rest.length, "more rebalance"), () => [tableOf(rest)]),
  );
}
