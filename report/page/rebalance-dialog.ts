// One rebalance's messages: in a dialog on the screen, and as a section on paper.
import { duration, number, plural } from "../../analysis/wording.ts";
import type { RebalanceView } from "../view/types.ts";
import { button, chips, el } from "./dom.ts";
import { showOnTimeline } from "./highlight.ts";
import { isNarrow, isPrinting } from "./medium.ts";
import { go, here } from "./navigation.ts";
import type { Pane } from "./pane.ts";
import { sequenceDiagram } from "./sequence.ts";
import { sequenceList } from "./sequence-list.ts";
import { formatTime } from "./time-axis.ts";
import { causeOf, rebalanceTitle } from "./titles.ts";

export interface OpenRebalance {
  pane: Pane;
  rebalance: RebalanceView;
}

/** `openerId` is that of the element which gets the focus back, and which may have been replaced meanwhile. */
let shown: { dialog: HTMLDialogElement; openerId: string } | null = null;

export function openRebalance({ index }: Pane, { key }: RebalanceView): void {
  void go({ rebalance: { pane: index, key } });
}

/** The rebalance that the address names, if these panes have it. */
export function rebalanceIn(panes: Pane[]): OpenRebalance | null {
  const selection = here().rebalance;
  const pane = panes[selection?.pane ?? -1];
  const rebalance = pane?.view.rebalances.find(({ key }) => key === selection?.key);
  return pane && rebalance ? { pane, rebalance } : null;
}

function controls({ pane, rebalance }: OpenRebalance): HTMLElement {
  const { rebalances } = pane.view;
  const step = (by: number, text: string): HTMLElement => {
    const next = rebalances[rebalances.indexOf(rebalance) + by];
    const open = (): unknown => next && go({ rebalance: { pane: pane.index, key: next.key } }, "replaceState");
    return button(text.toLowerCase(), text, open, { "aria-disabled": String(!next) });
  };
  return el(
    "div",
    { class: "controls" },
    step(-1, "Previous"),
    step(1, "Next"),
    button("locate", "Show on timeline", () => showOnTimeline(pane, rebalance.key, rebalance.sequence.rows[0]?.atMs)),
    button("close", "Close", () => go({ rebalance: null }), { autofocus: "" }),
  );
}

export function rebalanceParts(open: OpenRebalance, isOneOfSeveral: boolean): HTMLElement[] {
  const { pane, rebalance } = open;
  const { key, startMs, endMs, generation, sequence, cost, group } = rebalance;
  const hidden = [
    sequence.hiddenMembers > 0 && plural(sequence.hiddenMembers, "more member"),
    sequence.hiddenRows > 0 && plural(sequence.hiddenRows, "later row"),
  ].filter(Boolean);
  const title = el("h2", { id: "rebalance-title" }, `${rebalanceTitle(rebalance)}: ${causeOf(rebalance)}`);
  const messages = isNarrow() || isPrinting() ? sequenceList(sequence, startMs) : sequenceDiagram(sequence, startMs);
  return [
    el("header", {}, title, controls(open)),
    el("p", { id: "rebalance-explanation" }, rebalance.explanation),
    chips([
      isOneOfSeveral && pane.label,
      pane.view.groups.length > 1 && `group ${group}`,
      `at ${formatTime(startMs, 2)}`,
      endMs === null ? "unfinished" : `took ${duration(endMs - startMs)}`,
      generation !== null && `generation ${generation}`,
      cost && `${number(cost.pausedPartitionSeconds)} partition-seconds paused`,
    ]),
    el("div", { id: `sequence-${key}`, class: "sequence scrolls", tabindex: "0" }, messages),
    el(
      "p",
      { class: "hint" },
      "Times count from the trigger, as the coordinator saw them. Routine heartbeats and commits are left out",
      hidden.length > 0 && `, as are ${hidden.join(" and ")}`,
      ".",
    ),
  ];
}

/** Opens the dialog with this content, or refreshes it. */
export function showDialog(content: HTMLElement[]): void {
  if (shown) {
    shown.dialog.replaceChildren(...content);
    return;
  }
  const dialog = el("dialog", { "aria-labelledby": "rebalance-title" }, content);
  // Escape closes the dialog, and the address follows.
  dialog.addEventListener("close", () => shown?.dialog === dialog && go({ rebalance: null }));
  shown = { dialog, openerId: document.activeElement?.id ?? "" };
  document.body.append(dialog);
  dialog.showModal();
}

export function closeDialog(): void {
  if (!shown) return;
  const { dialog, openerId } = shown;
  shown = null;
  dialog.remove();
  document.getElementById(openerId)?.focus({ preventScroll: true });
}
