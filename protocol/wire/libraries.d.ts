// Types for the parts of libraries that ship without them.

// The package types only its main file, which has the same exports.
declare module "crc-32/crc32c.js" {
  import * as crc from "crc-32";

  export default crc;
}

declare module "snappyjs" {
  export function uncompress(compressed: Uint8Array, maxLength: number): Uint8Array;
}

declare module "lz4js" {
  /** Returns the position in `target` after the last byte. Bytes past the end of `target` are dropped. */
  export function decompressBlock(
    source: Uint8Array,
    target: Uint8Array,
    sourceStart: number,
    sourceLength: number,
    targetStart: number,
  ): number;
}
