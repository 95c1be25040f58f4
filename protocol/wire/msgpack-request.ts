// The lab's own members send msgpack. Their requests are checked against Kafka's field tables before a handler sees them.
import { unpack } from "msgpackr";
import { API_NAMES, type Api, type Request } from "../messages.ts";
import { WIRE_APIS } from "./apis.ts";
import { type Field, type Primitive, string, struct } from "./fields.ts";
import { OFFSET_FETCH_GROUP } from "./group-apis.ts";
import { BadFrame, MAX_REQUEST_ELEMENTS, MAX_STRING_BYTES } from "./limits.ts";

/** Throws if the value does not fit its table. Fills in missing fields and drops unknown ones. */
type Validator = (value: unknown, budget: { elements: number }) => unknown;

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

function isInt(bits: number): (value: unknown) => boolean {
  const limit = 2 ** (bits - 1);
  return (value) => typeof value === "number" && Number.isInteger(value) && value >= -limit && value < limit;
}

const TYPE_CHECKS: Record<Primitive, (value: unknown) => boolean> = {
  bool: (value) => typeof value === "boolean",
  int8: isInt(8),
  int16: isInt(16),
  int32: isInt(32),
  int64: isInt(64),
  uint16: (value) => typeof value === "number" && value === (value & 0xffff),
  float64: (value) => typeof value === "number",
  uuid: (value) => typeof value === "string" && UUID.test(value),
  string: (value) => typeof value === "string" && value.length <= MAX_STRING_BYTES,
  bytes: (value) => value instanceof Uint8Array,
  records: (value) => value instanceof Uint8Array,
};

function refuse(): never {
  throw new BadFrame("A request does not fit its table.");
}

function validatorFor({ type, defaultValue: defaults }: Field<unknown>): Validator {
  if (type.kind === "array") {
    const element = validatorFor(type.element);
    return (value, budget) => {
      if (!Array.isArray(value)) refuse();
      budget.elements -= value.length;
      return budget.elements < 0 ? refuse() : value.map((each) => element(each, budget));
    };
  }
  if (type.kind !== "struct") {
    const fits = TYPE_CHECKS[type.kind];
    return (value) => (fits(value) ? value : refuse());
  }
  const fields = Object.entries(type.shape).map(([name, field]) => ({
    name,
    nullable: field.nullableFrom < Infinity,
    validate: validatorFor(field),
  }));
  return (value, budget) => {
    if (typeof value !== "object" || value === null) refuse();
    const result = { ...(defaults as Record<string, unknown>) };
    for (const { name, nullable, validate } of fields) {
      const given = (value as Record<string, unknown>)[name];
      if (given !== undefined) result[name] = given === null && nullable ? null : validate(given, budget);
    }
    return result;
  };
}

/** The lab's OffsetFetch is for one group, where Kafka's has a list of groups. */
export function msgpackBody(api: Api): Field<unknown> {
  return struct(api === "OffsetFetch" ? OFFSET_FETCH_GROUP : WIRE_APIS[api].request);
}

const bodies = new Map<unknown, Validator>(API_NAMES.map((api) => [api, validatorFor(msgpackBody(api))]));
const validateName = validatorFor(string);

/** One array element of a valid request holds at most this many msgpack values, field names included. */
const VALUES_PER_ELEMENT = 7;
/**
 * How many bytes follow each msgpack token, from 0xc0 on. -n means that an n-byte length follows, and then that many
 * bytes. Null marks a token that is not allowed.
 */
const BYTES_AFTER_TOKEN = [
  ...[0, null, 0, 0, -1, -2, -4, null, null, null, 4, 8, 1, 2, 4, 8],
  ...[1, 2, 4, 8, 2, null, null, null, null, -1, -2, -4, 2, 4, 2, 4],
];
const FIXEXT_1 = 0xd4;

/**
 * Limits the number of values, which msgpackr does not: a single byte can unpack into an object.
 * The only extension type allowed is the one for `undefined`.
 */
function checkValueCount(frame: Buffer): void {
  for (let at = 0, values = 0; at < frame.length; values++) {
    const token = frame[at++] as number;
    const following =
      token >= 0xc0 && token < 0xe0 ? BYTES_AFTER_TOKEN[token - 0xc0] : token >> 5 === 5 ? token & 0x1f : 0;
    if (typeof following !== "number" || values > VALUES_PER_ELEMENT * MAX_REQUEST_ELEMENTS) refuse();
    if (token === FIXEXT_1 && frame[at] !== 0) refuse();
    at += following < 0 ? frame.readUIntBE(at, -following) - following : following;
  }
}

function unpackFrame(frame: Buffer): Partial<Record<keyof Request, unknown>> {
  try {
    checkValueCount(frame);
    return unpack(frame) ?? refuse();
  } catch {
    refuse();
  }
}

export function decodeMsgpackRequest(frame: Buffer): Request {
  const { api, member, clientId, body } = unpackFrame(frame);
  const budget = { elements: MAX_REQUEST_ELEMENTS };
  return {
    api,
    member: validateName(member, budget),
    clientId: validateName(clientId, budget),
    body: (bodies.get(api) ?? refuse())(body, budget),
  } as Request;
}
