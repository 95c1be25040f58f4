// Draws the page for the reader's place, and again when the place, the data or the medium changes.
import type { Page, RunView } from "../view/types.ts";
import { DEFAULT_PLACE } from "./address.ts";
import { storedText, unpack } from "./data.ts";
import { el } from "./dom.ts";
import { findHighlight, focusTimeline } from "./highlight.ts";
import { layOut } from "./layout.ts";
import { followMedium, isPrinting, setPrinting } from "./medium.ts";
import { followAddress, go, here, recordZoom } from "./navigation.ts";
import type { Pane } from "./pane.ts";
import { rememberReader } from "./reader.ts";
import { closeDialog, rebalanceIn, rebalanceParts, showDialog } from "./rebalance-dialog.ts";
import { runsOf } from "./run-picker.ts";
import { clearSurfaces, drawSurfaces, redrawAfterZoom } from "./surfaces.ts";
import { sweepMetrics } from "./sweep.ts";
import { extentMsOf, fitMargin, time } from "./time-axis.ts";
import { followPointer, refreshTooltip } from "./tooltip.ts";

/** The address rounds its times to this step. */
const ADDRESS_STEP_MS = 1;

function panesOf(runs: Page["runs"]): Pane[] {
  return runs.map((run, index) => ({ ...run, index }));
}

/** Null if the page does not have one of these runs. */
async function loadPanes({ comparison, runs }: Page, ids: string[]): Promise<Pane[] | null> {
  if (ids.length === 0) return panesOf(runs);
  const stored = comparison ? runsOf(comparison).filter(({ isStored }) => isStored) : [];
  const wanted = ids.flatMap((id) => stored.find((run) => run.id === id) ?? []);
  if (wanted.length < ids.length) return null;
  const loading = wanted.map(async ({ id, label }) => ({ label, view: await unpack<RunView>(storedText(id) ?? "") }));
  return panesOf(await Promise.all(loading));
}

/** Whether these panes have all that the address names. It may be that of another run's page. */
function canShowPlace({ comparison }: Page, panes: Pane[]): boolean {
  const { zoom, rebalance, highlight, metric } = here();
  const marked = panes[highlight?.pane ?? -1];
  return (
    (!zoom || (panes.length > 0 && zoom[1] <= extentMsOf(panes) + ADDRESS_STEP_MS)) &&
    (!rebalance || rebalanceIn(panes) !== null) &&
    (!highlight || (marked !== undefined && findHighlight(marked.view, highlight.key) !== null)) &&
    (!metric || (comparison?.sweep ? sweepMetrics(comparison.sweep).includes(metric) : false))
  );
}

export class Screen {
  #main = document.body.appendChild(el("main"));
  #panes: Pane[] = [];
  /** The parts of the place that the main element was last drawn for. */
  #drawn: { runs: string; marks: string } | null = null;
  /** By the runs that were open, what takes the reader back to where they left them. */
  readonly #returns = new Map<string, () => void>();

  constructor(
    private page: Page,
    private readonly live: boolean,
  ) {}

  async open(): Promise<void> {
    followMedium(() => this.#redraw());
    followPointer();
    this.#followPrinting();
    time.onZoom = (zoom) => {
      recordZoom(zoom);
      redrawAfterZoom();
      refreshTooltip();
    };
    await followAddress(() => this.#showPlace());
    const { zoom, highlight, rebalance } = here();
    if (!rebalance && (zoom || highlight)) focusTimeline(highlight?.pane ?? 0);
    // The charts are drawn by the coming frame.
    requestAnimationFrame(() => setTimeout(() => document.body.classList.add("drawn")));
  }

  /** Takes newer data of a live run. */
  update(page: Page): void {
    this.page = page;
    this.#panes = panesOf(page.runs);
    this.#redraw();
  }

  async #showPlace(): Promise<void> {
    const runs = JSON.stringify(here().runs);
    const before = this.#drawn;
    const panes = runs === before?.runs ? this.#panes : await loadPanes(this.page, here().runs);
    // The reader has moved on while the runs were unpacked.
    if (runs !== JSON.stringify(here().runs)) return;
    if (!panes || !canShowPlace(this.page, panes)) return go(DEFAULT_PLACE, "replaceState");
    const restore = rememberReader();
    this.#panes = panes;
    this.#drawn = { runs, marks: JSON.stringify([here().highlight, here().metric]) };
    time.zoomed = here().zoom;
    if (runs === before?.runs && this.#drawn.marks === before.marks) redrawAfterZoom();
    else this.#drawMain();
    this.#drawDialog();
    if (runs === before?.runs) restore();
    else if (before) this.#arrive(runs, before.runs, restore);
    refreshTooltip();
  }

  /** After a move between a comparison's table and its runs. */
  #arrive(runs: string, runsBefore: string, returnToThose: () => void): void {
    this.#returns.set(runsBefore, returnToThose);
    // The choosers above the runs keep the focus, so that the reader can step through the runs.
    returnToThose();
    scrollTo({ top: 0 });
    if (document.activeElement !== document.body) return;
    document.getElementById("title")?.focus({ preventScroll: true });
    this.#returns.get(runs)?.();
  }

  #redraw(): void {
    if (!this.#drawn) return;
    const restore = rememberReader();
    this.#drawMain();
    this.#drawDialog();
    restore();
    refreshTooltip();
  }

  #drawMain(): void {
    const { page, live } = this;
    const panes = this.#panes;
    const names = page.comparison ? panes.map(({ label }) => label) : [];
    document.title = [...names, page.title, "rebalance-lab"].join(" · ");
    time.wholeMs = extentMsOf(panes);
    time.zoomed = isPrinting() ? null : here().zoom;
    fitMargin(panes);
    clearSurfaces();
    const isWide = !page.document && panes.length !== 1;
    const next = el("main", { id: "main", class: isWide ? "wide" : "" }, layOut(page, panes, live));
    const open = isPrinting() && rebalanceIn(panes);
    if (open) next.append(el("section", { id: "open-rebalance" }, rebalanceParts(open, panes.length > 1)));
    this.#main.replaceWith(next);
    this.#main = next;
    drawSurfaces();
  }

  #drawDialog(): void {
    const open = !isPrinting() && rebalanceIn(this.#panes);
    if (open) showDialog(rebalanceParts(open, this.#panes.length > 1));
    else closeDialog();
  }

  /** A canvas is not drawn again for the width of the paper, so the page is drawn for paper just before it is printed. */
  #followPrinting(): void {
    let restore = (): void => {};
    addEventListener("beforeprint", () => {
      if (!isPrinting()) restore = rememberReader();
      setPrinting(true);
      this.#redraw();
    });
    addEventListener("afterprint", () => {
      setPrinting(false);
      this.#redraw();
      restore();
    });
  }
}
