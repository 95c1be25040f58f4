import { StringDecoder } from "node:string_decoder";

/** A longer line is passed on in pieces, so that output without line ends cannot fill the memory. */
const MAX_LINE_CHARS = 4 * 2 ** 20;
/** The pieces overlap by this much, so that no id is cut in two. */
const OVERLAP_CHARS = 1_024;

/** Splits one output stream into lines. */
export class LineSplitter {
  readonly #decoder = new StringDecoder();
  /** What has come since the last line end. */
  unfinished = "";

  /** Returns the lines that these bytes complete. */
  push(bytes: Buffer): string[] {
    const lines = this.#decoder.write(bytes).split("\n");
    lines[0] = this.unfinished + lines[0];
    this.unfinished = lines.pop() as string;
    if (this.unfinished.length > MAX_LINE_CHARS) {
      lines.push(this.unfinished);
      this.unfinished = this.unfinished.slice(-OVERLAP_CHARS);
    }
    return lines;
  }
}
