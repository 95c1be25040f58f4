// Finds the pools whose program got nothing done.
import { groupBy } from "../../util/collections.ts";
import type { ObservedGroup } from "../observations/group.ts";
import { ofType } from "../observations/processes.ts";
import { type Refusal, refusalsOf } from "../observations/refusals.ts";

export interface StuckProgram {
  pool: string;
  members: string[];
  /** True only if the lab refused requests, and none of the ids that `done` or `--verify` waits for showed up. */
  committed: boolean;
  refusals: Refusal[];
  /** Those of the refusals that a real Kafka would not have made, and that can stop a program. */
  refusedByLab: Refusal[];
}

export function stuckPrograms({ events, processes, records }: ObservedGroup): StuckProgram[] {
  const programs = processes.filter(({ source }) => source.seesProcess && !source.knowsCode);
  if (programs.length === 0 || ofType(events, "verified").some(({ ranges }) => ranges?.length)) return [];
  const finals = ofType(events, "offsets-final").filter(({ topic }) => records.topics.has(topic));
  // A client may commit the offset that it started at, without having read anything.
  const offsetsMoved = finals.length === 0 || finals.some(({ committed }) => committed.some((offset) => offset > 0));
  const hadRecords = finals.some(({ end }) => end.some((offset) => offset > 0));
  return Array.from(groupBy(programs, ({ pool }) => pool)).flatMap(([pool, own]) => {
    const members = new Set(own.map(({ member }) => member));
    const ownEvents = events.filter((event) => "member" in event && members.has(event.member ?? ""));
    const finished =
      ofType(ownEvents, "processed").length > 0 ||
      ofType(ownEvents, "in-flight").some((each) => each.finished.length > 0);
    const committed = offsetsMoved && ofType(ownEvents, "commit-accepted").length > 0;
    const refusals = refusalsOf(ownEvents);
    // Kafka Streams asks for DeleteRecords as a matter of routine, and carries on without it.
    const refusedByLab = refusals.filter(({ byLab, api }) => byLab && api !== "DeleteRecords");
    const wasAssigned = ofType(ownEvents, "assigned").some(({ partitions }) => partitions.length > 0);
    const isStuck =
      refusedByLab.length > 0 ? !committed || records.destinations.usesIds : !committed && wasAssigned && hadRecords;
    return isStuck && !finished ? [{ pool, members: [...members], committed, refusals, refusedByLab }] : [];
  });
}
