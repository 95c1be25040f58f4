// The lab's own members send msgpack. It is held to the same field tables before a handler sees it.
import { unpack } from "msgpackr";
import { API_NAMES, type Api, type Request } from "../messages.ts";
import { WIRE_APIS } from "./apis.ts";
import { bool, type Field, int32, int64, type Primitive, type Shape, string, struct, structs } from "./fields.ts";
import { OFFSET_FETCH_GROUP } from "./group-apis.ts";
import { BadFrame, MAX_REQUEST_ELEMENTS, MAX_STRING_BYTES } from "./limits.ts";

/** Returns the value with every field of its table, and no other. */
type Conform = (value: unknown, budget: { elements: number }) => unknown;

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

function isInt(bits: number): (value: unknown) => boolean {
  const limit = 2 ** (bits - 1);
  return (value) => typeof value === "number" && Number.isInteger(value) && value >= -limit && value < limit;
}

const FITS: Record<Primitive, (value: unknown) => boolean> = {
  bool: (value) => typeof value === "boolean",
  int8: isInt(8),
  int16: isInt(16),
  int32: isInt(32),
  int64: isInt(64),
  uuid: (value) => typeof value === "string" && UUID.test(value),
  string: (value) => typeof value === "string" && value.length <= MAX_STRING_BYTES,
  bytes: (value) => value instanceof Uint8Array,
  records: (value) => value instanceof Uint8Array,
};

function refuse(): never {
  throw new BadFrame("A request does not fit its table.");
}

function conformer({ type, fallback: fallbacks }: Field<unknown>): Conform {
  if (type.kind === "array") {
    const element = conformer(type.element);
    return (value, budget) => {
      if (!Array.isArray(value)) refuse();
      budget.elements -= value.length;
      return budget.elements < 0 ? refuse() : value.map((each) => element(each, budget));
    };
  }
  if (type.kind !== "struct") {
    const fits = FITS[type.kind];
    return (value) => (fits(value) ? value : refuse());
  }
  const fields = Object.entries(type.shape).map(([name, field]) => ({
    name,
    nullable: field.nullableFrom < Infinity,
    conform: conformer(field),
  }));
  return (value, budget) => {
    if (typeof value !== "object" || value === null) refuse();
    const result = { ...(fallbacks as Record<string, unknown>) };
    for (const { name, nullable, conform } of fields) {
      const given = (value as Record<string, unknown>)[name];
      if (given !== undefined) result[name] = given === null && nullable ? null : conform(given, budget);
    }
    return result;
  };
}

/** Where a member's request is not laid out as Kafka's. */
const OWN_SHAPES: Partial<Record<Api, Shape>> = {
  OffsetFetch: OFFSET_FETCH_GROUP,
  OffsetCommit: {
    ...WIRE_APIS.OffsetCommit.request,
    opensSession: bool,
    moves: structs({ topicAt: int32, partitionAt: int32, committedOffset: int64 }).optional(),
  },
};

export function msgpackBody(api: Api): Field<unknown> {
  return struct(OWN_SHAPES[api] ?? WIRE_APIS[api].request);
}

const bodies = new Map<unknown, Conform>(API_NAMES.map((api) => [api, conformer(msgpackBody(api))]));
const conformName = conformer(string);

/** An element of a member's request is at most this many values, counting the names of its fields. */
const VALUES_PER_ELEMENT = 7;
/** A frame this small cannot unpack into much. */
const UNCOUNTED_FRAME_BYTES = 2 ** 16;
/** What follows each of msgpack's tokens from 0xc0 on. A negative number is the width of a length; null is refused. */
const FOLLOWING = [
  ...[0, null, 0, 0, -1, -2, -4, null, null, null, 4, 8, 1, 2, 4, 8],
  ...[1, 2, 4, 8, 2, null, null, null, null, -1, -2, -4, 2, 4, 2, 4],
];
const FIXEXT_1 = 0xd4;

/** One byte can unpack into an object, and msgpackr has no limit on their number. Of extensions, only `undefined` passes. */
function checkValueCount(frame: Buffer): void {
  for (let at = 0, values = 0; at < frame.length; values++) {
    const token = frame[at++] as number;
    const following = token >= 0xc0 && token < 0xe0 ? FOLLOWING[token - 0xc0] : token >> 5 === 5 ? token & 0x1f : 0;
    if (typeof following !== "number" || values > VALUES_PER_ELEMENT * MAX_REQUEST_ELEMENTS) refuse();
    if (token === FIXEXT_1 && frame[at] !== 0) refuse();
    at += following < 0 ? frame.readUIntBE(at, -following) - following : following;
  }
}

function unpackFrame(frame: Buffer): Partial<Record<keyof Request, unknown>> {
  try {
    if (frame.length > UNCOUNTED_FRAME_BYTES) checkValueCount(frame);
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
    member: conformName(member, budget),
    clientId: conformName(clientId, budget),
    body: (bodies.get(api) ?? refuse())(body, budget),
  } as Request;
}
