// The round values that remedies choose from, in rising order. A figure that varies a little from run to run usually
// rounds to the same value.

export const POLL_SIZES = [1, 2, 5, 10, 20, 50, 100, 250, 500];
/** librdkafka accepts no session above an hour. */
export const SESSIONS_MS = [6, 8, 10, 12, 15, 20, 25, 30, 45, 60, 90, 120, 180, 300, 600, 900, 1800, 3600].map(
  (seconds) => seconds * 1000,
);
/** librdkafka accepts no poll interval above a day. */
export const POLL_INTERVALS_MS = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 360, 1440].map((minutes) => minutes * 60_000);

export function roundUp(ladder: readonly number[], value: number): number | null {
  return ladder.find((step) => step >= value) ?? null;
}

export function roundDown(ladder: readonly number[], value: number): number | null {
  return ladder.findLast((step) => step <= value) ?? null;
}
