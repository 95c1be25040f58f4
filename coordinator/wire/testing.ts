import type { Random } from "../../ports/ports.ts";
import type { PartialRequest, WireApi, WireReplyBody } from "../../protocol/wire/apis.ts";
import type { Field } from "../../protocol/wire/fields.ts";
import { decodeReply, decodeRequest, encodeReply, encodeRequest, SIZE_BYTES } from "../../protocol/wire/frames.ts";
import { Store } from "../store.ts";
import { TestBroker } from "../testing.ts";
import { Deliveries } from "./deliveries.ts";
import type { WirePorts } from "./request.ts";
import { WireHandlers } from "./wire-handlers.ts";

const ADDRESS = { host: "localhost", port: 9092 };

/** The test broker behind Kafka's codec, with an empty topic `p` of two partitions. */
export class WireTestBroker extends TestBroker {
  readonly #ports: WirePorts = {
    clock: this.clock,
    wallTimeMs: () => 1e12,
    report: (event) => this.events.push(event),
  };
  readonly deliveries = new Deliveries(this.#ports);
  readonly #handlers = new WireHandlers(this.coordinator, this.#ports, this.deliveries);

  constructor(store = new Store(), incarnation = 0) {
    super({}, store, incarnation);
    this.call("CreateTopics", 7, { topics: [{ name: "p", numPartitions: 2, replicationFactor: 1 }] });
  }

  /** `reply` is undefined for as long as the request is parked. */
  call<A extends WireApi>(api: A, apiVersion: number, body: PartialRequest<A>): { reply?: WireReplyBody<A> | string } {
    return this.callWith(
      encodeRequest({ api, apiVersion, correlationId: 7, clientId: "c" }, body).subarray(SIZE_BYTES),
    );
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
    default: {
      const limit = 2 ** { int8: 7, int16: 15, int32: 31, int64: 53 }[type.kind];
      return pick(0, 0, 1, -1, -2, 10_000 % limit, limit - 1, -limit);
    }
  }
}
