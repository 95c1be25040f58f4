/** Above the SyncGroup of the largest group that runs live, and far above a producer's default request. */
export const MAX_FRAME_BYTES = 16 * 2 ** 20;
export const MAX_REPLY_BYTES = 64 * 2 ** 20;
/** Over all the arrays of one request. A decoded element takes far more memory than its few bytes in the frame. */
export const MAX_REQUEST_ELEMENTS = 250_000;
/** How many more partitions than exist a fetch or a commit session may name. The connection keeps them all. */
export const MAX_SURPLUS_PARTITIONS = 10_000;
/** On each of the coordinator's listeners: two for each member of the largest live run, and some to spare. */
export const MAX_CONNECTIONS = 12_000;
export const MAX_STRING_BYTES = 2 ** 15 - 1;

/** Bytes or values that are no message, or one beyond the limits. It costs the connection. */
export class BadFrame extends Error {}
