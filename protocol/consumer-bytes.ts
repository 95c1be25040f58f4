// The few field types that ConsumerProtocol and the assignors' user data are made of.
import type { TopicPartitions } from "./partitions.ts";

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** A cursor over bytes that anyone may have sent: a length is checked against what is left before it is used. */
export class FieldReader {
  constructor(
    readonly view: DataView,
    public offset: number,
    readonly end: number,
  ) {}

  static of(bytes: Uint8Array): FieldReader {
    return new FieldReader(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), 0, bytes.length);
  }

  get remaining(): number {
    return this.end - this.offset;
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    if (length < 0 || length > this.remaining) throw this.#badLength(length);
    this.offset += length;
    return this.offset - length;
  }

  int16(): number {
    return this.view.getInt16(this.skip(2));
  }

  int32(): number {
    return this.view.getInt32(this.skip(4));
  }

  /** The length of an array. */
  count(): number {
    const count = this.int32();
    if (count < 0 || count > this.remaining) throw this.#badLength(count);
    return count;
  }

  bytes(length: number): Uint8Array {
    return new Uint8Array(this.view.buffer, this.view.byteOffset + this.skip(length), length);
  }

  string(length = this.int16()): string {
    return utf8.decode(this.bytes(length));
  }

  /** Drops empty lists and merges a repeated topic, which the format allows and `TopicPartitions` does not. */
  partitions(): TopicPartitions {
    const byTopic = new Map<string, number[]>();
    for (let topics = this.count(); topics > 0; topics--) {
      const topic = this.string();
      const partitions = byTopic.get(topic) ?? [];
      for (let count = this.count(); count > 0; count--) partitions.push(this.int32());
      if (partitions.length > 0) byTopic.set(topic, partitions);
    }
    return Array.from(byTopic, ([topic, partitions]) => ({ topic, partitions }));
  }

  // A section is a field that is checked and stepped over, with a reader of its own for whoever needs its content.

  stringsSection(): FieldReader {
    const start = this.offset;
    for (let count = this.count(); count > 0; count--) this.skip(this.int16());
    return this.#since(start);
  }

  partitionsSection(): FieldReader {
    const start = this.offset;
    for (let topics = this.count(); topics > 0; topics--) {
      this.skip(this.int16());
      this.skip(4 * this.int32());
    }
    return this.#since(start);
  }

  nullableBytesSection(): FieldReader | null {
    const length = this.int32();
    return length < 0 ? null : this.#since(this.skip(length));
  }

  #since(start: number): FieldReader {
    return new FieldReader(this.view, start, this.offset);
  }

  #badLength(length: number): RangeError {
    return new RangeError(`Malformed consumer protocol: a length of ${length} with ${this.remaining} bytes left`);
  }
}

export class FieldWriter {
  #buffer = Buffer.alloc(64);
  #length = 0;

  int16(value: number): this {
    this.#length = this.#withRoomFor(2).writeInt16BE(value, this.#length);
    return this;
  }

  int32(value: number): this {
    this.#length = this.#withRoomFor(4).writeInt32BE(value, this.#length);
    return this;
  }

  string(value: string): this {
    const length = Buffer.byteLength(value);
    this.int16(length);
    this.#length += this.#withRoomFor(length).write(value, this.#length);
    return this;
  }

  nullableBytes(value: Uint8Array | null): this {
    if (value === null) return this.int32(-1);
    this.int32(value.length);
    this.#withRoomFor(value.length).set(value, this.#length);
    this.#length += value.length;
    return this;
  }

  partitions(set: TopicPartitions): this {
    this.int32(set.length);
    for (const { topic, partitions } of set) {
      this.string(topic).int32(partitions.length);
      for (const partition of partitions) this.int32(partition);
    }
    return this;
  }

  finish(): Uint8Array {
    return new Uint8Array(this.#buffer.subarray(0, this.#length));
  }

  #withRoomFor(length: number): Buffer {
    const needed = this.#length + length;
    if (needed > this.#buffer.length) this.#buffer = Buffer.concat([this.#buffer], 2 * needed);
    return this.#buffer;
  }
}
