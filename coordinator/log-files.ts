// Where the batches that clients produce are kept.
import { closeSync, constants, mkdirSync, openSync, readdirSync, readSync, rmSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { LabFailure } from "../util/failures.ts";
import type { LogFiles } from "./store.ts";

/** Over all topics. */
const MAX_PRODUCED_BYTES = 10 * 2 ** 30;
const MAX_OPEN_FILES = 256;

/** Log files in one folder. A failure to write is the lab's own failure, and ends the coordinator's process. */
export class DiskLogFiles implements LogFiles {
  readonly #descriptors = new Map<string, number>();
  readonly #sizes = new Map<string, number>();
  #totalBytes = 0;

  constructor(
    private readonly folder: string,
    private readonly maxBytes = MAX_PRODUCED_BYTES,
  ) {
    mkdirSync(folder, { recursive: true });
    for (const name of readdirSync(folder)) this.#setSize(name, statSync(join(folder, name)).size);
  }

  write(name: string, position: number, bytes: Buffer): void {
    this.#setSize(name, position + bytes.length);
    if (this.#totalBytes > this.maxBytes) {
      const limit = `${this.maxBytes / 2 ** 30} GiB`;
      throw new LabFailure(`cannot keep more than ${limit} of produced records. Produce less, or shorten the run.`);
    }
    try {
      // A write is short when the disk fills up. The next one then fails.
      for (let done = 0; done < bytes.length; ) {
        done += writeSync(this.#open(name), bytes, done, bytes.length - done, position + done);
      }
    } catch (error) {
      const { message } = error as Error;
      throw new LabFailure(`cannot write produced records in ${this.folder} (${message}). Make room, or set TMPDIR.`);
    }
  }

  read(name: string, position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(this.#open(name), bytes, 0, length, position) < length) {
      throw new LabFailure(`lost produced records: something else has shortened or removed files in ${this.folder}.`);
    }
    return bytes;
  }

  remove(name: string): void {
    this.#close(name);
    this.#setSize(name, 0);
    rmSync(join(this.folder, name), { force: true });
  }

  #setSize(name: string, bytes: number): void {
    this.#totalBytes += bytes - (this.#sizes.get(name) ?? 0);
    this.#sizes.set(name, bytes);
  }

  #open(name: string): number {
    let descriptor = this.#descriptors.get(name);
    if (descriptor === undefined) {
      if (this.#descriptors.size === MAX_OPEN_FILES) this.#close(this.#descriptors.keys().next().value as string);
      descriptor = openSync(join(this.folder, name), constants.O_RDWR | constants.O_CREAT);
      this.#descriptors.set(name, descriptor);
    }
    return descriptor;
  }

  #close(name: string): void {
    const descriptor = this.#descriptors.get(name);
    if (descriptor !== undefined) closeSync(descriptor);
    this.#descriptors.delete(name);
  }
}
