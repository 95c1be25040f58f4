// Canvases cannot read CSS variables, so both themes' drawing colours are defined here.
import type { GroupState } from "../../model/events.ts";
import type { MemberState } from "../view/types.ts";
import { isDark } from "./medium.ts";

type Texture = "slash" | "bars" | "cross" | "dots" | "rules";

/** No two things differ by colour alone: each also has a texture, or its name written on it. */
export interface Appearance {
  fill: [light: string, dark: string];
  /** For the texture and the text. */
  ink: [light: string, dark: string];
  texture?: Texture;
}

const GREEN: Appearance = { fill: ["#cfe9dd", "#1f4a3b"], ink: ["#17513c", "#b5e6d1"] };
const GREY: Appearance = { fill: ["#eceef2", "#262b35"], ink: ["#596273", "#a3acbc"] };
const BLUE: Appearance = { fill: ["#2f6fd0", "#5b9bf5"], ink: ["#ffffff", "#06162e"] };
const PALE_BLUE: Appearance = { fill: ["#b9d5f8", "#27497a"], ink: ["#123c78", "#d3e4fd"], texture: "rules" };
const AMBER: Appearance = { fill: ["#f8cf6b", "#d9a531"], ink: ["#553800", "#2b1c00"] };
const RED: Appearance = { fill: ["#c73512", "#ff7a59"], ink: ["#ffffff", "#2e0a00"] };

export const MEMBER_APPEARANCES: Record<MemberState, Appearance & { meaning: string }> = {
  consuming: { ...GREEN, meaning: "it holds partitions and polls" },
  idle: { ...GREY, meaning: "it is in the group with no partition" },
  joining: { ...BLUE, meaning: "it waits for its assignment" },
  rejoining: { ...PALE_BLUE, meaning: "it waits for its assignment, and keeps its partitions meanwhile" },
  busy: {
    fill: ["#fbe9b7", "#5c4a17"],
    ink: ["#553800", "#fbe9b7"],
    texture: "rules",
    meaning: "it works on a slow batch, and does not poll until that is done",
  },
  blocked: { ...AMBER, texture: "slash", meaning: "the application is stalled, in a callback, or waits for a commit" },
  paused: {
    fill: ["#c9aef0", "#7452ad"],
    ink: ["#351366", "#f3ebff"],
    texture: "bars",
    meaning: "the whole process is stopped",
  },
  "cut off": {
    fill: ["#4b5565", "#aab3c2"],
    ink: ["#ffffff", "#11151c"],
    texture: "dots",
    meaning: "a link to the broker passes nothing",
  },
  evicted: { ...RED, texture: "cross", meaning: "it runs, but the coordinator has removed it" },
  down: {
    fill: ["#ffffff", "#171b22"],
    ink: ["#667085", "#8b95a7"],
    texture: "dots",
    meaning: "no process is running",
  },
};

export const GROUP_APPEARANCES: Record<GroupState, Appearance> = {
  Empty: GREY,
  Stable: GREEN,
  PreparingRebalance: BLUE,
  Assigning: BLUE,
  CompletingRebalance: PALE_BLUE,
  Reconciling: PALE_BLUE,
};

export const APPEARANCES = {
  fault: AMBER,
  rebalance: BLUE,
  unmeasured: GREY,
  eviction: RED,
  outage: { fill: ["#e8593a", "#c2432a"], ink: ["#ffffff", "#ffffff"], texture: "slash" },
  overlap: { fill: ["#23202b", "#f4f0fa"], ink: ["#ffffff", "#17131f"], texture: "cross" },
} satisfies Record<string, Appearance>;

/** These are pale and include no red, so that outages stand out. Neighbours also differ in lightness. */
const OWNER_FILLS: Appearance["fill"][] = [
  ["#a9cdf0", "#2c557f"],
  ["#f3e6ae", "#6b5f24"],
  ["#8fd0bd", "#1c5c4d"],
  ["#e3d3f2", "#5b4480"],
  ["#b9c2cf", "#434c5b"],
  ["#d9edc2", "#47652c"],
  ["#aeb0ea", "#383b86"],
  ["#c9f0f4", "#23697a"],
];
const OWNERS = OWNER_FILLS.map((fill): Appearance => ({ fill, ink: ["#1b2230", "#eef2f8"] }));

export function ownerAppearance(member: number): Appearance {
  return OWNERS[member % OWNERS.length] ?? GREY;
}

const COLOURS = {
  text: ["#1b2230", "#e6eaf2"],
  muted: ["#596273", "#a3acbc"],
  grid: ["#e6e9ef", "#2a303b"],
  surface: ["#ffffff", "#171b22"],
  line: ["#2f6fd0", "#6ea8fa"],
  highlight: ["#e4d7fb", "#4a3379"],
  alarm: ["#c73512", "#ff7a59"],
} satisfies Record<string, Appearance["fill"]>;

/** Okabe and Ito's colours, which stay apart under colour blindness. */
export const SERIES_COLOURS = ["#1f83c4", "#d55e00", "#009e73", "#cc79a7", "#c98a00", "#56b4e9", "#8a8f99"];

export const FONT = "11px system-ui, sans-serif";

export function themed([light, dark]: Appearance["fill"]): string {
  return isDark() ? dark : light;
}

export function colour(name: keyof typeof COLOURS): string {
  return themed(COLOURS[name]);
}

const TILE = 8;
const STROKES: Record<Texture, string> = {
  slash: "M-1 9L9 -1M-1 1L1 -1M7 9L9 7",
  cross: "M0 8L8 0M0 0L8 8",
  bars: "M2.5 0V8M6.5 0V8",
  rules: "M0 2.5H8M0 6.5H8",
  dots: "M1 2H3M5 6H7",
};
const patterns = new Map<string, CanvasPattern | string>();

export function fillOf({ fill, ink, texture }: Appearance): CanvasPattern | string {
  if (!texture) return themed(fill);
  const key = themed(fill) + texture;
  const known = patterns.get(key);
  if (known) return known;
  const tile = new OffscreenCanvas(TILE, TILE);
  const pen = tile.getContext("2d") as OffscreenCanvasRenderingContext2D;
  pen.fillStyle = themed(fill);
  pen.fillRect(0, 0, TILE, TILE);
  pen.strokeStyle = themed(ink);
  pen.globalAlpha = 0.35;
  pen.stroke(new Path2D(STROKES[texture]));
  const pattern = pen.createPattern(tile, "repeat") ?? themed(fill);
  patterns.set(key, pattern);
  return pattern;
}
