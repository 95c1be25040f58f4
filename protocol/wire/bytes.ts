// Reads and writes Kafka's primitive types. A length of -1 means null. A `compact` length is a varint of the length plus one.
import { BadFrame, MAX_REPLY_BYTES, MAX_STRING_BYTES } from "./limits.ts";

const WORD = 2 ** 32;
const MAX_VARINT_BYTES = 5;

/** Reads untrusted bytes. Every length is checked against the remaining bytes before it is used. */
export class Reader {
  #offset = 0;

  constructor(
    private readonly frame: Buffer,
    private elementsLeft = Infinity,
    private readonly keepsTaggedFields = false,
  ) {}

  get remaining(): number {
    return this.frame.length - this.#offset;
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    if (length < 0 || length > this.remaining) throw new BadFrame("A field runs past the end of its message.");
    this.#offset += length;
    return this.#offset - length;
  }

  int8(): number {
    return this.frame.readInt8(this.skip(1));
  }

  int16(): number {
    return this.frame.readInt16BE(this.skip(2));
  }

  int32(): number {
    return this.frame.readInt32BE(this.skip(4));
  }

  int64(): number {
    return this.int32() * WORD + (this.int32() >>> 0);
  }

  varint(): number {
    let value = 0;
    for (let index = 0; index < MAX_VARINT_BYTES; index++) {
      const byte = this.int8();
      value += (byte & 0x7f) * (1 << (7 * index));
      if (byte >= 0) return value;
    }
    throw new BadFrame("A varint is too long.");
  }

  uuid(): string {
    const start = this.skip(16);
    return this.frame.toString("hex", start, start + 16).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }

  string(compact: boolean): string | null {
    const length = compact ? this.varint() - 1 : this.int16();
    if (length < 0) return null;
    if (length > MAX_STRING_BYTES) throw new BadFrame("A string is too long.");
    return this.text(length);
  }

  text(byteLength: number): string {
    return this.frame.toString(undefined, this.skip(byteLength), this.#offset);
  }

  bytes(compact: boolean): Buffer | null {
    const length = compact ? this.varint() - 1 : this.int32();
    return length < 0 ? null : this.raw(length);
  }

  /** Returns a view of the frame, not a copy. */
  raw(length: number): Buffer {
    return this.frame.subarray(this.skip(length), this.#offset);
  }

  count(compact: boolean): number {
    const count = compact ? this.varint() - 1 : this.int32();
    if (count > 0) this.elementsLeft -= count;
    if (this.elementsLeft < 0) throw new BadFrame("A request holds too many elements.");
    return count;
  }

  /** Reads past a struct's tagged fields. If there are any and this reader keeps them, returns them with their count. */
  taggedFields(): Buffer | null {
    const start = this.#offset;
    this.skipTaggedFields();
    return this.keepsTaggedFields && this.#offset > start + 1 ? this.frame.subarray(start, this.#offset) : null;
  }

  skipTaggedFields(): void {
    for (let count = this.varint(); count > 0; count--) {
      this.varint();
      this.skip(this.varint());
    }
  }
}

export class Writer {
  #buffer = Buffer.allocUnsafe(256);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  int8(value: number): void {
    this.#length = this.#reserve(1).writeInt8(value, this.#length);
  }

  int16(value: number): void {
    this.#length = this.#reserve(2).writeInt16BE(value, this.#length);
  }

  int32(value: number): void {
    this.#length = this.#reserve(4).writeInt32BE(value, this.#length);
  }

  int64(value: number): void {
    // Reading rounds the largest int64 values up to 2^63, which would not fit when written back.
    this.int32(Math.min(Math.floor(value / WORD), 2 ** 31 - 1));
    this.int32(value | 0);
  }

  float64(value: number): void {
    this.#length = this.#reserve(8).writeDoubleBE(value, this.#length);
  }

  varint(value: number): void {
    const buffer = this.#reserve(MAX_VARINT_BYTES);
    let rest = value;
    for (; rest > 0x7f; rest >>>= 7) buffer[this.#length++] = rest | 0x80;
    buffer[this.#length++] = rest;
  }

  uuid(value: string): void {
    this.raw(Buffer.from(value.replaceAll("-", ""), "hex"));
  }

  string(value: string | null, compact: boolean): void {
    const length = value === null ? -1 : Buffer.byteLength(value);
    if (length > MAX_STRING_BYTES) throw new BadFrame("A string is too long.");
    if (compact) this.varint(length + 1);
    else this.int16(length);
    if (value) this.text(value);
  }

  /** Writes UTF-8 without a length. */
  text(value: string): void {
    this.#length += this.#reserve(Buffer.byteLength(value)).write(value, this.#length);
  }

  count(count: number, compact: boolean): void {
    if (compact) this.varint(count + 1);
    else this.int32(count);
  }

  raw(bytes: Uint8Array): void {
    this.#reserve(bytes.length).set(bytes, this.#length);
    this.#length += bytes.length;
  }

  finish(): Buffer {
    return this.#buffer.subarray(0, this.#length);
  }

  #reserve(length: number): Buffer {
    const needed = this.#length + length;
    if (needed <= this.#buffer.length) return this.#buffer;
    if (needed > MAX_REPLY_BYTES) throw new BadFrame("A message is too large.");
    const grown = Buffer.allocUnsafe(Math.max(2 * this.#buffer.length, needed));
    this.#buffer.copy(grown, 0, 0, this.#length);
    this.#buffer = grown;
    return grown;
  }
}
