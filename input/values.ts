// Schemas for the kinds of value that users type. Each error message completes the sentence "<key> …", and does not
// repeat the value.
import * as z from "zod";
import { LIMITS } from "./limits.ts";
import { didYouMean, unknownName } from "./wording.ts";

const INT32_MAX = 2 ** 31 - 1;

export type JsonSchema = z.core.JSONSchema.JSONSchema;
type Reject = (message: string) => never;

/** `json` describes the value to editors. */
function custom<T>(json: JsonSchema, read: (input: unknown, reject: Reject) => T) {
  return z
    .unknown()
    .transform((input, context) =>
      read(input, (message) => {
        context.addIssue({ code: "custom", message });
        return z.NEVER;
      }),
    )
    .meta(json);
}

export function scalar<T>(json: JsonSchema, read: (text: string, reject: Reject) => T) {
  return custom(json, (input, reject) =>
    typeof input === "string" ? read(input.trim(), reject) : reject("must be a single value"),
  );
}

/** `homes` says where a key belongs that users are likely to put here by mistake. */
export function strictMap<Shape extends z.ZodRawShape>(shape: Shape, homes: Record<string, string> = {}) {
  const refuseKey = (key: string): string =>
    Object.hasOwn(homes, key) ? `${key} belongs ${homes[key]}` : unknownName("key", key, Object.keys(shape));
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? refuseKey(issue.keys[0] ?? "")
        : `must be a map with keys among ${Object.keys(shape).join(", ")}`,
  });
}

export const text = scalar({ type: ["string", "number", "boolean"] }, (typed) => typed);

export const name = scalar({ type: ["string", "number"] }, (typed, reject) => typed || reject("must not be empty"));

export function oneOf<const Name extends string>(names: readonly Name[]) {
  return scalar({ enum: [...names] }, (typed, reject) => {
    const found = names.find((valid) => valid.toLowerCase() === typed.toLowerCase());
    return found ?? reject(`must be one of ${names.join(", ")}${didYouMean(typed, names)}`);
  });
}

export const flag = scalar({ type: "boolean" }, (typed, reject) =>
  /^(true|false)$/i.test(typed) ? typed.toLowerCase() === "true" : reject("must be true or false"),
);

function parseNumber(typed: string): number {
  return /^[+-]?(\d+(_\d+)*(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(typed) ? Number(typed.replaceAll("_", "")) : Number.NaN;
}

function span(minimum: number, maximum: number): string {
  return `from ${minimum} to ${maximum}`;
}

export function decimal(minimum: number, maximum: number) {
  return scalar({ type: "number", minimum, maximum }, (typed, reject) => {
    const value = parseNumber(typed);
    return value >= minimum && value <= maximum ? value : reject(`must be a number ${span(minimum, maximum)}`);
  });
}

const SHARE = /^(.*?) ?(%?)$/;

/** A percentage, or a number up to 1. It is read as the latter. */
export const share = scalar(
  {
    anyOf: [
      { type: "number", minimum: 0, maximum: 1 },
      { type: "string", pattern: "%$" },
    ],
  },
  (typed, reject) => {
    const [, amount = "", percent] = SHARE.exec(typed) ?? [];
    const value = parseNumber(amount) / (percent ? 100 : 1);
    return value >= 0 && value <= 1 ? value : reject("must be a share from 0% to 100%, such as 30% or 0.3");
  },
);

/** Refuses `45.000`, which means 45 in some countries and 45,000 in others. */
function parseWhole(typed: string): number {
  return typed.includes(".") && !/\.0$/.test(typed) ? Number.NaN : parseNumber(typed);
}

export function whole(minimum: number, maximum = INT32_MAX) {
  return scalar({ type: "integer", minimum, maximum }, (typed, reject) => {
    const value = parseWhole(typed);
    const fits = Number.isInteger(value) && value >= minimum && value <= maximum;
    return fits ? value : reject(`must be a whole number ${span(minimum, maximum)}`);
  });
}

const UNIT_MS = { h: 3_600_000, m: 60_000, s: 1_000, ms: 1 };
const DURATION_PART = /(\d+(?:\.\d+)?) ?(ms|s|m|h) ?/g;
const DURATION = `^(${DURATION_PART.source})+$`;

/** Parses `0`, `250ms`, `10s` or `1h30m` to milliseconds. Returns NaN for anything else. */
export function parseDurationMs(typed: string): number {
  if (typed === "0") return 0;
  if (!new RegExp(DURATION).test(typed)) return Number.NaN;
  let totalMs = 0;
  for (const [, amount, unit] of typed.matchAll(DURATION_PART)) {
    totalMs += Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  }
  // 1.1s is 1100, not 1100.0000000000002.
  return Number(totalMs.toPrecision(15));
}

export const DURATION_JSON: JsonSchema = { anyOf: [{ type: "string", pattern: DURATION }, { const: 0 }] };
const DURATION_REF = { $ref: "#/$defs/duration" };

export const duration = scalar(DURATION_REF, (typed, reject) => {
  const ms = parseDurationMs(typed);
  if (Number.isNaN(ms)) return reject("must be a duration with its unit, such as 250ms, 10s, 5m or 1h30m");
  return ms <= LIMITS.durationMs ? ms : reject(`must be within the limit of ${LIMITS.durationMs / UNIT_MS.h}h`);
});

export const positiveDuration = duration.refine((ms) => ms >= 1, "must be at least 1ms");

/** The value of a Kafka `.ms` key: a bare number, or a duration. */
export function milliseconds(minimum: number, maximum = INT32_MAX) {
  const json: JsonSchema = { anyOf: [{ type: "integer", minimum, maximum }, DURATION_REF] };
  return scalar(json, (typed, reject) => {
    const ms = parseWhole(typed) || parseDurationMs(typed);
    const fits = Number.isInteger(ms) && ms >= minimum && ms <= maximum;
    return fits ? ms : reject(`must be a whole number of milliseconds ${span(minimum, maximum)}`);
  });
}

/** A list, or one text with commas, perhaps in brackets as Java prints a list. */
export const nameList = custom(
  { type: ["string", "array"], items: { type: ["string", "number"] } },
  (input, reject) => {
    const items: unknown = typeof input === "string" ? input.replace(/^\s*\[|\]\s*$/g, "").split(",") : input;
    if (!Array.isArray(items) || !items.every((item) => typeof item === "string")) {
      return reject("must be a name or a list of names");
    }
    const names = items.map((item) => item.trim().replace(/^(["'])(.*)\1$/, "$2")).filter((item) => item !== "");
    return names.length > 0 ? [...new Set(names)] : reject("must name at least one");
  },
);

/** Reads `host:port`, with an IPv6 address in brackets. Null if the text is not one. */
export function parseAddress(text: string): { host: string; port: number } | null {
  const [, bracketed, name, digits] = /^(?:\[([\da-f:.]+)\]|([\w.-]{1,253})):(\d{1,5})$/i.exec(text) ?? [];
  const [host, port] = [bracketed ?? name, Number(digits)];
  return host !== undefined && port >= 1 && port <= 65_535 ? { host, port } : null;
}
