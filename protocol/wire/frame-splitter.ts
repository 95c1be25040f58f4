import { SIZE_BYTES } from "./frames.ts";
import { BadFrame } from "./limits.ts";

const NOTHING = Buffer.alloc(0);

/** Cuts a byte stream into frames. Its memory follows what has arrived, whatever size a frame claims. */
export class FrameSplitter {
  /** The start of an unfinished frame: `#held` bytes, with room to grow. */
  #partial: Buffer = NOTHING;
  #held = 0;

  constructor(private readonly maxFrameBytes: number) {}

  /** Returns the frames that this chunk completes, without their sizes. */
  push(chunk: Buffer): Buffer[] {
    const bytes = this.#held === 0 ? chunk : this.#hold(chunk);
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
    if (start === 0 && this.#held > 0) return frames;
    this.#partial = NOTHING;
    this.#held = 0;
    if (start < bytes.length) this.#hold(bytes.subarray(start));
    return frames;
  }

  #hold(bytes: Buffer): Buffer {
    const needed = this.#held + bytes.length;
    if (needed > this.#partial.length) this.#partial = Buffer.concat([this.#partial], 2 * needed);
    this.#held += bytes.copy(this.#partial, this.#held);
    return this.#partial.subarray(0, needed);
  }
}
