// The places where a group's programs show that they have finished a record, and whether those can be trusted.
import type { Destination, LabEvent } from "../../model/events.ts";
import { ofType } from "./processes.ts";

export interface Destinations {
  /** Empty if the log was cut short, or the group has no user's program. */
  all: Destination[];
  /** Whether the scenario's `done` or `--verify` asks for records to be confirmed by their ids. */
  usesIds: boolean;
  verifyFailed: boolean;
  /** The topics that the programs produced to, but do not read, and that are not under `done.topics`. */
  unlistedTopics: string[];
  /** The done topics that the programs produced to, and in which no record was stored and committed. */
  uncommittedTopics: string[];
}

export function destinationsOf(events: LabEvent[]): Destinations {
  const all = ofType(events, "done-counted").flatMap(({ destinations }) => destinations);
  const verifyFailed = ofType(events, "verified").some(({ ranges }) => ranges === null);
  const accounted = new Set([
    ...all.map(({ topic }) => topic),
    ...ofType(events, "delivered").flatMap(({ ranges }) => ranges.map(({ topic }) => topic)),
  ]);
  const produced = new Set(ofType(events, "produce-started").map(({ topic }) => topic));
  const empty = all.filter(({ kind, records, unmatched }) => kind === "topic" && records + unmatched === 0);
  const isOfStreams = (topic: string): boolean => /-(changelog|repartition)$/.test(topic);
  return {
    all,
    usesIds: verifyFailed || all.some(({ kind }) => kind !== "acks"),
    verifyFailed,
    // Kafka Streams keeps its state, and the records between two steps, in topics of its own.
    unlistedTopics: [...produced].filter((topic) => !accounted.has(topic) && !isOfStreams(topic)),
    uncommittedTopics: [...produced].filter((topic) => empty.some((each) => each.topic === topic)),
  };
}

/**
 * The destinations that showed no id at all, where a mistake in `done` or `--verify` explains the missing records better
 * than a loss does. A dead-letter topic that stays empty is not among them.
 */
export function silentDestinations({ all, unlistedTopics }: Destinations, missingShare: number): Destination[] {
  if (missingShare === 0) return [];
  return all.filter(({ kind, records, unmatched }) => {
    if (records > 0) return false;
    if (kind === "topic" && unmatched > 0) return true;
    return missingShare > 0.5 && (kind !== "topic" || unlistedTopics.length > 0);
  });
}
