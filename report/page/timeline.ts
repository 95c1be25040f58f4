import { percent, plural } from "../../analysis/wording.ts";
import { sum } from "../../util/collections.ts";
import type { GroupView } from "../view/types.ts";
import { button, type Child, disclosure, el } from "./dom.ts";
import { faultLanes } from "./fault-lanes.ts";
import { memberLanes, partitionLanes, type RankedLanes } from "./group-lanes.ts";
import { type Highlight, highlightFrame, highlightIn, timelineId } from "./highlight.ts";
import { lanesTrack, MAX_TRACK_HEIGHT, squeezed, unscrolledTracks } from "./lanes.ts";
import { isNarrow, isPrinting } from "./medium.ts";
import { here } from "./navigation.ts";
import { type Appearance, fillOf } from "./palette.ts";
import type { Pane } from "./pane.ts";
import { addPointerAndKeys } from "./pointer.ts";
import { axisLane, groupLanes } from "./run-lanes.ts";
import { type Peaks, seriesTracks } from "./series.ts";
import { addSurface } from "./surfaces.ts";
import { formatTime, time } from "./time-axis.ts";

/** Further groups start folded. */
const OPEN_GROUPS = 2;
/** More lanes than this are squeezed on paper, where they would fill several pages. */
const MAX_PRINTED_LANES = 120;
/** Of a lane, in pixels. */
const USUAL_WIDTH = 700;
/** The share of the lanes that may be red only because short outages are widened, before the page says so. */
const MISLEADING_SHARE = 0.1;

/** Which tracks the reader has squeezed or spread out. */
const squeezedByChoice = new Map<string, boolean>();

function keyEntry([name, appearance]: [string, Appearance]): HTMLElement {
  const swatch = el("canvas", { width: "18", height: "12" });
  const context = swatch.getContext("2d") as CanvasRenderingContext2D;
  context.fillStyle = fillOf(appearance);
  context.fillRect(0, 0, swatch.width, swatch.height);
  return el("span", { class: "key" }, swatch, name);
}

function rankedLanesTrack(id: string, noun: string, lanes: RankedLanes, squeezeAtFirst: boolean): Child[] {
  const heading = el("div", { class: "heading" }, el("h4", {}, plural(lanes.count, noun)), lanes.key.map(keyEntry));
  if (lanes.count * lanes.laneHeight <= MAX_TRACK_HEIGHT) return [heading, lanesTrack(id, lanes)];
  const wantsSqueezed = (): boolean => squeezedByChoice.get(id) ?? squeezeAtFirst;
  if (isPrinting() && !wantsSqueezed() && lanes.count <= MAX_PRINTED_LANES)
    return [heading, ...unscrolledTracks(id, lanes)];
  const holder = el("div");
  const hint = el("span", { class: "hint" });
  const fitted = squeezed(lanes, lanes.severity);
  const isSqueezed = (): boolean => isPrinting() || wantsSqueezed();
  const show = (): void => {
    toggle.textContent = isSqueezed() ? "Show each" : "Fit all";
    const sampled =
      lanes.count > fitted.count ? `each line is the worst of ${Math.ceil(lanes.count / fitted.count)}` : "";
    hint.textContent = isSqueezed() ? sampled : `${lanes.order}; scroll for more`;
    holder.replaceChildren(isSqueezed() ? lanesTrack(`${id}-all`, fitted) : lanesTrack(id, lanes));
  };
  const toggle = button(`${id}-fit`, "", () => {
    squeezedByChoice.set(id, !isSqueezed());
    show();
  });
  heading.append(hint, toggle);
  show();
  return [heading, holder];
}

/** A span is drawn at least a pixel wide, so many short outages can look like one that lasts for the whole run. */
function crowdedOutagesHint({ outages, topics }: GroupView, endMs: number): Child {
  const wholeMs = endMs * sum(topics.map(({ partitions }) => partitions));
  const shareOf = (leastMs: number): number =>
    sum(outages.map(([fromMs, toMs, , lanes]) => Math.max(toMs - fromMs, leastMs) * lanes.length)) / wholeMs;
  const [real, drawn] = [shareOf(0), shareOf(endMs / USUAL_WIDTH)];
  if (!(drawn - real > MISLEADING_SHARE)) return null;
  const text = `Short outages are drawn wider than they were. On average a partition was paused for ${percent(real)} of the run.`;
  return el("p", { class: "hint crowded" }, text);
}

function groupTracks(id: string, pane: Pane, group: GroupView, peaks: Peaks, highlight: Highlight | null): Child[] {
  const marked = new Set(highlight?.group === group.id ? highlight.members : []);
  // With other members first, the lanes are a new list, which starts at its top.
  const membersId = `${id}-members${marked.size > 0 ? `-${here().highlight?.key}` : ""}`;
  return [
    lanesTrack(`${id}-state`, groupLanes(pane, group)),
    ...rankedLanesTrack(membersId, "member", memberLanes(group, pane.view, marked), false),
    ...rankedLanesTrack(`${id}-partitions`, "partition", partitionLanes(group), true),
    crowdedOutagesHint(group, pane.view.endMs),
    ...seriesTracks(group, peaks),
  ];
}

export function timeline(pane: Pane, peaks: Peaks): HTMLElement {
  const { view } = pane;
  const id = timelineId(pane.index);
  const highlight = highlightIn(pane);
  const groups = view.groups.flatMap((group, index) => {
    const tracks = (): Child[] => groupTracks(`${id}-${index}`, pane, group, peaks, highlight);
    if (view.groups.length === 1) return tracks();
    // The highlighted group has an id of its own, so that it is open even if the reader had folded it.
    const isMarked = highlight?.group === group.id;
    return disclosure(
      `${id}-${index}${isMarked ? "-marked" : ""}`,
      `Group ${group.id}`,
      tracks,
      isMarked || index < OPEN_GROUPS,
    );
  });
  const element = el(
    "div",
    {
      id,
      class: "timeline",
      tabindex: "0",
      role: "group",
      "aria-label": "Timeline. Plus and minus zoom, the arrows pan, 0 resets.",
    },
    lanesTrack(`${id}-axis`, axisLane()),
    view.faults.length > 0 && lanesTrack(`${id}-faults`, faultLanes(view)),
    groups,
    lanesTrack(`${id}-axis-below`, axisLane()),
    highlight && highlightFrame(highlight),
  );
  addPointerAndKeys(element);
  return element;
}

export function zoomControls(): HTMLElement {
  const range = el("output", { id: "range" });
  const controls = el(
    "div",
    { class: "controls" },
    el(
      "span",
      { class: "hint" },
      isNarrow() ? "Drag sideways to zoom. Tap for details." : "Drag to zoom. Click a rebalance for its messages.",
    ),
    range,
    button("zoom-in", "+", () => time.zoom(0.5), { "aria-label": "Zoom in" }),
    button("zoom-out", "−", () => time.zoom(2), { "aria-label": "Zoom out" }),
    button("zoom-reset", "Whole run", () => time.reset()),
  );
  const draw = (): void => {
    const digits = time.spanMs < 2_000 ? 3 : 1;
    range.textContent = `${formatTime(time.fromMs, digits)} to ${formatTime(time.toMs, digits)}`;
  };
  addSurface(controls, { draw, followsZoom: true });
  return controls;
}
