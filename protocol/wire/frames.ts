// Encodes and decodes whole messages. An encoder's output starts with the frame's size. A decoder's input does not.
import {
  KAFKA_APIS,
  type KafkaApi,
  type PartialReply,
  type PartialRequest,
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

export interface Header<A extends KafkaApi = WireApi> {
  api: A;
  apiVersion: number;
  correlationId: number;
  clientId: string;
}

export interface DecodedRequest<A extends KafkaApi = WireApi> extends Header<A> {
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

const API_NAMES = Object.keys(KAFKA_APIS) as KafkaApi[];
const apiWithKey = new Map(API_NAMES.map((api) => [KAFKA_APIS[api].key, api]));
const compiled = new Map<KafkaApi, VersionCodecs[]>(API_NAMES.map((api) => [api, []]));

/** Whether the Kafka listener answers this version. */
export function isServed(api: KafkaApi, version: number): boolean {
  const [min, max] = KAFKA_APIS[api].versions;
  return api in WIRE_APIS && version >= min && version <= max;
}

export function highestKnownVersion(api: KafkaApi): number {
  const table: ApiTable = KAFKA_APIS[api];
  return table.knownUpTo ?? table.versions[1];
}

/** Whether the lab can encode and decode this version. */
export function isKnown(api: KafkaApi, version: number): boolean {
  return version >= KAFKA_APIS[api].versions[0] && version <= highestKnownVersion(api);
}

export function apiOfKey(key: number): KafkaApi | undefined {
  return apiWithKey.get(key);
}

function versionOf(api: KafkaApi, version: number): VersionCodecs {
  const versions = compiled.get(api) as VersionCodecs[];
  const known = versions[version];
  if (known) return known;
  if (!isKnown(api, version)) throw new BadFrame(`The lab does not speak version ${version} of ${api}.`);
  const table: ApiTable = KAFKA_APIS[api];
  const flexible = version >= table.flexibleFrom;
  versions[version] = {
    flexible,
    request: compile(struct(table.request), version, flexible),
    reply: compile(struct(table.reply), version, flexible),
  };
  return versions[version];
}

/** An ApiVersions request of an unsupported version is answered in version 0, which every client can read. */
function encodingVersion(api: KafkaApi, version: number): number {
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

export function encodeRequest<A extends KafkaApi>(header: Header<A>, body: PartialRequest<A>): Buffer {
  const { flexible, request } = versionOf(header.api, encodingVersion(header.api, header.apiVersion));
  const writer = startFrame();
  writer.int16(KAFKA_APIS[header.api].key);
  writer.int16(header.apiVersion);
  writer.int32(header.correlationId);
  writer.string(header.clientId, false);
  if (flexible) writer.int8(0);
  request.write(writer, body);
  return finishFrame(writer);
}

/** Decodes a request that the Kafka listener answers. */
export function decodeRequest(frame: Buffer): DecodedRequest {
  return decodeRequestIf(isServed, frame) as DecodedRequest;
}

/** Decodes a request of any API and version that the lab has a table for. */
export function decodeKnownRequest(frame: Buffer): DecodedRequest<KafkaApi> {
  return decodeRequestIf(isKnown, frame);
}

function decodeRequestIf(accepts: typeof isKnown, frame: Buffer): DecodedRequest<KafkaApi> {
  const reader = new Reader(frame, MAX_REQUEST_ELEMENTS);
  const key = reader.int16();
  const apiVersion = reader.int16();
  const correlationId = reader.int32();
  const clientId = reader.string(false) ?? "";
  const api = apiWithKey.get(key);
  if (api === undefined || !accepts(api, encodingVersion(api, apiVersion))) {
    throw new UnsupportedRequest(api ?? `API ${key}`, apiVersion, clientId);
  }
  const { flexible, request } = versionOf(api, encodingVersion(api, apiVersion));
  if (flexible) reader.skipTaggedFields();
  const body = KAFKA_APIS[api].request === UNUSED ? {} : request.read(reader);
  return { api, apiVersion, correlationId, clientId, body: body as WireRequestBody<KafkaApi> };
}

export function encodeReply<A extends KafkaApi>(header: Header<A>, body: PartialReply<A>): Buffer {
  const { flexible, reply } = versionOf(header.api, encodingVersion(header.api, header.apiVersion));
  const writer = startFrame();
  writer.int32(header.correlationId);
  // An ApiVersions reply has no tagged fields in its header, because the client does not yet know the reply's version.
  if (flexible && header.api !== "ApiVersions") writer.int8(0);
  reply.write(writer, body);
  return finishFrame(writer);
}

/** `header` is that of the request. With `keepTaggedFields`, encoding the result gives the same fields again. */
export function decodeReply<A extends KafkaApi>(
  header: Header<A>,
  frame: Buffer,
  keepTaggedFields = false,
): WireReplyBody<A> {
  const { flexible, reply } = versionOf(header.api, encodingVersion(header.api, header.apiVersion));
  const reader = new Reader(frame, Infinity, keepTaggedFields);
  if (reader.int32() !== header.correlationId) throw new BadFrame("A reply answers another request.");
  if (flexible && header.api !== "ApiVersions") reader.skipTaggedFields();
  return reply.read(reader) as WireReplyBody<A>;
}
