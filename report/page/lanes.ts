import { el } from "./dom.ts";
import { type Appearance, colour } from "./palette.ts";
import { Pen } from "./pen.ts";
import { type Tooltip, withTooltips } from "./pointer.ts";
import { addSurface, redraw } from "./surfaces.ts";
import { time } from "./time-axis.ts";

export interface Lanes {
  /** The description for screen readers. */
  title: string;
  count: number;
  laneHeight: number;
  label(lane: number): string;
  swatch?(lane: number): Appearance;
  paint(pen: Pen, lane: number): void;
  tooltipAt(lane: number, atMs: number, toleranceMs: number): Tooltip | null;
}

/** Lanes that need more pixels than this are scrolled or squeezed. */
export const MAX_TRACK_HEIGHT = 336;
const LABEL_HEIGHT = 13;

const scrolled = new Map<string, number>();

/** A canvas of lanes on the time axis. Only the visible lanes are drawn. */
export function lanesTrack(id: string, lanes: Lanes): HTMLElement {
  const { count, laneHeight } = lanes;
  const whole = count * laneHeight;
  const height = Math.min(whole, MAX_TRACK_HEIGHT);
  const canvas = el("canvas", { role: "img", "aria-label": lanes.title });
  const content = el("div", {}, canvas);
  const scroller = el("div", whole > height ? { id, class: "lanes", tabindex: "0" } : {}, content);
  const track = el("div", { class: "track" }, scroller);
  content.style.height = `${whole}px`;
  scroller.style.height = `${height}px`;

  const draw = (width: number): void => {
    const offset = scrolled.get(id) ?? 0;
    if (scroller.scrollTop !== offset) scroller.scrollTop = offset;
    const pen = new Pen(canvas, width, height);
    pen.context.fillStyle = colour("grid");
    for (const { atMs } of time.ticks(width)) pen.context.fillRect(Math.round(pen.x(atMs)), 0, 1, height);
    const gap = laneHeight >= 14 ? 2 : laneHeight >= 5 ? 1 : 0;
    const labelEvery = laneHeight >= LABEL_HEIGHT ? 1 : Math.ceil((LABEL_HEIGHT * 1.5) / laneHeight);
    const last = Math.min(count, (offset + height) / laneHeight);
    for (let lane = Math.floor(offset / laneHeight); lane < last; lane++) {
      pen.top = lane * laneHeight - offset;
      pen.height = laneHeight - gap;
      lanes.paint(pen, lane);
      if (labelEvery > 1) pen.height = LABEL_HEIGHT;
      const fits = labelEvery === 1 || (lane % labelEvery === 0 && pen.top + LABEL_HEIGHT <= height);
      if (fits) pen.label(lanes.label(lane), lanes.swatch?.(lane) ?? null);
    }
  };
  addSurface(track, { draw, followsZoom: true });
  scroller.addEventListener("scroll", () => {
    if (!scroller.isConnected) return;
    scrolled.set(id, scroller.scrollTop);
    redraw(track);
  });
  return withTooltips(track, (y, atMs, toleranceMs) => {
    const lane = Math.floor((y + scroller.scrollTop) / laneHeight);
    return lane >= 0 && lane < count ? lanes.tooltipAt(lane, atMs, toleranceMs) : null;
  });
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
