import { shortNames } from "../view/short-names.ts";
import { el } from "./dom.ts";
import { type Appearance, colour } from "./palette.ts";
import { Pen } from "./pen.ts";
import { withTimeTooltips } from "./pointer.ts";
import { addSurface, redraw } from "./surfaces.ts";
import { time } from "./time-axis.ts";
import type { Tooltip } from "./tooltip.ts";

export interface Lanes {
  /** The description for screen readers. */
  title: string;
  count: number;
  laneHeight: number;
  label(lane: number): string;
  swatch?(lane: number): Appearance;
  /** Whether the lane belongs to what is highlighted. */
  isMarked?(lane: number): boolean;
  paint(pen: Pen, lane: number): void;
  tooltipAt(lane: number, atMs: number, toleranceMs: number): Tooltip | null;
}

/** Lanes that need more pixels than this are scrolled or squeezed. */
export const MAX_TRACK_HEIGHT = 336;
const LABEL_HEIGHT = 13;

const scrolled = new Map<string, number>();

function shortLabels({ count, label, swatch }: Lanes, pen: Pen): Map<string, string> {
  const room = pen.labelRoom(swatch !== undefined);
  return shortNames(
    Array.from({ length: count }, (_, lane) => label(lane)),
    (text) => pen.measure(text) <= room,
  );
}

/** A canvas of the lanes from `first` up to `end`, on the time axis. Only the visible lanes are drawn. */
export function lanesTrack(id: string, lanes: Lanes, first = 0, end = lanes.count): HTMLElement {
  const { laneHeight } = lanes;
  const whole = (end - first) * laneHeight;
  const height = Math.min(whole, MAX_TRACK_HEIGHT);
  const canvas = el("canvas", { role: "img", "aria-label": lanes.title });
  const content = el("div", {}, canvas);
  const scroller = el("div", whole > height ? { id, class: "lanes", tabindex: "0" } : {}, content);
  const track = el("div", { class: "track" }, scroller);
  content.style.height = `${whole}px`;
  scroller.style.height = `${height}px`;
  let labels: Map<string, string> | undefined;

  const draw = (width: number): void => {
    const offset = Math.min(scrolled.get(id) ?? 0, whole - height);
    if (scroller.scrollTop !== offset) scroller.scrollTop = offset;
    const pen = new Pen(canvas, width, height);
    pen.context.fillStyle = colour("grid");
    for (const { atMs } of time.ticks(width)) pen.context.fillRect(Math.round(pen.x(atMs)), 0, 1, height);
    const gap = laneHeight >= 14 ? 2 : laneHeight >= 5 ? 1 : 0;
    const labelEvery = laneHeight >= LABEL_HEIGHT ? 1 : Math.ceil((LABEL_HEIGHT * 1.5) / laneHeight);
    const last = Math.min(end, first + (offset + height) / laneHeight);
    labels ??= shortLabels(lanes, pen);
    for (let lane = first + Math.floor(offset / laneHeight); lane < last; lane++) {
      pen.top = (lane - first) * laneHeight - offset;
      pen.height = laneHeight - gap;
      lanes.paint(pen, lane);
      if (labelEvery > 1) pen.height = LABEL_HEIGHT;
      const fits = labelEvery === 1 || (lane % labelEvery === 0 && pen.top + LABEL_HEIGHT <= height);
      if (fits)
        pen.label(labels.get(lanes.label(lane)) ?? "", lanes.swatch?.(lane) ?? null, lanes.isMarked?.(lane) ?? false);
    }
  };
  addSurface(track, { draw, followsZoom: true });
  scroller.addEventListener("scroll", () => {
    if (!scroller.isConnected) return;
    scrolled.set(id, scroller.scrollTop);
    redraw(track);
  });
  const laneAt = (y: number): number => Math.min(end - 1, first + Math.floor((y + scroller.scrollTop) / laneHeight));
  return withTimeTooltips(
    track,
    (y, atMs, pixelMs) => lanes.tooltipAt(laneAt(y), atMs, pixelMs),
    (y) => lanes.label(laneAt(y)),
  );
}

/** Paper cannot scroll, so it gets all lanes, in tracks that can each go on a page of its own. */
export function unscrolledTracks(id: string, lanes: Lanes): HTMLElement[] {
  const perTrack = Math.floor(MAX_TRACK_HEIGHT / lanes.laneHeight);
  return Array.from({ length: Math.ceil(lanes.count / perTrack) }, (_, part) =>
    lanesTrack(id, lanes, part * perTrack, Math.min(lanes.count, (part + 1) * perTrack)),
  );
}

/** Fits all lanes into one track. Where several share a line, the one with the highest `severity` is shown. */
export function squeezed(lanes: Lanes, severity: (lane: number) => number): Lanes {
  const count = Math.min(lanes.count, MAX_TRACK_HEIGHT / 2);
  const chosen = Array.from({ length: count }, (_, line) => {
    let worst = Math.floor((line * lanes.count) / count);
    const end = Math.floor(((line + 1) * lanes.count) / count);
    for (let lane = worst + 1; lane < end; lane++) if (severity(lane) > severity(worst)) worst = lane;
    return worst;
  });
  return {
    title: lanes.title,
    count,
    laneHeight: Math.floor(MAX_TRACK_HEIGHT / count),
    label: (line) => lanes.label(chosen[line] ?? 0),
    paint: (pen, line) => lanes.paint(pen, chosen[line] ?? 0),
    tooltipAt: (line, atMs, toleranceMs) => lanes.tooltipAt(chosen[line] ?? 0, atMs, toleranceMs),
  };
}
