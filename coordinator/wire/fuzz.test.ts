import { gzipSync } from "node:zlib";
import lz4 from "lz4js";
import { pack } from "msgpackr";
import snappy from "snappyjs";
import { expect, test } from "vitest";
import { seededRandom } from "../../ports/random.ts";
import { Code } from "../../protocol/errors.ts";
import { API_NAMES, type Api, FetchEpoch } from "../../protocol/messages.ts";
import { WIRE_APIS } from "../../protocol/wire/apis.ts";
import { loadDecompressors } from "../../protocol/wire/compression.ts";
import { struct } from "../../protocol/wire/fields.ts";
import { FrameSplitter } from "../../protocol/wire/frame-splitter.ts";
import { decodeReply, decodeRequest, encodeReply, encodeRequest, SIZE_BYTES } from "../../protocol/wire/frames.ts";
import { BadFrame, MAX_REQUEST_ELEMENTS } from "../../protocol/wire/limits.ts";
import { decodeMsgpackRequest, msgpackBody } from "../../protocol/wire/msgpack-request.ts";
import { batchOf, randomValue, WireTestBroker, withRecordBytes, zstdFrame } from "./testing.ts";

const HEADERS = Object.entries(WIRE_APIS).flatMap(
  ([
    api,
    {
      versions: [min, max],
    },
  ]) =>
    Array.from({ length: max - min + 1 }, (_, index) => ({
      api,
      apiVersion: min + index,
      correlationId: 1,
      clientId: "c",
    })),
);

/** Leaves half of the frames undamaged, so that they reach the handlers. */
function damage(frame: Buffer, random: () => number): Buffer {
  const below = (limit: number) => Math.floor(random() * limit);
  const copy = Buffer.from(frame);
  if (random() < 0.5) return copy;
  for (let flips = below(4); flips > 0; flips--) copy[below(copy.length)] = below(256);
  return random() < 0.3 ? copy.subarray(0, below(copy.length)) : copy;
}

/** Each round serves one frame. Nothing but a BadFrame may be thrown. */
function fuzz(seed: string, round: (broker: WireTestBroker, random: () => number) => void): void {
  const [broker, random] = [new WireTestBroker(), seededRandom(seed)];
  let refused = 0;
  for (let count = 0; count < 6_000; count++) {
    try {
      round(broker, random);
    } catch (error) {
      if (!(error instanceof BadFrame)) throw error;
      refused++;
    }
    broker.clock.advance(10);
  }
  expect(refused).toBeGreaterThan(600);
  expect(refused).toBeLessThan(3_000);
}

test("every version of every message survives the codec, and is answered", () => {
  const random = seededRandom("round trip");
  for (const header of HEADERS) {
    const [body, reply] = ["request", "reply"].map((side) =>
      randomValue(struct(WIRE_APIS[header.api][side]), header.apiVersion, random),
    );
    expect(decodeRequest(encodeRequest(header, body).subarray(SIZE_BYTES))).toEqual({ ...header, body });
    expect(decodeReply(header, encodeReply(header, reply).subarray(SIZE_BYTES))).toEqual(reply);
    expect(new WireTestBroker().call(header.api, header.apiVersion, {}).reply).toBeDefined();
  }
});

test("a damaged Kafka frame is refused or served", () => {
  fuzz("kafka", (broker, random) => {
    const header = HEADERS[Math.floor(random() * HEADERS.length)];
    const body = randomValue(struct(WIRE_APIS[header.api].request), header.apiVersion, random);
    broker.callWith(damage(encodeRequest(header, body).subarray(SIZE_BYTES), random));
  });
});

test("damaged records, in any compression, are refused or stored", async () => {
  await loadDecompressors();
  const random = seededRandom("records");
  const broker = new WireTestBroker(undefined, 0, { doneTopics: ["p"] });
  const batch = batchOf(Array(3).fill({ key: "key", value: "value ".repeat(9), headers: [["name", "text"]] }));
  const plain = batch.subarray(61);
  const forms = [plain, gzipSync(plain), snappy.compress(plain), lz4.compress(plain), zstdFrame(plain)];
  for (const [compression, bytes] of forms.entries()) {
    const errors = new Set();
    for (let count = 0; count < 300; count++) {
      errors.add(broker.produce("p", withRecordBytes(batch, compression, damage(bytes, random))).errorCode);
    }
    expect(errors).toEqual(new Set([Code.NONE, Code.INVALID_RECORD]));
  }
});

function msgpackFrame(api: Api, random: () => number, fixed: object = {}): Buffer {
  const body = { ...randomValue(msgpackBody(api), WIRE_APIS[api].versions[1], random), ...fixed };
  return pack({ api, member: "m", clientId: "c", body });
}

test("a damaged msgpack frame is refused or served", () => {
  fuzz("msgpack", (broker, random) => {
    const api = API_NAMES[Math.floor(random() * API_NAMES.length)];
    broker.coordinator.handle(decodeMsgpackRequest(damage(msgpackFrame(api, random), random)), pack);
  });
});

test("so is one in the middle of a fetch session", () => {
  let moved = 0;
  const partitions = [0, 1].map((partition) => ({ partition, partitionMaxBytes: 1 }));
  fuzz("sessions", (broker, random) => {
    const connection = { fetchSession: null };
    const serve = (frame: Buffer, respond = pack) =>
      broker.coordinator.handle(decodeMsgpackRequest(frame), respond, connection)?.cancel();
    const opening = { topics: [{ topic: "a", partitions }], sessionEpoch: FetchEpoch.FULL };
    serve(pack({ api: "Fetch", member: "m", clientId: "c", body: opening }));
    const next = random() < 0.7 ? { sessionEpoch: FetchEpoch.INCREMENTAL } : {};
    serve(damage(msgpackFrame("Fetch", random, next), random), (reply) => {
      if (reply.responses?.some(({ fetchOffset, errorCode }) => fetchOffset > 0 && !errorCode)) moved++;
      return pack(reply);
    });
  });
  expect(moved).toBeGreaterThan(0);
});

test("both decoders take a request at the limit of elements, and refuse one beyond it", () => {
  const header = { api: "OffsetCommit", apiVersion: 9, correlationId: 1, clientId: "c", member: "m" };
  const decoders = [
    (body) => decodeRequest(encodeRequest(header, body).subarray(SIZE_BYTES)),
    (body) => decodeMsgpackRequest(pack({ ...header, body })),
  ];
  const commit = (count: number) => ({
    topics: [{ name: "a", partitions: Array(count).fill({ partitionIndex: 70_000, committedOffset: 2 ** 40 }) }],
  });
  for (const decode of decoders) {
    expect(decode(commit(MAX_REQUEST_ELEMENTS - 1)).body.topics).toHaveLength(1);
    expect(() => decode(commit(MAX_REQUEST_ELEMENTS))).toThrow(BadFrame);
  }
  const inUnknownField = pack({ ...header, body: {}, ballast: Array(2_000_000).fill(null) });
  expect(() => decodeMsgpackRequest(inUnknownField)).toThrow(BadFrame);
});

test("frames come out whole however the stream is cut", () => {
  const frames = HEADERS.map((header) => encodeRequest(header, {}));
  const stream = Buffer.concat(frames);
  for (const step of [1, 3, 17, 1_000]) {
    const splitter = new FrameSplitter(1_000);
    const found = [];
    for (let at = 0; at < stream.length; at += step) found.push(...splitter.push(stream.subarray(at, at + step)));
    expect(found).toEqual(frames.map((frame) => frame.subarray(SIZE_BYTES)));
  }
});
