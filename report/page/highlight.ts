// A finding or a rebalance that is marked on its run's timeline.
import type { FindingView, RunView } from "../view/types.ts";
import { button, el } from "./dom.ts";
import { go, here } from "./navigation.ts";
import type { Pane } from "./pane.ts";
import { addSurface } from "./surfaces.ts";
import { formatPeriod, MARGIN, time } from "./time-axis.ts";
import { findingTitle, rebalanceTitle } from "./titles.ts";

export interface Highlight extends Pick<FindingView, "group" | "members" | "startMs" | "endMs"> {
  title: string;
}

/** `key` is that of a finding or of a rebalance. */
export function findHighlight(view: RunView, key: string): Highlight | null {
  const finding = view.findings.find((each) => each.key === key);
  if (finding) return { ...finding, title: findingTitle(finding) };
  const rebalance = view.rebalances.find((each) => each.key === key);
  if (!rebalance) return null;
  const { group, heldUpBy, startMs, endMs } = rebalance;
  const members = heldUpBy === null ? [] : [heldUpBy];
  return { title: rebalanceTitle(rebalance), group, members, startMs, endMs: endMs ?? view.endMs };
}

export function highlightIn({ index, view }: Pane): Highlight | null {
  const { highlight } = here();
  return highlight?.pane === index ? findHighlight(view, highlight.key) : null;
}

export function timelineId(pane: number): string {
  return `timeline-${pane}`;
}

export function focusTimeline(pane: number): void {
  const timeline = document.getElementById(timelineId(pane));
  timeline?.closest(".card")?.scrollIntoView();
  timeline?.focus({ preventScroll: true });
}

/** Marks it, zooms to it with some room around, and takes the reader there. `fromMs` widens the zoom to the left. */
export async function showOnTimeline({ index, view }: Pane, key: string, fromMs = Infinity): Promise<void> {
  const { startMs = 0, endMs = 0 } = findHighlight(view, key) ?? {};
  const firstMs = Math.min(startMs, fromMs);
  const marginMs = Math.max((endMs - firstMs) / 4, 500);
  const zoom = time.within(Math.max(0, firstMs - marginMs), Math.min(time.wholeMs, endMs + marginMs));
  await go({ highlight: { pane: index, key }, rebalance: null, zoom });
  focusTimeline(index);
}

/** Says what is marked, if anything is. */
export function highlightCaption(panes: Pane[]): HTMLElement | null {
  const pane = panes[here().highlight?.pane ?? -1];
  const highlight = pane && highlightIn(pane);
  if (!highlight) return null;
  const clear = async (): Promise<void> => {
    await go({ highlight: null });
    document.getElementById(timelineId(pane.index))?.focus({ preventScroll: true });
  };
  const where = `, ${formatPeriod(highlight.startMs, highlight.endMs)}${panes.length > 1 ? `, in ${pane.label}` : ""}`;
  const text = el("span", {}, el("b", {}, highlight.title), where);
  return el("p", { class: "highlight-caption" }, text, button("clear-highlight", "Clear", clear));
}

/** A frame over all the tracks of a timeline. */
export function highlightFrame({ startMs, endMs }: Highlight): HTMLElement {
  const frame = el("div", { class: "highlight" });
  const layer = el("div", { class: "highlight-layer" }, frame);
  const draw = (width: number): void => {
    const [left, right] = [
      Math.max(MARGIN.left, time.x(startMs, width)),
      Math.min(width - MARGIN.right, time.x(endMs, width)),
    ];
    frame.hidden = right < left;
    Object.assign(frame.style, { left: `${left}px`, width: `${right - left}px` });
  };
  addSurface(layer, { draw, followsZoom: true });
  return layer;
}
