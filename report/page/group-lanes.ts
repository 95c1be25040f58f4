// A lane for each member, and one for each partition.

import { duration } from "../../analysis/wording.ts";
import { sum } from "../../util/collections.ts";
import { firstFrom } from "../../util/search.ts";
import { shortNames } from "../view/short-names.ts";
import type { GroupView, MemberLane, MemberState, PartitionBand, RunView } from "../view/types.ts";
import { type Lanes, MAX_TRACK_HEIGHT } from "./lanes.ts";
import { APPEARANCES, type Appearance, MEMBER_APPEARANCES, ownerAppearance } from "./palette.ts";
import { formatTime, time } from "./time-axis.ts";

export interface RankedLanes extends Lanes {
  /** How much went wrong on a lane. It decides which lanes are shown first when not all fit. */
  severity(lane: number): number;
  key: [name: string, appearance: Appearance][];
  order: string;
}

const ROUTINE: MemberState[] = ["consuming", "idle", "joining", "rejoining", "busy"];
/** For an owner whose whole name does not fit on its partition. */
const SHORT_NAME_LENGTH = 16;
/** The mark of an eviction this many pixels from the start of a state would cover the state's name. */
const COVERED = { before: 6, after: 50 };
const LANE_HEIGHT = { least: 14, most: 20 };

function formatSpan(fromMs: number, toMs: number): string {
  return `${duration(toMs - fromMs)}, from ${formatTime(fromMs, 2)} to ${formatTime(toMs, 2)}`;
}

function severityOf({ states, evictions }: MemberLane): number {
  const late = (states[0]?.[0] ?? 0) > 1_000;
  const unusual = new Set(states.map(([, state]) => state).filter((state) => !ROUTINE.includes(state)));
  // Slow callbacks are common enough to rank below the rest.
  return evictions.length * 10 + unusual.size * 2 - Number(unusual.has("blocked")) + Number(late);
}

/** `marked` are the members of what is highlighted. */
export function memberLanes({ members }: GroupView, view: RunView, marked: Set<string>): RankedLanes {
  const { endMs, findings, rebalances } = view;
  const blamed = new Set(findings.flatMap((finding) => finding.members));
  const heldUp = new Set(rebalances.map(({ heldUpBy }) => heldUpBy));
  const lanes = members.map((member, index) => ({
    ...member,
    index,
    severity: severityOf(member) + (blamed.has(member.name) ? 3 : 0) + (heldUp.has(member.name) ? 3 : 0),
    isMarked: marked.has(member.name),
  }));
  if (lanes.length * LANE_HEIGHT.least > MAX_TRACK_HEIGHT)
    lanes.sort((a, b) => Number(b.isMarked) - Number(a.isMarked) || b.severity - a.severity);
  const seen = new Set(members.flatMap(({ states }) => states.map(([, state]) => state)));
  if (members.some(({ evictions }) => evictions.length > 0)) seen.add("evicted");
  return {
    title: "What each member was doing",
    count: lanes.length,
    laneHeight: Math.max(LANE_HEIGHT.least, Math.min(LANE_HEIGHT.most, Math.floor(MAX_TRACK_HEIGHT / lanes.length))),
    order: "the most troubled first",
    key: Object.entries(MEMBER_APPEARANCES).filter(([state]) => seen.has(state as MemberState)),
    severity: (lane) => lanes[lane]?.severity ?? 0,
    label: (lane) => lanes[lane]?.name ?? "",
    isMarked: (lane) => lanes[lane]?.isMarked ?? false,
    swatch: (lane) => ownerAppearance(lanes[lane]?.index ?? 0),
    paint(pen, lane) {
      const { states = [], evictions = [] } = lanes[lane] ?? {};
      const isCovered = (fromMs: number): boolean =>
        evictions.some(
          ([atMs]) => pen.x(atMs) > pen.x(fromMs) - COVERED.before && pen.x(atMs) < pen.x(fromMs) + COVERED.after,
        );
      // A state that resumes after a gap too short to see, as between two batches, is named only once.
      const continues = (index: number): boolean =>
        states[index - 2]?.[1] === states[index]?.[1] &&
        pen.x(states[index]?.[0] ?? 0) - pen.x(states[index - 1]?.[0] ?? 0) < 1 &&
        (states[index - 2]?.[0] ?? 0) >= time.fromMs;
      // Short states are painted last, so that their neighbours do not cover them.
      for (const steady of [true, false]) {
        for (const [index, [fromMs, state]] of states.entries()) {
          if (steady !== (state === "consuming" || state === "idle")) continue;
          pen.span(
            fromMs,
            states[index + 1]?.[0] ?? endMs,
            MEMBER_APPEARANCES[state],
            steady || isCovered(fromMs) || continues(index) ? [] : [state],
          );
        }
      }
      const { top, height } = pen;
      Object.assign(pen, { top: top + height * 0.8, height: height * 0.2 });
      for (const [fromMs, toMs] of evictions) pen.span(fromMs, toMs, APPEARANCES.eviction);
      Object.assign(pen, { top, height });
      for (const [fromMs] of evictions) pen.badge(fromMs, APPEARANCES.eviction, "×");
    },
    tooltipAt(lane, atMs, pixelMs) {
      const { name = "", states = [], evictions = [], coordinatorView = false } = lanes[lane] ?? {};
      const next = firstFrom(states, ([fromMs]) => fromMs > atMs);
      const [fromMs, state] = states[next - 1] ?? [0, "down"];
      if (atMs > endMs) return null;
      const out = evictions.filter(
        ([from, to]) => atMs >= from - 9 * pixelMs && atMs <= Math.max(to, from + 9 * pixelMs),
      );
      return {
        lines: [
          name,
          `${state}: ${MEMBER_APPEARANCES[state].meaning}`,
          formatSpan(fromMs, states[next]?.[0] ?? endMs),
          ...out.map(([from, , why]) => `Evicted at ${formatTime(from, 2)}: ${why}`),
          ...(coordinatorView ? ["An outside client, shown as the coordinator sees it"] : []),
        ],
      };
    },
  };
}

function byLane(bands: PartitionBand[]): PartitionBand[][] {
  const lanes: PartitionBand[][] = [];
  for (const band of bands) {
    for (const lane of band[3]) {
      lanes[lane] ??= [];
      lanes[lane].push(band);
    }
  }
  return lanes;
}

export function partitionLanes(group: GroupView): RankedLanes {
  const names = group.topics.flatMap(({ name, partitions }) =>
    Array.from({ length: partitions }, (_, index) => `${name}-${index}`),
  );
  const [holdings, outages, overlaps] = [byLane(group.holdings), byLane(group.outages), byLane(group.overlaps)];
  const who = (members: number[]): string => members.map((index) => group.members[index]?.name).join(" and ");
  const short = shortNames(
    group.members.map(({ name }) => name),
    (text) => text.length <= SHORT_NAME_LENGTH,
  );
  const totalMs = (bands: PartitionBand[] = []): number => sum(bands.map(([fromMs, toMs]) => toMs - fromMs));
  const key: RankedLanes["key"] = [["each owner has a colour", ownerAppearance(0)]];
  if (outages.length > 0) key.push(["paused: nobody can read it", APPEARANCES.outage]);
  if (overlaps.length > 0) key.push(["two owners", APPEARANCES.overlap]);
  return {
    title: "Who owned each partition, and when nobody or two did",
    count: names.length,
    laneHeight: LANE_HEIGHT.least,
    order: "in order",
    key,
    severity: (lane) => totalMs(outages[lane]) + totalMs(overlaps[lane]),
    label: (lane) => names[lane] ?? "",
    paint(pen, lane) {
      const covers = [...(outages[lane] ?? []), ...(overlaps[lane] ?? [])];
      for (const [fromMs, toMs, members] of holdings[lane] ?? []) {
        // A name is written only where nothing will cover it.
        const clearMs = covers.reduce(
          (first, [from, to]) => (to > fromMs + 50 && from < first ? Math.max(from, fromMs) : first),
          toMs,
        );
        pen.span(fromMs, toMs, ownerAppearance(members[0] ?? 0));
        pen.span(fromMs, clearMs, ownerAppearance(members[0] ?? 0), [who(members), short.get(who(members)) ?? ""]);
      }
      for (const [fromMs, toMs] of outages[lane] ?? []) pen.span(fromMs, toMs, APPEARANCES.outage);
      for (const [fromMs, toMs, members] of overlaps[lane] ?? [])
        pen.span(fromMs, toMs, APPEARANCES.overlap, [who(members), "two owners"]);
    },
    tooltipAt(lane, atMs, pixelMs) {
      const here = (bands: PartitionBand[] = [], toleranceMs = 0): PartitionBand[] =>
        bands.filter(([fromMs, toMs]) => atMs >= fromMs - toleranceMs && atMs <= toMs + toleranceMs);
      const lines = [
        ...here(holdings[lane]).map(([, , members]) => `Held by ${who(members)}`),
        ...here(outages[lane], 2 * pixelMs).map(([fromMs, toMs]) => `Paused for ${formatSpan(fromMs, toMs)}`),
        ...here(overlaps[lane], 2 * pixelMs).map(([fromMs, toMs]) => `Two owners for ${formatSpan(fromMs, toMs)}`),
      ];
      return { lines: [names[lane] ?? "", ...(lines.length > 0 ? lines : ["No owner"])] };
    },
  };
}
