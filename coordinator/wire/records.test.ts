import { expect, test } from "vitest";
import { Code } from "../../protocol/errors.ts";
import { readBatchHeader } from "../../protocol/wire/record-batch.ts";
import { batchOf, WireTestBroker } from "./testing.ts";

const batch = (count: number, recordBytes = 1, producer?) =>
  batchOf(Array(count).fill({ value: "v".repeat(recordBytes) }), producer);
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
    const { errorCode, baseOffset } = produce(broker, batch(2, 1, { producerId, producerEpoch, baseSequence }));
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

test("a fetch takes whole batches within its limits, and a search by time finds the batch", () => {
  const broker = new WireTestBroker();
  const batches = [10, 30, 20, 40].map((timestamp) => batchOf(Array(2).fill({ timestamp, value: "v".repeat(500) })));
  for (const each of batches) produce(broker, each);
  const size = batches[0].length;
  const read = (offset: number, maxBytes: number) => {
    const { records } = broker.call("Fetch", 12, fetching("p", offset, { maxBytes })).reply.responses[0].partitions[0];
    return [Number(records.readBigInt64BE(0)), records.length / size];
  };
  expect([read(0, 1), read(3, 2 * size), read(3, 2 * size - 1), read(5, 1e6)]).toEqual([
    [0, 1],
    [2, 2],
    [2, 1],
    [4, 2],
  ]);
  const partitions = [0, 11, 30, 31, 41].map((timestamp) => ({ timestamp }));
  const found = broker.call("ListOffsets", 6, { topics: [{ name: "p", partitions }] }).reply.topics[0].partitions;
  expect(found.map(({ offset }) => offset)).toEqual([0, 2, 2, 6, -1]);
});

test("generated records keep to the fetch's byte limit, and can be found by time", () => {
  const broker = new WireTestBroker();
  const [first, second] = broker.call("Fetch", 11, fetching("a", 40, { maxBytes: 10_000 })).reply.responses[0]
    .partitions;
  expect(readBatchHeader(first.records)).toMatchObject({ count: 9 });
  expect(first.records.length).toBeLessThanOrEqual(10_000);
  expect(String(first.records)).toContain('{"topic":"a","partition":0,"offset":48}');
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
    deliveries.fetching(
      "m",
      fetching("a", from).topics,
      (group, topic, partition) => coordinator.offsets.committed(group, topic)(partition).committedOffset,
    );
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
  expect(apiKeys).toContainEqual({ apiKey: 0, minVersion: 0, maxVersion: 12 });
  expect(apiKeys).toContainEqual({ apiKey: 18, minVersion: 0, maxVersion: 4 });
});
