import uPlot from "uplot";
import { el } from "./dom.ts";
import { colour, FONT } from "./palette.ts";
import { addSurface } from "./surfaces.ts";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function compact(value: number): string {
  return COMPACT.format(value);
}

export function axis(options: uPlot.Axis): uPlot.Axis {
  return {
    font: FONT,
    stroke: colour("muted"),
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    ...options,
  };
}

/** A uPlot chart that fills its box's width. With `followsZoom` it is drawn again on each zoom. */
export function chart(
  title: string,
  data: uPlot.AlignedData,
  options: Omit<uPlot.Options, "width">,
  followsZoom = false,
): HTMLElement {
  const box = el("div", { class: "chart", role: "img", "aria-label": title });
  box.style.height = `${options.height}px`;
  let plot: uPlot | null = null;
  const draw = (width: number): void => {
    if (!plot) plot = new uPlot({ legend: { show: false }, cursor: { show: false }, ...options, width }, data, box);
    else if (plot.width !== width) plot.setSize({ width, height: options.height });
    else plot.setData(data);
  };
  addSurface(box, { draw, followsZoom, dispose: () => plot?.destroy() });
  return box;
}
