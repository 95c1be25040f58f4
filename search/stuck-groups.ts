// Recognises the situations that leave a group stuck on real Kafka too. docs/kip848.md and docs/beliefs.md list them.
import { ofType } from "../analysis/observations/processes.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import type { LabEvent } from "../model/events.ts";
import { isEagerAssignor } from "../protocol/rebalance-protocol.ts";

function isStuck(events: LabEvent[]): boolean {
  const states = ofType(events, "group-state");
  const round = ofType(events, "generation-reached").at(-1);
  // A failed upgrade refuses the waiting joins, and the first join barrier then waits for those members. A coordinator
  // restart can take a group back to before that barrier.
  const loaded = ofType(events, "group-loaded").findLast(({ atMs }) => atMs >= (round?.atMs ?? 0));
  if (!round?.members || loaded?.generation === 0)
    return ofType(events, "exchange").at(-1)?.error === "UNKNOWN_SERVER_ERROR";
  const isCooperative = round.assignor !== null && !isEagerAssignor(round.assignor);
  // The process that should have started the second cooperative round is gone, and its successor has nothing to revoke.
  const replaced = ofType(events, "member-removed").some(
    ({ reason, atMs }) => reason === "replaced" && atMs >= round.atMs,
  );
  if (replaced && isCooperative) return true;

  const roundIndex = events.indexOf(round);
  return states.some((after, index) => {
    const before = states[index - 1];
    if (!before || before.protocol === after.protocol || events.indexOf(after) < roundIndex) return false;
    // A cooperative group is Stable between its two rounds too.
    return after.protocol === "classic" || before.state !== "Stable" || isCooperative;
  });
}

/** The groups that have had no assignment since a downgrade, or since an upgrade or a restart in the middle of a round. */
export function stuckGroups({ groups }: ObservedRun): string[] {
  return groups.filter(({ events }) => isStuck(events)).map(({ group }) => group);
}
