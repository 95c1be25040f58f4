// What a reader must know about a run on a real cluster before trusting its figures.
import type { ObservedRun } from "../../analysis/observations/run.ts";
import { seesMembership } from "../../analysis/observations/sources.ts";
import type { Summary } from "../../analysis/summary.ts";
import { duration, listed } from "../../analysis/wording.ts";

function unseenGroups({ groups }: ObservedRun): string[] {
  return groups.flatMap(({ group, events }) => (seesMembership(events) ? [] : group));
}

export function caveatsOf(observed: ObservedRun, { resolutionMs, unchecked }: Summary): string[] {
  const unseen = unseenGroups(observed);
  return [
    unseen.length > 0 && `The lab cannot see the members, rebalances and outages of group ${listed(unseen)}.`,
    resolutionMs > 0 && `Evictions are dated up to ${duration(resolutionMs)} late.`,
    unchecked.length > 0 && `These invariants could not be checked: ${unchecked.join(", ")}.`,
  ].filter((caveat) => caveat !== false);
}
