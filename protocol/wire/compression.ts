// Decompresses the records of a batch, in each of Kafka's four compressions.
import { gunzipSync } from "node:zlib";
import { decompressBlock } from "lz4js";
import { uncompress } from "snappyjs";
import { ZSTDDecoder } from "zstddec";
import { Reader } from "./bytes.ts";
import { BadFrame, MAX_DECOMPRESSED_BYTES } from "./limits.ts";

const XERIAL_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
const XERIAL_HEADER_BYTES = 16;

const LZ4_MAGIC = 0x184d2204;
const LZ4_HAS_CONTENT_SIZE = 0x08;
const LZ4_HAS_BLOCK_CHECKSUMS = 0x10;
const LZ4_BLOCK_IS_PLAIN = 2 ** 31;
const LZ4_MAX_RATIO = 255;

const zstdDecoder = new ZSTDDecoder();

/** The zstd decoder is WebAssembly, which loads asynchronously. Wait for this before the first `decompress`. */
export function loadDecompressors(): Promise<void> {
  return zstdDecoder.init();
}

/** librdkafka and franz-go send one raw block. Java sends a header and then blocks with their lengths ("xerial"). */
function snappy(bytes: Buffer): Uint8Array {
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) return uncompress(bytes, MAX_DECOMPRESSED_BYTES);
  const reader = new Reader(bytes);
  reader.skip(XERIAL_HEADER_BYTES);
  const blocks: Uint8Array[] = [];
  for (let roomBytes = MAX_DECOMPRESSED_BYTES; reader.remaining > 0; ) {
    const block = uncompress(reader.raw(reader.int32()), roomBytes);
    blocks.push(block);
    roomBytes -= block.length;
  }
  return Buffer.concat(blocks);
}

/** The frame is read here because lz4js's own frame reader checks no length, and misplaces block checksums. */
function lz4(bytes: Buffer): Uint8Array {
  const reader = new Reader(bytes);
  const nextUint32 = (): number => reader.raw(4).readUInt32LE();
  if (nextUint32() !== LZ4_MAGIC) throw new BadFrame("This is no LZ4 frame.");
  const flags = reader.int8();
  // The block size, the optional content size and the header's checksum.
  reader.skip(flags & LZ4_HAS_CONTENT_SIZE ? 10 : 2);
  const output = Buffer.alloc(Math.min(MAX_DECOMPRESSED_BYTES, LZ4_MAX_RATIO * bytes.length));
  let length = 0;
  for (let header = nextUint32(); header !== 0; header = nextUint32()) {
    const block = reader.raw(header % LZ4_BLOCK_IS_PLAIN);
    if (header >= LZ4_BLOCK_IS_PLAIN) {
      output.set(block, length);
      length += block.length;
    } else {
      length = decompressBlock(block, output, 0, block.length, length);
    }
    if (length > output.length) throw new BadFrame("An LZ4 frame expands too far.");
    if (flags & LZ4_HAS_BLOCK_CHECKSUMS) reader.skip(4);
  }
  return output.subarray(0, length);
}

/** Indexed by the compression's number in a batch's attributes. */
const DECOMPRESSORS: ((bytes: Buffer) => Uint8Array)[] = [
  (bytes) => bytes,
  (bytes) => gunzipSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES }),
  snappy,
  lz4,
  // This decoder returns no bytes on an error.
  (bytes) => zstdDecoder.decode(bytes, MAX_DECOMPRESSED_BYTES),
];

/** Returns null if the bytes are damaged, or expand to more than `MAX_DECOMPRESSED_BYTES`. */
export function decompress(compression: number, bytes: Buffer): Buffer | null {
  try {
    const plain = DECOMPRESSORS[compression]?.(bytes);
    return plain?.length ? Buffer.from(plain.buffer, plain.byteOffset, plain.length) : null;
  } catch {
    return null;
  }
}
