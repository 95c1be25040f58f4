import uPlot from "uplot";
import { duration, number } from "../../analysis/wording.ts";
import { firstFrom } from "../../util/search.ts";
import type { GroupView, RunView } from "../view/types.ts";
import { axis, chart, compact } from "./chart.ts";
import { el } from "./dom.ts";
import { colour } from "./palette.ts";
import { withTimeTooltips } from "./pointer.ts";
import { MARGIN, time } from "./time-axis.ts";

type Name = keyof GroupView["series"];

const SERIES: Record<Name, { title: string; height: number; meaning: string; format(value: number): string }> = {
  lag: { title: "Lag", height: 96, meaning: "records beyond the committed offsets", format: number },
  paused: { title: "Paused partitions", height: 56, meaning: "that nobody can read", format: number },
  heartbeatRtt: { title: "Heartbeat round trip", height: 56, meaning: "at the slowest", format: duration },
};

export type Peaks = Record<Name, number>;

/** The highest value of each series in any run, so that all are drawn to one scale. The warm-up is left out. */
export function peaksOf(views: RunView[]): Peaks {
  const measured = ({ groups, lagFromMs, measuredFromMs }: RunView, name: Name): number[] =>
    groups.flatMap(({ series }) => {
      const [timesMs, values] = series[name];
      const next = firstFrom(timesMs, (atMs) => atMs > (name === "lag" ? lagFromMs : measuredFromMs));
      // The number of paused partitions holds until it changes, so the last one from before still counts.
      return values.slice(name === "paused" ? Math.max(0, next - 1) : next);
    });
  const peak = (name: Name): number =>
    views.flatMap((view) => measured(view, name)).reduce((most, value) => Math.max(most, value), 1);
  return { lag: peak("lag"), paused: peak("paused"), heartbeatRtt: peak("heartbeatRtt") };
}

function seriesTrack(name: Name, [timesMs, values]: GroupView["series"][Name], peak: number): HTMLElement {
  const { title, height, meaning, format } = SERIES[name];
  const stroke = colour(name === "paused" ? "alarm" : "line");
  // Round trips range from milliseconds to seconds, so their scale is logarithmic.
  const isRtt = name === "heartbeatRtt";
  const top = isRtt ? 10 ** Math.ceil(Math.log10(peak)) : peak;
  const line: uPlot.Series = isRtt
    ? { stroke, paths: () => null, points: { show: true, size: 3, fill: stroke } }
    : { stroke, width: 1.5, fill: `${stroke}26`, points: { show: false } };
  if (name === "paused") line.paths = uPlot.paths.stepped?.({ align: 1 });
  const plot = chart(
    `${title}, on a scale up to ${format(top)}`,
    [timesMs, isRtt ? values.map((value) => Math.max(value, 0.1)) : values],
    {
      height,
      padding: [8, MARGIN.right, 6, 0],
      scales: {
        x: { time: false, range: () => [time.fromMs, time.toMs] },
        y: isRtt ? { distr: 3, range: () => [0.1, top] } : { range: () => [0, top] },
      },
      axes: [
        axis({ size: 0, values: () => [], splits: ({ width }) => time.ticks(width).map(({ atMs }) => atMs) }),
        axis({
          size: MARGIN.left,
          splits: () => [isRtt ? 0.1 : 0, top],
          filter: (_, splits) => splits,
          values: (_, splits) => splits.map(isRtt ? duration : compact),
        }),
      ],
      series: [{}, line],
    },
    true,
  );
  return withTimeTooltips(el("div", { class: "track series" }, plot, el("span", {}, title)), (_, atMs) => {
    const value = values[firstFrom(timesMs, (each) => each > atMs) - 1];
    return value === undefined ? null : { lines: [title, `${format(value)} ${meaning}`] };
  });
}

export function seriesTracks({ series }: GroupView, peaks: Peaks): HTMLElement[] {
  return (Object.keys(SERIES) as Name[]).flatMap((name) =>
    series[name][0].length > 0 ? seriesTrack(name, series[name], peaks[name]) : [],
  );
}
