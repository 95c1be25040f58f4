// Encodes and decodes whole messages. An encoder's output starts with the frame's size. A decoder's input does not.
import {
  type PartialReply,
  type PartialRequest,
  WIRE_API_NAMES,
  WIRE_APIS,
  type WireApi,
  type WireReplyBody,
  type WireRequestBody,
} from "./apis.ts";
import { Reader, Writer } from "./bytes.ts";
import { type Codec, compile } from "./codec.ts";
import { type ApiTable, struct } from "./fields.ts";
import { BadFrame, MAX_REQUEST_ELEMENTS } from "./limits.ts";
import { UNUSED } from "./refused-apis.ts";

export const SIZE_BYTES = 4;

export interface Header<A extends WireApi = WireApi> {
  api: A;
  apiVersion: number;
  correlationId: number;
  clientId: string;
}

export interface DecodedRequest<A extends WireApi = WireApi> extends Header<A> {
  body: WireRequestBody<A>;
}

/** A request of an API or a version that the lab has no table for, and so cannot answer. */
export class UnsupportedRequest extends BadFrame {
  /** `api` is a name such as `Produce`, or else the key, as in `API 45`. */
  constructor(
    readonly api: string,
    readonly apiVersion: number,
    readonly clientId: string,
  ) {
    super(`The lab does not serve version ${apiVersion} of ${api}.`);
  }
}

interface VersionCodecs {
  flexible: boolean;
  request: Codec;
  reply: Codec;
}

const apiWithKey = new Map(WIRE_API_NAMES.map((api) => [WIRE_APIS[api].key, api]));
const compiled = new Map<WireApi, VersionCodecs[]>(WIRE_API_NAMES.map((api) => [api, []]));

export function isServed(api: WireApi, version: number): boolean {
  const [min, max] = WIRE_APIS[api].versions;
  return version >= min && version <= max;
}

function versionOf(api: WireApi, version: number): VersionCodecs {
  const versions = compiled.get(api) as VersionCodecs[];
  const known = versions[version];
  if (known) return known;
  if (!isServed(api, version)) throw new BadFrame(`The lab does not speak version ${version} of ${api}.`);
  const table: ApiTable = WIRE_APIS[api];
  const flexible = version >= table.flexibleFrom;
  versions[version] = {
    flexible,
    request: compile(struct(table.request), version, flexible),
    reply: compile(struct(table.reply), version, flexible),
  };
  return versions[version];
}

/** An ApiVersions request of an unsupported version is answered in version 0, which every client can read. */
function encodingVersion(api: WireApi, version: number): number {
  return api === "ApiVersions" && !isServed(api, version) ? 0 : version;
}

function startFrame(): Writer {
  const writer = new Writer();
  writer.int32(0);
  return writer;
}

function finishFrame(writer: Writer): Buffer {
  const frame = writer.finish();
  frame.writeInt32BE(frame.length - SIZE_BYTES);
  return frame;
}

export function encodeRequest<A extends WireApi>(header: Header<A>, body: PartialRequest<A>): Buffer {
  const { flexible, request } = versionOf(header.api, encodingVersion(header.api, header.apiVersion));
  const writer = startFrame();
  writer.int16(WIRE_APIS[header.api].key);
  writer.int16(header.apiVersion);
  writer.int32(header.correlationId);
  writer.string(header.clientId, false);
  if (flexible) writer.int8(0);
  request.write(writer, body);
  return finishFrame(writer);
}

export function decodeRequest(frame: Buffer): DecodedRequest {
  const reader = new Reader(frame, MAX_REQUEST_ELEMENTS);
  const key = reader.int16();
  const apiVersion = reader.int16();
  const correlationId = reader.int32();
  const clientId = reader.string(false) ?? "";
  const api = apiWithKey.get(key);
  if (api === undefined || !isServed(api, encodingVersion(api, apiVersion))) {
    throw new UnsupportedRequest(api ?? `API ${key}`, apiVersion, clientId);
  }
  const { flexible, request } = versionOf(api, encodingVersion(api, apiVersion));
  if (flexible) reader.skipTaggedFields();
  const body = WIRE_APIS[api].request === UNUSED ? {} : request.read(reader);
  return { api, apiVersion, correlationId, clientId, body: body as WireRequestBody<WireApi> };
}

export function encodeReply<A extends WireApi>(header: Header<A>, body: PartialReply<A>): Buffer {
  const { flexible, reply } = versionOf(header.api, encodingVersion(header.api, header.apiVersion));
  const writer = startFrame();
  writer.int32(header.correlationId);
  // An ApiVersions reply has no tagged fields in its header, because the client does not yet know the reply's version.
  if (flexible && header.api !== "ApiVersions") writer.int8(0);
  reply.write(writer, body);
  return finishFrame(writer);
}

/** `header` is that of the request. */
export function decodeReply<A extends WireApi>(header: Header<A>, frame: Buffer): WireReplyBody<A> {
  const { flexible, reply } = versionOf(header.api, encodingVersion(header.api, header.apiVersion));
  const reader = new Reader(frame);
  if (reader.int32() !== header.correlationId) throw new BadFrame("A reply answers another request.");
  if (flexible && header.api !== "ApiVersions") reader.skipTaggedFields();
  return reply.read(reader) as WireReplyBody<A>;
}
