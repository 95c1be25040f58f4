import type { CurrentRun } from "../analysis/observations/current-run.ts";
import { number, plural } from "../analysis/wording.ts";
import { sum } from "../util/collections.ts";

const BAR_WIDTH = 20;

function progressOf(nowMs: number, plannedMs: number): string {
  const elapsed = Math.floor(nowMs / 1000);
  // A standing lab has no planned duration.
  if (plannedMs === 0) return `${elapsed} s`;
  const filled = Math.round(BAR_WIDTH * Math.min(1, nowMs / plannedMs));
  return `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} ${elapsed}/${Math.round(plannedMs / 1000)} s`;
}

/** One line with a live run's progress and the state of its groups. It contains no text that a user wrote. */
export function statusLine(run: CurrentRun, nowMs: number): string {
  const groups = [...run.groups.values()];
  const [first] = groups;
  const state =
    first && groups.length === 1
      ? `${first.state}, generation ${first.generation}`
      : `${groups.filter(({ state }) => state === "Stable").length} of ${groups.length} groups Stable`;
  const members = plural(sum(groups.map(({ grants }) => grants.memberIds.size)), "member");
  const lag = number(sum(groups.map((group) => group.lag)));
  return `${progressOf(nowMs, run.scenario?.durationMs ?? 0)}  ${state}, ${members}, lag ${lag}`;
}
