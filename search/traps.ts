// What leaves a group stuck on real Kafka too, as docs/kip848.md and docs/beliefs.md list it.
import { ofType } from "../analysis/observations/processes.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import type { LabEvent } from "../model/events.ts";

function isTrapped(events: LabEvent[]): boolean {
  const states = ofType(events, "group-state");
  const round = ofType(events, "generation-reached").at(-1);
  // Failed upgrades turn the parked joins away, and the first barrier then waits for their members.
  // A restart can take a group back to before that barrier.
  const loaded = ofType(events, "group-loaded").findLast(({ atMs }) => atMs >= (round?.atMs ?? 0));
  if (!round?.members || loaded?.generation === 0)
    return ofType(events, "exchange").at(-1)?.error === "UNKNOWN_SERVER_ERROR";
  // The process that owed the second round is gone, and its successor has nothing to give up.
  const replaced = ofType(events, "member-removed").some(
    ({ reason, atMs }) => reason === "replaced" && atMs >= round.atMs,
  );
  if (replaced && round.assignor === "cooperative-sticky") return true;

  const roundIndex = events.indexOf(round);
  return states.some((after, index) => {
    const before = states[index - 1];
    if (!before || before.protocol === after.protocol || events.indexOf(after) < roundIndex) return false;
    // A cooperative group is Stable between its two rounds too.
    return after.protocol === "classic" || before.state !== "Stable" || round.assignor === "cooperative-sticky";
  });
}

/** The groups that have had no assignment since a downgrade, or since an upgrade or a restart in the middle of a round. */
export function trappedGroups({ groups }: ObservedRun): string[] {
  return groups.filter(({ events }) => isTrapped(events)).map(({ group }) => group);
}
