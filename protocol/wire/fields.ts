// The field types from which the tables of Kafka's messages are built.
import type { ErrorCode } from "../errors.ts";
import { NO_TOPIC_ID } from "../messages.ts";

export type Primitive =
  "bool" | "int8" | "int16" | "int32" | "int64" | "uint16" | "float64" | "uuid" | "string" | "bytes" | "records";
export type Shape = Record<string, Field<unknown>>;

type FieldType = { kind: Primitive } | { kind: "array"; element: Field<unknown> } | { kind: "struct"; shape: Shape };

/** A field's type, the versions that have it, and its default value, which also applies in all other versions. */
export class Field<Value> {
  constructor(
    readonly type: FieldType,
    readonly defaultValue: Value,
    readonly firstVersion = 0,
    readonly lastVersion = Infinity,
    readonly nullableFrom = Infinity,
  ) {}

  since(firstVersion: number, lastVersion = Infinity): Field<Value> {
    return new Field(this.type, this.defaultValue, firstVersion, lastVersion, this.nullableFrom);
  }

  until(lastVersion: number): Field<Value> {
    return this.since(this.firstVersion, lastVersion);
  }

  nullable(fromVersion = 0): Field<Value | null> {
    return new Field<Value | null>(this.type, this.defaultValue, this.firstVersion, this.lastVersion, fromVersion);
  }

  withDefault(defaultValue: Value): Field<Value> {
    return new Field(this.type, defaultValue, this.firstVersion, this.lastVersion, this.nullableFrom);
  }

  /** Makes the field nullable, with null as its default. */
  optional(): Field<Value | null> {
    return this.nullable().withDefault(null);
  }

  isIn(version: number): boolean {
    return version >= this.firstVersion && version <= this.lastVersion;
  }
}

export type ValuesOf<S extends Shape> = { [Name in keyof S]: S[Name]["defaultValue"] };

/** The encoder accepts this form of a message. A field that is left out gets its default value. */
export type DeepPartial<Value> = Value extends Uint8Array
  ? Value
  : Value extends (infer Element)[]
    ? DeepPartial<Element>[]
    : Value extends object
      ? { [Name in keyof Value]?: DeepPartial<Value[Name]> }
      : Value;

export const bool = new Field<boolean>({ kind: "bool" }, false);
export const int8 = new Field<number>({ kind: "int8" }, 0);
export const int16 = new Field<number>({ kind: "int16" }, 0);
export const int32 = new Field<number>({ kind: "int32" }, 0);
/** A number is exact up to 2^53, which is more than any offset or timestamp. */
export const int64 = new Field<number>({ kind: "int64" }, 0);
export const uint16 = new Field<number>({ kind: "uint16" }, 0);
export const float64 = new Field<number>({ kind: "float64" }, 0);
export const uuid = new Field<string>({ kind: "uuid" }, NO_TOPIC_ID);
export const string = new Field<string>({ kind: "string" }, "");
export const bytes = new Field<Uint8Array>({ kind: "bytes" }, new Uint8Array(0));
/** Like `bytes`, but decoded as a view of the frame, not as a copy. */
export const records = new Field<Uint8Array>({ kind: "records" }, bytes.defaultValue).nullable();
export const errorCode = new Field<ErrorCode>({ kind: "int16" }, 0);

export function struct<S extends Shape>(shape: S): Field<ValuesOf<S>> {
  const defaultValue = Object.fromEntries(Object.entries(shape).map(([name, field]) => [name, field.defaultValue]));
  return new Field({ kind: "struct", shape }, defaultValue as ValuesOf<S>);
}

export function array<Value>(element: Field<Value>): Field<Value[]> {
  return new Field<Value[]>({ kind: "array", element }, []);
}

export function structs<S extends Shape>(shape: S): Field<ValuesOf<S>[]> {
  return array(struct(shape));
}

/** One API: its key, the versions that the lab serves, and its request and reply fields. Tagged fields are skipped. */
export interface ApiTable {
  key: number;
  versions: [min: number, max: number];
  /** The lowest version that ApiVersions lists, if it is below the lowest that is served. */
  advertisedFrom?: number;
  /** The highest version that the fields cover, if it is above the highest that is served. The gateway reads these. */
  knownUpTo?: number;
  /** From this version on, lengths are varints and each struct ends in tagged fields. */
  flexibleFrom: number;
  request: Shape;
  reply: Shape;
}

/** The lab throttles no client. */
export const throttleTimeMs = int32.withDefault(0);
/** Kafka's value for "not asked for". */
export const authorizedOperations = int32.withDefault(-(2 ** 31));
