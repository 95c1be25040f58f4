import type { OffsetRange } from "../../model/events.ts";

/** Reports `count` records, each of which is followed by a commit that takes `commitMs`. */
export type BeginRecords = (count: number, commitMs: number) => void;

/**
 * What a simulation offers an application that is catching up with the clock: see `runner/sim/deferred-member.ts`. A
 * method that returns false or 0 has done nothing, and the application then takes the ordinary way.
 */
export interface Shortcuts {
  /** Takes the place of the thread's own timer. */
  timer(fire: () => void): { set(dueMs: number): void };
  /** Moves the clock to that time, if nothing can interrupt the application before then. */
  waitUntil(timeMs: number): void;
  /** Commits the ends of these ranges, if the commit is certain to be accepted. */
  commit(ranges: OffsetRange[], waitsForReply: boolean): boolean;
  /** Processes and commits the range's first records one by one, as far as it can up to `limit`. Returns how many. */
  commitEach(range: OffsetRange, limit: number, recordMs: number, begin: BeginRecords): number;
}
