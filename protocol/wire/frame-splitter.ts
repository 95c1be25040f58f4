import type { Writable } from "node:stream";
import { SIZE_BYTES } from "./frames.ts";
import { BadFrame } from "./limits.ts";

const NOTHING = Buffer.alloc(0);
/** The buffer of an unfinished frame grows by this factor, up to the frame's size. */
const GROWTH = 4;

/** Writes a frame that is without its size, as `FrameSplitter` returns it. The frame is not copied. */
export function writeFrame(stream: Writable, frame: Buffer, written?: (error: unknown) => void): void {
  const size = Buffer.allocUnsafe(SIZE_BYTES);
  size.writeUInt32BE(frame.length);
  stream.cork();
  stream.write(size);
  stream.write(frame, written);
  stream.uncork();
}

/** Cuts a byte stream into frames. It allocates memory for the bytes that arrive, never for the size that a frame claims. */
export class FrameSplitter {
  /** The first `#partialBytes` bytes of this buffer are the start of an unfinished frame. */
  #partial: Buffer = NOTHING;
  #partialBytes = 0;

  constructor(private readonly maxFrameBytes: number) {}

  /** Returns the frames that this chunk completes, without their sizes. */
  push(chunk: Buffer): Buffer[] {
    const bytes = this.#partialBytes === 0 ? chunk : this.#appendToPartial(chunk);
    const frames: Buffer[] = [];
    let start = 0;
    while (bytes.length - start >= SIZE_BYTES) {
      const size = bytes.readUInt32BE(start);
      if (size > this.maxFrameBytes) throw new BadFrame("A frame is too large.");
      const end = start + SIZE_BYTES + size;
      if (end > bytes.length) break;
      frames.push(bytes.subarray(start + SIZE_BYTES, end));
      start = end;
    }
    if (start === 0 && this.#partialBytes > 0) return frames;
    this.#partial = NOTHING;
    this.#partialBytes = 0;
    if (start < bytes.length) this.#appendToPartial(bytes.subarray(start));
    return frames;
  }

  #appendToPartial(bytes: Buffer): Buffer {
    const needed = this.#partialBytes + bytes.length;
    if (needed > this.#partial.length) {
      const start = this.#partialBytes > 0 ? this.#partial.subarray(0, this.#partialBytes) : bytes;
      const frameBytes = start.length < SIZE_BYTES ? needed : SIZE_BYTES + start.readUInt32BE();
      const grown = Buffer.allocUnsafe(Math.max(needed, Math.min(GROWTH * needed, frameBytes)));
      this.#partial.copy(grown, 0, 0, this.#partialBytes);
      this.#partial = grown;
    }
    this.#partialBytes += bytes.copy(this.#partial, this.#partialBytes);
    return this.#partial.subarray(0, needed);
  }
}
