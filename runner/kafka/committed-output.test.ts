import { expect, test } from "vitest";
import { positionsOf, RecordIds } from "../../model/record-ids.ts";
import { emptyTopic } from "../../model/scenario.ts";
import { fetchedBatches } from "../../protocol/wire/fetched-batches.ts";
import { writeBatch } from "../../protocol/wire/record-batch.ts";
import { CommittedOutput } from "./committed-output.ts";

const ATTRIBUTES_LOW_BYTE = 22;
const ids = new RecordIds("run", ["orders"]);

/** One partition, to which several producers write. */
class Log {
  nowMs = 0;
  readonly done = [];
  readonly unused = [];
  readonly output = new CommittedOutput(
    [{ ...emptyTopic("orders", 1), records: [] }],
    ["invoices"],
    "run",
    { nowMs: () => this.nowMs },
    {
      produced: ({ member, ids }, atMs) =>
        this.done.push([member, [...positionsOf(ids)].map(({ offset }) => offset), atMs]),
      unused: ({ from, to }) => this.unused.push([from, to]),
    },
  );
  #end = 0;

  constructor(private readonly topic: string) {}

  write(producerId: number, orders: number[], { member = `w-${producerId}`, attributes = 0x10 } = {}) {
    if (member) this.output.appended({ member, topic: this.topic, partition: 0, baseOffset: this.#end });
    const keys = orders.map((offset) => ids.idOf({ topic: "orders", partition: 0, offset }));
    this.#append(producerId, keys, attributes);
  }

  endTransaction(producerId: number, outcome: "abort" | "commit") {
    this.#append(producerId, [outcome === "commit" ? "\0\0\0\x01" : "\0\0\0\0"], 0x30);
  }

  #append(producerId: number, keys: string[], attributes: number) {
    this.nowMs += 10;
    const records = keys.map((key) => ({ timestamp: 0, key, value: null, headers: [] }));
    const { bytes } = writeBatch(this.#end, records, Infinity, { producerId, producerEpoch: 0, baseSequence: 0 });
    bytes[ATTRIBUTES_LOW_BYTE] = attributes;
    this.#end += keys.length;
    // A broker may end its reply with a part of the next batch.
    for (const batch of fetchedBatches(Buffer.concat([bytes, bytes.subarray(0, -1)])))
      this.output.add(this.topic, 0, batch);
    this.output.releaseUntil(this.nowMs);
  }
}

test("a record is done when its transaction commits, even behind another producer's open one", () => {
  const log = new Log("invoices");
  log.write(1, [0, 1]);
  log.write(2, [5]);
  log.write(2, [6]);
  expect(log.done).toEqual([]);
  log.endTransaction(2, "commit");
  expect(log.done).toEqual([
    ["w-2", [5], 40],
    ["w-2", [6], 40],
  ]);
  expect(log.output.uncommitted()).toEqual([{ ids: [{ topic: "orders", partition: 0, from: 0, to: 2 }] }]);
});

test("an aborted transaction is no duplicate", () => {
  const log = new Log("invoices");
  log.write(1, [0, 1]);
  log.endTransaction(1, "abort");
  log.write(1, [0, 1]);
  log.endTransaction(1, "commit");
  expect([log.done, log.output.uncommitted()]).toEqual([[["w-1", [0, 1], 40]], []]);
});

test("a batch whose writer the gateway never names is passed on a little later, with its own time", () => {
  const log = new Log("invoices");
  log.write(-1, [3], { member: "", attributes: 0 });
  expect([log.done, log.output.holdsFrom(10)]).toEqual([[], true]);
  log.output.releaseUntil(500);
  expect(log.done).toEqual([["", [3], 10]]);
});

test("in an input topic, markers and aborted records are offsets that need no processing", () => {
  const log = new Log("payments");
  log.write(1, [0, 1]);
  log.endTransaction(1, "commit");
  log.write(1, [2, 3]);
  log.endTransaction(1, "abort");
  expect(log.unused).toEqual([
    [2, 3],
    [3, 5],
    [5, 6],
  ]);
});
