import { pack, unpack } from "msgpackr";
import { expect, test } from "vitest";
import { Code } from "../../protocol/errors.ts";
import { readBatchHeader, writeBatch } from "../../protocol/wire/record-batch.ts";
import { Store } from "../store.ts";
import { RETENTION_BYTES } from "./producers.ts";
import { WireTestBroker } from "./testing.ts";

const batch = (count: number, recordBytes = 0, producer?) =>
  writeBatch(0, Array(count).fill({ timestamp: 5, value: "v" }), recordBytes, producer);
const producing = (records, name = "p", acks = -1) => ({ acks, topicData: [{ name, partitionData: [{ records }] }] });
const produce = (broker, records, name?) =>
  broker.call("Produce", 9, producing(records, name)).reply.responses[0].partitionResponses[0];
const fetching = (topic: string, fetchOffset: number, more = {}) => ({
  maxWaitMs: 500,
  topics: [{ topic, partitions: [0, 1].map((partition) => ({ partition, fetchOffset, partitionMaxBytes: 1e6 })) }],
  ...more,
});

test("a produced batch wakes the parked fetches of real clients and of the lab's members", () => {
  const broker = new WireTestBroker();
  const real = broker.call("Fetch", 12, fetching("p", 0));
  const patient = broker.call("Fetch", 12, fetching("p", 0, { minBytes: 10_000 }));
  const own = broker.send("Fetch", fetching("p", 0));
  expect([real.reply, own.reply]).toEqual([undefined, undefined]);
  produce(broker, batch(3));
  expect(real.reply.responses[0].partitions).toMatchObject([
    { highWatermark: 3, records: batch(3) },
    { highWatermark: 0, records: { length: 0 } },
  ]);
  expect(own.reply.responses).toMatchObject([{ fetchOffset: 0, nextOffset: 3 }]);
  expect(patient.reply).toBeUndefined();
  broker.clock.advance(500);
  expect(patient.reply).toEqual(real.reply);
  expect(broker.coordinator.topics.named("p").waiters.size).toBe(0);
});

test("an idempotent producer's batch is taken once, in order, and in its newest epoch", () => {
  const broker = new WireTestBroker();
  const { producerId } = broker.call("InitProducerId", 4, { transactionalId: null }).reply;
  const send = (producerEpoch: number, baseSequence: number) => {
    const { errorCode, baseOffset } = produce(broker, batch(2, 0, { producerId, producerEpoch, baseSequence }));
    return errorCode === Code.NONE ? `at ${baseOffset}` : errorCode;
  };
  expect([send(0, 0), send(0, 2), send(0, 0), send(0, 5), send(1, 4), send(1, 0), send(0, 4)]).toEqual([
    ...["at 0", "at 2", "at 0", Code.OUT_OF_ORDER_SEQUENCE_NUMBER, Code.OUT_OF_ORDER_SEQUENCE_NUMBER],
    ...["at 4", Code.INVALID_PRODUCER_EPOCH],
  ]);
});

test("a damaged or oversized batch is refused, as is any batch for a generated topic", () => {
  const broker = new WireTestBroker();
  expect(produce(broker, batch(1).fill(9, 62, 63)).errorCode).toBe(Code.CORRUPT_MESSAGE);
  expect(produce(broker, batch(1).subarray(0, -1)).errorCode).toBe(Code.INVALID_RECORD);
  expect(produce(broker, batch(1, 2 ** 21)).errorCode).toBe(Code.MESSAGE_TOO_LARGE);
  expect(produce(broker, batch(1), "a").errorCode).toBe(Code.INVALID_TOPIC_EXCEPTION);
  expect(["p", "a"].map((name) => broker.call("Produce", 3, producing(batch(1), name, 0)).reply)).toEqual([
    "no-reply",
    "disconnect",
  ]);
});

test("retention drops the oldest batches", () => {
  const broker = new WireTestBroker();
  const large = batch(1, 1e6);
  const fits = Math.floor(RETENTION_BYTES / 1e6);
  for (let count = 0; count < fits + 3; count++) produce(broker, large);
  const earliest = { topics: [{ name: "p", partitions: [{ timestamp: -2 }] }] };
  expect(broker.call("ListOffsets", 6, earliest).reply.topics[0].partitions[0].offset).toBe(3);
  const first = (offset: number) => broker.call("Fetch", 4, fetching("p", offset)).reply.responses[0].partitions[0];
  expect(first(2).errorCode).toBe(Code.OFFSET_OUT_OF_RANGE);
  expect(first(3).records.readBigInt64BE(0)).toBe(3n);
});

test("created topics, produced batches, retention and producers' sequences survive a restart", () => {
  const before = new WireTestBroker();
  const fits = Math.floor(RETENTION_BYTES / 1e6);
  const large = batch(1, 1e6);
  for (let count = 0; count < fits + 3; count++) produce(before, large);
  const last = batch(2, 0, { producerId: 5, producerEpoch: 0, baseSequence: 0 });
  produce(before, last);

  const store = new Store();
  for (const record of before.coordinator.topics.store.snapshot()) store.write(unpack(pack(record)));
  const after = new WireTestBroker(store, 1);
  const read = (broker) => broker.call("Fetch", 12, fetching("p", fits + 3)).reply.responses[0].partitions[0];
  expect(read(after)).toEqual(read(before));
  expect(read(after)).toMatchObject({ logStartOffset: 3, highWatermark: fits + 5 });
  expect([produce(after, last).baseOffset, produce(after, large)]).toMatchObject([
    fits + 3,
    { baseOffset: fits + 5, logStartOffset: 4 },
  ]);
});

test("generated records keep to the fetch's byte limit, and can be found by time", () => {
  const broker = new WireTestBroker();
  const [first, second] = broker.call("Fetch", 11, fetching("a", 40, { maxBytes: 10_000 })).reply.responses[0]
    .partitions;
  expect(readBatchHeader(first.records)).toMatchObject({ count: 10 });
  expect(String(first.records)).toContain('{"topic":"a","partition":0,"offset":49}');
  expect(second).toMatchObject({ highWatermark: 100, records: { length: 0 } });

  broker.coordinator.command({ do: "change-topic", topic: "a", atMs: 0, partitions: 4, rate: 40 });
  broker.clock.advance(5_000);
  const partitions = [1_950, 9_000].map((ms) => ({ timestamp: 1e12 + ms }));
  const found = broker.call("ListOffsets", 6, { topics: [{ name: "a", partitions }] }).reply.topics[0].partitions;
  expect(found.map(({ offset }) => offset)).toEqual([119, -1]);
});

test("deliveries are merged, and a first fetch is reported once per grant", () => {
  const { deliveries, events, clock, coordinator } = new WireTestBroker();
  const partitions = [{ topic: "a", partitions: [1] }];
  const range = (from: number, to: number) => ({ topic: "a", partition: 1, from, to });
  events.length = 0;
  deliveries.observe({ type: "granted", group: "g", grants: [{ member: "m", memberId: "id", epoch: 1, partitions }] });
  for (const from of [5, 10, 5]) {
    deliveries.fetching("m", fetching("a", from).topics, coordinator.offsets);
    deliveries.add("m", [range(from, from + 5)], 100);
  }
  clock.advance(100);
  expect(events).toEqual([
    {
      type: "fetch-started",
      group: "g",
      member: "m",
      positions: [{ topic: "a", partition: 1, from: 5, committed: -1 }],
    },
    { type: "delivered", member: "m", startMs: 0, ranges: [range(5, 15), range(5, 10)] },
  ]);
});

test("a client that is too new is told the versions in the oldest form", () => {
  const { errorCode, apiKeys } = new WireTestBroker().call("ApiVersions", 99, {}).reply;
  expect(errorCode).toBe(Code.UNSUPPORTED_VERSION);
  expect(apiKeys).toContainEqual({ apiKey: 18, minVersion: 0, maxVersion: 4 });
});
