// Turns a field table into a reader and a writer for one version.
import type { Reader, Writer } from "./bytes.ts";
import { type Field, type Primitive, type Shape, struct } from "./fields.ts";
import { BadFrame } from "./limits.ts";

/**
 * A decoded struct has its tagged fields under this key, as undecoded bytes, if it has any and the reader keeps them.
 * The encoder writes them back.
 */
export const TAGGED_FIELDS = Symbol("tagged fields");

export interface Codec {
  read(reader: Reader): unknown;
  write(writer: Writer, value: unknown): void;
}

const FIXED: Record<Exclude<Primitive, "string" | "bytes" | "records">, Codec> = {
  bool: { read: (reader) => reader.int8() !== 0, write: (writer, value) => writer.int8(value ? 1 : 0) },
  int8: { read: (reader) => reader.int8(), write: (writer, value: number) => writer.int8(value) },
  int16: { read: (reader) => reader.int16(), write: (writer, value: number) => writer.int16(value) },
  int32: { read: (reader) => reader.int32(), write: (writer, value: number) => writer.int32(value) },
  int64: { read: (reader) => reader.int64(), write: (writer, value: number) => writer.int64(value) },
  uint16: {
    read: (reader) => reader.int16() & 0xffff,
    write: (writer, value: number) => writer.int16((value << 16) >> 16),
  },
  float64: { read: (reader) => reader.raw(8).readDoubleBE(), write: (writer, value: number) => writer.float64(value) },
  uuid: { read: (reader) => reader.uuid(), write: (writer, value: string) => writer.uuid(value) },
};

export function compile(field: Field<unknown>, version: number, flexible: boolean): Codec {
  const { type } = field;
  switch (type.kind) {
    case "string":
      return {
        read: (reader) => reader.string(flexible),
        write: (writer, value: string | null) => writer.string(value, flexible),
      };
    case "bytes":
    case "records":
      return bytesCodec(type.kind === "bytes", flexible);
    case "array":
      return arrayCodec(compile(type.element, version, flexible), flexible);
    case "struct": {
      const codec = structCodec(type.shape, version, flexible);
      return version >= field.nullableFrom ? withPresenceByte(codec) : codec;
    }
    default:
      return FIXED[type.kind];
  }
}

/** `copies` is for bytes that a group stores: a view of the frame would keep the whole frame in memory. */
function bytesCodec(copies: boolean, flexible: boolean): Codec {
  return {
    read(reader) {
      const view = reader.bytes(flexible);
      return view && copies ? new Uint8Array(view) : view;
    },
    write(writer, value: Uint8Array | null) {
      writer.count(value?.length ?? -1, flexible);
      if (value) writer.raw(value);
    },
  };
}

function arrayCodec(element: Codec, flexible: boolean): Codec {
  return {
    read(reader) {
      const count = reader.count(flexible);
      if (count < 0) return null;
      const values = [];
      while (values.length < count) values.push(element.read(reader) ?? refuseNull("An element"));
      return values;
    },
    write(writer, values: unknown[] | null) {
      writer.count(values?.length ?? -1, flexible);
      for (const value of values ?? []) element.write(writer, value);
    },
  };
}

function structCodec(shape: Shape, version: number, flexible: boolean): Codec {
  const defaults = struct(shape).defaultValue;
  const fields = Object.entries(shape)
    .filter(([, field]) => field.isIn(version))
    .map(([name, field]) => ({
      name,
      nullable: version >= field.nullableFrom,
      codec: compile(field, version, flexible),
    }));
  return {
    read(reader) {
      const values: Record<string | symbol, unknown> = { ...defaults };
      for (const { name, nullable, codec } of fields) {
        values[name] = codec.read(reader) ?? (nullable ? null : refuseNull(name));
      }
      const tagged = flexible && reader.taggedFields();
      if (tagged) values[TAGGED_FIELDS] = tagged;
      return values;
    },
    write(writer, values: Record<string | symbol, unknown>) {
      for (const { name, nullable, codec } of fields) {
        codec.write(writer, nullable && values[name] === null ? null : (values[name] ?? defaults[name]));
      }
      if (!flexible) return;
      const tagged = values[TAGGED_FIELDS] as Buffer | undefined;
      if (tagged) writer.raw(tagged);
      else writer.varint(0);
    },
  };
}

/** A nullable struct starts with a byte that says whether it is present. */
function withPresenceByte(codec: Codec): Codec {
  return {
    read: (reader) => (reader.int8() < 0 ? null : codec.read(reader)),
    write(writer, value) {
      writer.int8(value === null ? -1 : 1);
      if (value !== null) codec.write(writer, value);
    },
  };
}

function refuseNull(what: string): never {
  throw new BadFrame(`${what} may not be null.`);
}
