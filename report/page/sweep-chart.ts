import { median } from "../../analysis/metrics/distribution.ts";
import { plural } from "../../analysis/wording.ts";
import { formatOf, isDuration, labelOf } from "../metric-names.ts";
import { shortNames } from "../view/short-names.ts";
import type { Sweep, SweepPoint } from "../view/types.ts";
import { el, svg } from "./dom.ts";
import { SERIES_COLOURS } from "./palette.ts";
import { addSurface } from "./surfaces.ts";
import { withTooltips } from "./tooltip.ts";

const HEIGHT = 300;
const PLOT = { left: 64, right: 8, top: 26, bottom: HEIGHT - 52 };
const DASHES = ["none", "8 4", "2 4", "12 4 2 4"];
const CHARACTER_WIDTH = 6.5;
/** The series are this far apart at each value, so that their points do not cover each other. */
const SERIES_GAP = 8;
const HOVER_PIXELS = 30;
/** From here on, durations are written in minutes. */
const MINUTES_FROM_MS = 240_000;

interface Plotted {
  point: SweepPoint;
  /** The figure of each run, in ascending order. */
  samples: number[];
  x: number;
  /** Of the median. A point that has no figure because its outage never ended is at the top. */
  y: number;
}

function strokeOf(series: number): Record<string, string> {
  return {
    color: SERIES_COLOURS[series % SERIES_COLOURS.length] ?? "",
    "stroke-dasharray": DASHES[series % DASHES.length] ?? "",
  };
}

export function seriesKey(name: string, series: number): HTMLElement {
  const line = svg("line", { class: "curve", x1: 0, x2: 26, y1: 4, y2: 4, ...strokeOf(series) });
  return el("span", { class: "key" }, svg("svg", { width: 26, height: 8 }, line), name);
}

/** Round values from 0 up to the first that is not below `highest`. */
function ticksUpTo(highest: number, metric: string): number[] {
  const unit = isDuration(metric) && highest >= MINUTES_FROM_MS ? 60_000 : 1;
  const least = Math.max(highest / unit / 5, isDuration(metric) ? 0.01 : 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = unit * power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  return Array.from({ length: Math.max(1, Math.ceil(highest / step)) + 1 }, (_, index) => index * step);
}

function describe({ point, samples }: Plotted, key: string, metric: string, hasSeries: boolean): string[] {
  const [least, middle, most] = [samples[0], median(samples), samples.at(-1)].map((value) =>
    typeof value === "number" ? formatOf(metric)(value) : "unknown",
  );
  return [
    `${key}: ${point.label}${hasSeries ? `, ${point.series}` : ""}`,
    `${labelOf(metric)}: ${middle}`,
    ...(samples.length > 1 ? [`From ${least} to ${most} over ${plural(samples.length, "seed")}`] : []),
    ...(point.openOutages > 0
      ? [`An outage never ended in ${point.openOutages} of ${plural(point.runs, "run")}.`]
      : []),
  ];
}

function drawPoint({ point, samples, x, y }: Plotted, yOf: (value: number) => number): SVGElement {
  const [low, high] = [samples[0], samples.at(-1)].map((value) => (value === undefined ? y : yOf(value)));
  const seeds = samples.length > 1 ? samples : [];
  return svg(
    "g",
    { class: "point", "stroke-dasharray": "none" },
    svg("path", { class: "spread", d: seeds.length > 0 ? `M${x - 7} ${low}h14m-7 0V${high}m-7 0h14` : "" }),
    ...seeds.map((value) => svg("circle", { class: "seed", cx: x, cy: yOf(value), r: 2 })),
    point.openOutages > 0
      ? svg("path", { class: "open", d: `M${x} ${y - 8}l7 13h-14z` })
      : svg("circle", { class: "median", cx: x, cy: y, r: 4 }),
  );
}

/** A label that would touch the one before goes on a second line, and is left out if that is taken too. */
function valueLabels({ points, isNumeric }: Sweep, xOf: (position: number) => number, width: number): SVGElement[] {
  const labels = new Map(points.map(({ position, label }) => [position, label]));
  const room = isNumeric ? Infinity : (width - PLOT.left) / labels.size - 8;
  const short = shortNames([...labels.values()], (text) => text.length * CHARACTER_WIDTH <= Math.max(room, 60));
  const freeXs = [0, 0];
  return [...labels].flatMap(([position, label]) => {
    const [x, text] = [xOf(position), short.get(label) ?? label];
    const tick = svg("line", { class: "grid", x1: x, x2: x, y1: PLOT.top, y2: PLOT.bottom + 5 });
    const half = (text.length * CHARACTER_WIDTH) / 2;
    const line = freeXs.findIndex((freeX) => x - half >= freeX);
    if (line < 0) return [tick];
    freeXs[line] = x + half + 4;
    return [tick, svg("text", { class: "value", x, y: PLOT.bottom + 17 + 13 * line, "text-anchor": "middle" }, text)];
  });
}

export function sweepChart(sweep: Sweep, names: string[], metric: string): HTMLElement {
  const { key, points, isNumeric } = sweep;
  const box = el("div", { class: "sweep", role: "img", "aria-label": `${labelOf(metric)} against ${key}` });
  box.style.height = `${HEIGHT}px`;
  const samplesOf = ({ metrics }: SweepPoint): number[] => (metrics[metric] ?? []).toSorted((a, b) => a - b);
  const ticks = ticksUpTo(Math.max(0, ...points.map((point) => samplesOf(point).at(-1) ?? 0)), metric);
  const yOf = (value: number): number => PLOT.bottom - (value / (ticks.at(-1) ?? 1)) * (PLOT.bottom - PLOT.top);
  const [first, last] = [points[0]?.position ?? 0, points.at(-1)?.position ?? 0];
  const padding = isNumeric ? (last - first) / 10 || 1 : 0.5;
  let plotted: Plotted[] = [];

  const draw = (width: number): void => {
    const right = width - PLOT.right;
    const xOf = (position: number): number =>
      PLOT.left + ((position - first + padding) / (last - first + 2 * padding)) * (right - PLOT.left);
    const gap = Math.min(SERIES_GAP, (3 * SERIES_GAP) / names.length);
    plotted = points.flatMap((point) => {
      const samples = samplesOf(point);
      const middle = median(samples);
      const x = xOf(point.position) + (names.indexOf(point.series) - (names.length - 1) / 2) * gap;
      return middle === null && point.openOutages === 0
        ? []
        : { point, samples, x, y: middle === null ? PLOT.top - 14 : yOf(middle) };
    });
    const grid = ticks.flatMap((value) => [
      svg("line", { class: "grid", x1: PLOT.left, x2: right, y1: yOf(value), y2: yOf(value) }),
      svg(
        "text",
        { class: "tick", x: PLOT.left - 6, y: yOf(value) + 4, "text-anchor": "end" },
        value === 0 ? "0" : formatOf(metric)(value),
      ),
    ]);
    const curves = names.map((name, series) => {
      const own = plotted.filter(({ point }) => point.series === name);
      // There is nothing between two names, and a point with an open outage is only a bound, so no line leads to them.
      const joined = own.filter(({ point }) => isNumeric && point.openOutages === 0);
      const line = svg("polyline", { class: "curve", points: joined.map(({ x, y }) => `${x},${y}`).join(" ") });
      return svg("g", strokeOf(series), line, ...own.map((each) => drawPoint(each, yOf)));
    });
    const title = svg("text", { x: (PLOT.left + right) / 2, y: HEIGHT - 6, "text-anchor": "middle" }, key);
    box.replaceChildren(
      svg("svg", { width, height: HEIGHT }, ...grid, ...valueLabels(sweep, xOf, width), title, ...curves),
    );
  };
  addSurface(box, { draw, followsZoom: false });
  return withTooltips(box, (x, y) => {
    const distance = (each: Plotted): number => Math.hypot(each.x - x, each.y - y);
    const [nearest] = plotted
      .filter((each) => Math.abs(each.x - x) <= HOVER_PIXELS)
      .sort((a, b) => distance(a) - distance(b));
    return nearest ? { lines: describe(nearest, key, metric, names.length > 1) } : null;
  });
}
