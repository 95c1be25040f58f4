import type { OffsetRange } from "../../model/events.ts";
import type { FetchedPartition } from "../../protocol/messages.ts";

/** The member's side of a fetch that a simulation answers directly. */
export interface DirectFetch {
  /** The partitions of the last reply, in its order, with their new offsets. */
  readonly moved: readonly { offset: number }[];
  answered(responses: FetchedPartition[]): void;
  /** Sends a request that names no partition after all, so that the reply can come over the network. */
  send(): void;
}

/** Reports `count` records, each of which is followed by a commit that takes `commitMs`. */
export type BeginRecords = (count: number, commitMs: number) => void;

/**
 * What a simulation offers an application that is catching up with the clock: see `runner/sim/deferred-member.ts`. A
 * method that returns false or 0 has done nothing, and the application then takes the ordinary way.
 */
export interface Shortcuts {
  /** Takes the place of the thread's own timer. */
  timer(fire: () => void): { set(dueMs: number): void };
  /** Whether the simulation's clock has passed that time, so that nothing can interrupt the application before then. */
  hasPassed(timeMs: number): boolean;
  /** Moves the application on to that time, if it has passed. */
  waitUntil(timeMs: number): void;
  /** Sends the next fetch of a session, without a request. */
  fetch(fetch: DirectFetch): boolean;
  /** Moves the application on to the reply to that fetch, if its time has passed. */
  waitForFetch(): boolean;
  /** Commits the ends of these ranges, if the commit is certain to be accepted. */
  commit(ranges: OffsetRange[], waitsForReply: boolean): boolean;
  /** Processes and commits the range's first records one by one, as far as it can up to `limit`. Returns how many. */
  commitEach(range: OffsetRange, limit: number, recordMs: number, begin: BeginRecords): number;
}
