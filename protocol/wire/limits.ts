/** This is more than the SyncGroup request of the largest live group, and far more than a producer's default request. */
export const MAX_FRAME_BYTES = 16 * 2 ** 20;
export const MAX_REPLY_BYTES = 64 * 2 ** 20;
/** Counted over all arrays of one request. A decoded element takes far more memory than its few bytes in the frame. */
export const MAX_REQUEST_ELEMENTS = 250_000;
/** A fetch may name this many partitions more than exist. Each one costs memory for as long as the fetch waits. */
export const MAX_SURPLUS_PARTITIONS = 10_000;
/** The limit for each listener. It allows two connections for each member of the largest live run, and some more. */
export const MAX_CONNECTIONS = 12_000;
/** What the records of one compressed batch may expand to. */
export const MAX_DECOMPRESSED_BYTES = 32 * 2 ** 20;
export const MAX_STRING_BYTES = 2 ** 15 - 1;

/** A message that is malformed or exceeds a limit. The listener closes the connection that sent it. */
export class BadFrame extends Error {}
