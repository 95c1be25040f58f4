// The vocabulary of the field tables.
import type { ErrorCode } from "../errors.ts";
import { NO_TOPIC_ID } from "../messages.ts";

export type Primitive = "bool" | "int8" | "int16" | "int32" | "int64" | "uuid" | "string" | "bytes" | "records";
export type Shape = Record<string, Field<unknown>>;

type FieldType = { kind: Primitive } | { kind: "array"; element: Field<unknown> } | { kind: "struct"; shape: Shape };

/** A field's type, the versions that carry it, and the value that stands in for it in the others. */
export class Field<Value> {
  constructor(
    readonly type: FieldType,
    readonly fallback: Value,
    readonly firstVersion = 0,
    readonly lastVersion = Infinity,
    readonly nullableFrom = Infinity,
  ) {}

  since(firstVersion: number, lastVersion = Infinity): Field<Value> {
    return new Field(this.type, this.fallback, firstVersion, lastVersion, this.nullableFrom);
  }

  until(lastVersion: number): Field<Value> {
    return this.since(this.firstVersion, lastVersion);
  }

  nullable(fromVersion = 0): Field<Value | null> {
    return new Field<Value | null>(this.type, this.fallback, this.firstVersion, this.lastVersion, fromVersion);
  }

  or(fallback: Value): Field<Value> {
    return new Field(this.type, fallback, this.firstVersion, this.lastVersion, this.nullableFrom);
  }

  /** Nullable, and null unless given. */
  optional(): Field<Value | null> {
    return this.nullable().or(null);
  }

  isIn(version: number): boolean {
    return version >= this.firstVersion && version <= this.lastVersion;
  }
}

export type ValuesOf<S extends Shape> = { [Name in keyof S]: S[Name]["fallback"] };

/** What the encoder takes: a field that is left out gets its fallback. */
export type Draft<Value> = Value extends Uint8Array
  ? Value
  : Value extends (infer Element)[]
    ? Draft<Element>[]
    : Value extends object
      ? { [Name in keyof Value]?: Draft<Value[Name]> }
      : Value;

export const bool = new Field<boolean>({ kind: "bool" }, false);
export const int8 = new Field<number>({ kind: "int8" }, 0);
export const int16 = new Field<number>({ kind: "int16" }, 0);
export const int32 = new Field<number>({ kind: "int32" }, 0);
/** Exact up to 2^53, which is beyond any offset or time. */
export const int64 = new Field<number>({ kind: "int64" }, 0);
export const uuid = new Field<string>({ kind: "uuid" }, NO_TOPIC_ID);
export const string = new Field<string>({ kind: "string" }, "");
export const bytes = new Field<Uint8Array>({ kind: "bytes" }, new Uint8Array(0));
/** Like `bytes`, but decoded as a view of the frame, not as a copy. */
export const records = new Field<Uint8Array>({ kind: "records" }, bytes.fallback).nullable();
export const errorCode = new Field<ErrorCode>({ kind: "int16" }, 0);

export function struct<S extends Shape>(shape: S): Field<ValuesOf<S>> {
  const fallback = Object.fromEntries(Object.entries(shape).map(([name, field]) => [name, field.fallback]));
  return new Field({ kind: "struct", shape }, fallback as ValuesOf<S>);
}

export function array<Value>(element: Field<Value>): Field<Value[]> {
  return new Field<Value[]>({ kind: "array", element }, []);
}

export function structs<S extends Shape>(shape: S): Field<ValuesOf<S>[]> {
  return array(struct(shape));
}

/** One API: its key, the versions that the lab speaks, and the fields of both directions. Tagged fields are skipped. */
export interface ApiTable {
  key: number;
  versions: [min: number, max: number];
  /** From this version on, lengths are varints and each struct ends in tagged fields. */
  flexibleFrom: number;
  request: Shape;
  reply: Shape;
}

export const throttleTimeMs = int32;
/** Kafka's value for "not asked for". */
export const authorizedOperations = int32.or(-(2 ** 31));
