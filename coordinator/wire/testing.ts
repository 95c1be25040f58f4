import crc32c from "crc-32/crc32c.js";
import type { CoordinatorSpec } from "../../model/control.ts";
import type { Random } from "../../ports/ports.ts";
import type { PartialRequest, WireApi, WireReplyBody } from "../../protocol/wire/apis.ts";
import type { Field } from "../../protocol/wire/fields.ts";
import { decodeReply, decodeRequest, encodeReply, encodeRequest, SIZE_BYTES } from "../../protocol/wire/frames.ts";
import { type TextRecord, writeBatch } from "../../protocol/wire/record-batch.ts";
import { type LogFiles, Store } from "../store.ts";
import { TestBroker } from "../testing.ts";
import { Deliveries } from "./deliveries.ts";
import { RefusalLog } from "./refusal-log.ts";
import type { WirePorts } from "./request.ts";
import { WireHandlers } from "./wire-handlers.ts";

const ADDRESS = { host: "localhost", port: 9092 };

export function batchOf(records: Partial<TextRecord>[], producer?: Parameters<typeof writeBatch>[3]): Buffer {
  const whole = records.map((record) => ({ timestamp: 5, key: null, value: null, headers: [], ...record }));
  return writeBatch(0, whole, Infinity, producer).bytes;
}

/** The same batch with other bytes in place of its records, and a checksum that fits them. */
export function withRecordBytes(batch: Buffer, compression: number, bytes: Uint8Array): Buffer {
  const changed = Buffer.concat([batch.subarray(0, 61), bytes]);
  changed.writeInt32BE(changed.length - 12, 8);
  changed.writeInt16BE(compression, 21);
  changed.writeInt32BE(crc32c.buf(changed.subarray(21)), 17);
  return changed;
}

/** A zstd frame that holds `bytes` uncompressed, followed by `zeroBlocks` times 128 KiB of zeros. */
export function zstdFrame(bytes: Buffer, zeroBlocks = 0): Buffer {
  const block = (type: number, size: number, isLast: boolean): Buffer => {
    const header = Buffer.alloc(3);
    header.writeUIntLE(8 * size + 2 * type + Number(isLast), 0, 3);
    return header;
  };
  const zeros = Array(zeroBlocks).fill(Buffer.concat([block(1, 2 ** 17, false), Buffer.of(0)]));
  const start = Buffer.from("28b52ffd0058", "hex");
  return Buffer.concat([start, block(0, bytes.length, false), bytes, ...zeros, block(0, 0, true)]);
}

function filesInMemory(): LogFiles {
  const files = new Map<string, Buffer>();
  const content = (name: string): Buffer => files.get(name) ?? Buffer.alloc(0);
  return {
    write: (name, position, bytes) => files.set(name, Buffer.concat([content(name).subarray(0, position), bytes])),
    read: (name, position, length) => content(name).subarray(position, position + length),
    remove: (name) => files.delete(name),
  };
}

/** The test broker behind Kafka's codec, with an empty topic `p` of two partitions. */
export class WireTestBroker extends TestBroker {
  readonly #ports: WirePorts = {
    clock: this.clock,
    wallTimeMs: () => 1e12,
    report: (event) => this.events.push(event),
  };
  readonly deliveries = new Deliveries(this.#ports);
  readonly refusals = new RefusalLog(this.#ports.report);
  readonly #handlers = new WireHandlers(this.coordinator, this.#ports, this.deliveries, this.refusals);

  constructor(store = new Store(filesInMemory()), incarnation = 0, spec: Partial<CoordinatorSpec> = {}) {
    super({}, store, incarnation, spec);
    if (incarnation > 0) return;
    this.call("CreateTopics", 7, { topics: [{ name: "p", numPartitions: 2, replicationFactor: 1 }] });
  }

  /** `reply` is undefined for as long as the request is parked. */
  call<A extends WireApi>(api: A, apiVersion: number, body: PartialRequest<A>): { reply?: WireReplyBody<A> | string } {
    return this.callWith(
      encodeRequest({ api, apiVersion, correlationId: 7, clientId: "c" }, body).subarray(SIZE_BYTES),
    );
  }

  produce(name: string, records: Buffer, index = 0): { errorCode: number; baseOffset: number } | undefined {
    const { reply } = this.call("Produce", 9, { acks: -1, topicData: [{ name, partitionData: [{ index, records }] }] });
    return (reply as WireReplyBody<"Produce">).responses[0]?.partitionResponses[0];
  }

  fetch(topic: string, partition: number, fetchOffset: number, partitionMaxBytes = 1e6) {
    const { reply } = this.call("Fetch", 12, {
      topics: [{ topic, partitions: [{ partition, fetchOffset, partitionMaxBytes }] }],
    });
    return (reply as WireReplyBody<"Fetch">).responses[0]?.partitions[0];
  }

  eventsOf(type: string): unknown[] {
    return this.events.filter((event) => event.type === type);
  }

  callWith<Reply>(frame: Buffer): { reply?: Reply | string } {
    const call: { reply?: Reply | string } = {};
    const advertised = () => ({ data: ADDRESS, coordinator: ADDRESS });
    this.#handlers.handle({ ...decodeRequest(frame), member: "m", advertised }, ({ request, body }) => {
      call.reply =
        typeof body === "string"
          ? body
          : (decodeReply(request, encodeReply(request, body).subarray(SIZE_BYTES)) as Reply);
    });
    this.clock.advance(0);
    return call;
  }
}

/** A random value for a field. There are few choices, so that requests often name existing topics and the same groups. */
export function randomValue(field: Field<unknown>, version: number, random: Random): unknown {
  const pick = <Value>(...values: Value[]): Value => values[Math.floor(random() * values.length)] as Value;
  const { type } = field;
  if (!field.isIn(version)) return field.defaultValue;
  if (version >= field.nullableFrom && random() < 0.3) return null;
  switch (type.kind) {
    case "struct":
      return Object.fromEntries(
        Object.entries(type.shape).map(([name, each]) => [name, randomValue(each, version, random)]),
      );
    case "array":
      return Array.from({ length: pick(0, 1, 1, 2) }, () => randomValue(type.element, version, random));
    case "string":
      return pick("", "", "a", "p", "consumer", "é".repeat(70));
    case "bytes":
      return new Uint8Array(pick(0, 3, 200)).fill(pick(0, 255));
    case "records":
      return Buffer.alloc(pick(0, 70));
    case "uuid":
      return pick(field.defaultValue, "00112233-4455-6677-8899-aabbccddeeff");
    case "bool":
      return random() < 0.5;
    case "uint16":
    case "float64":
      return pick(0, 1, 65_535);
    default: {
      const limit = 2 ** { int8: 7, int16: 15, int32: 31, int64: 53 }[type.kind];
      return pick(0, 0, 1, -1, -2, 10_000 % limit, limit - 1, -limit);
    }
  }
}
