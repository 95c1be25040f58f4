import type { LabEvent } from "../../model/events.ts";
import { AssignorFailure } from "../../util/failures.ts";

/** A run that the user's assignor cut short says nothing about Kafka, so it gives an error and no result. */
export function checkAssignors(events: LabEvent[]): void {
  const failure = events.findLast((event) => event.type === "assignor-failed");
  if (failure)
    throw new AssignorFailure(
      `${failure.message} That was in ${failure.member}, at ${(failure.atMs / 1000).toFixed(1)} s.`,
    );
}
