import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import lz4 from "lz4js";
import snappy from "snappyjs";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { RecordIds } from "../../model/record-ids.ts";
import { emptyTopic } from "../../model/scenario.ts";
import { Code } from "../../protocol/errors.ts";
import { loadDecompressors } from "../../protocol/wire/compression.ts";
import { MAX_DECOMPRESSED_BYTES } from "../../protocol/wire/limits.ts";
import { LabFailure } from "../../util/failures.ts";
import { DiskLogFiles } from "../log-files.ts";
import { Store } from "../store.ts";
import { openStoreFile } from "../store-file.ts";
import { batchOf, WireTestBroker, withRecordBytes, zstdFrame } from "./testing.ts";

const orders = { ...emptyTopic("orders", 2), backlog: 10, records: [{ key: null, value: "", headers: [] }] };
const SPEC = { runId: "run", doneTopics: ["p"], topics: [orders] };
const id = (offset: number, runId = "run") => new RecordIds(runId, []).idOf({ topic: "orders", partition: 1, offset });
const range = (from: number, to: number) => ({ topic: "orders", partition: 1, from, to });
const sequenced = (baseSequence: number) => ({ producerId: 5, producerEpoch: 0, baseSequence });

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "produced-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

function xerial(bytes: Buffer) {
  const blocks = [bytes.subarray(0, 50), bytes.subarray(50)].map((part) => snappy.compress(part));
  const length = (block) => Buffer.from(block.length.toString(16).padStart(8, "0"), "hex");
  const header = Buffer.from("82534e41505059000000000100000001", "hex");
  return Buffer.concat([header, ...blocks.flatMap((block) => [length(block), block])]);
}

beforeAll(loadDecompressors);

test.for([
  ["no compression", 0, (bytes) => bytes],
  ["gzip", 1, gzipSync],
  ["raw snappy", 2, snappy.compress],
  ["xerial snappy", 2, xerial],
  ["lz4", 3, lz4.compress],
  ["zstd", 4, zstdFrame],
])("ids are found in keys, values and headers, once for each record: %s", ([, compression, compress]) => {
  const broker = new WireTestBroker(undefined, 0, SPEC);
  const batch = batchOf([
    { key: id(0), value: `{"order":"${id(0)}"}` },
    { value: `\u0000é${id(1)}${id(2)}` },
    { value: id(3, "another run"), headers: [["empty", null]] },
    { headers: [["original", id(2)]] },
  ]);
  broker.produce("p", withRecordBytes(batch, compression, compress(batch.subarray(61))), 1);
  const report = {
    sequence: 1,
    member: "m",
    topic: "p",
    partition: 1,
    from: 0,
    to: 4,
    ids: [range(0, 3), range(2, 3)],
  };
  expect(broker.eventsOf("batch-produced")).toEqual([{ type: "batch-produced", ...report }]);
});

test.for([
  ["gzip", 1, (bytes) => gzipSync(bytes, { level: 1 })],
  ["lz4", 3, lz4.compress],
  ["zstd", 4, (bytes) => zstdFrame(bytes.subarray(0, 20), Math.ceil(bytes.length / 2 ** 17))],
])("a batch that expands beyond the limit is refused, and the lab says so: %s", ([, compression, compress]) => {
  const broker = new WireTestBroker(undefined, 0, SPEC);
  const batch = batchOf([{ value: "\0".repeat(MAX_DECOMPRESSED_BYTES) }]);
  const { errorCode } = broker.produce("p", withRecordBytes(batch, compression, compress(batch.subarray(61))));
  expect(errorCode).toBe(Code.INVALID_RECORD);
  expect(broker.eventsOf("request-refused")).toMatchObject([{ api: "Produce", subject: "p", byLab: true }]);
  expect(broker.fetch("p", 0, 0).highWatermark).toBe(0);
});

test("a topic with `id: key` reports its keys, and then a done topic reports its texts", () => {
  const broker = new WireTestBroker(undefined, 0, { ...SPEC, topics: [{ ...emptyTopic("fed", 1), id: "key" }] });
  broker.produce("fed", batchOf([{ key: "first" }]));
  broker.produce("fed", batchOf([{ key: "zürich" }, { key: null }]));
  broker.produce("p", batchOf([{ value: "sent zürich", headers: [["name", "text"]] }]));
  expect(broker.eventsOf("batch-produced")).toMatchObject([
    { topic: "fed", from: 0, keys: ["first"] },
    { topic: "fed", from: 1, keys: ["zürich", null] },
    { topic: "p", texts: ["\nsent zürich\ntext"] },
  ]);
});

test("a retry is stored and reported once, also after a restart, which repeats only the last report", () => {
  const path = join(scratch(), "store");
  const before = new WireTestBroker(openStoreFile(path), 0, SPEC);
  const batches = [0, 1, 2].map((offset) => batchOf([{ value: id(offset) }], sequenced(offset)));
  for (const index of [0, 1, 0, 1]) before.produce("p", batches[index]);
  expect(before.eventsOf("batch-produced")).toMatchObject([{ sequence: 1 }, { sequence: 2, ids: [range(1, 2)] }]);

  const after = new WireTestBroker(openStoreFile(path), 1, SPEC);
  expect([1, 2].map((index) => after.produce("p", batches[index]).baseOffset)).toEqual([1, 2]);
  expect(after.eventsOf("batch-produced")).toMatchObject([before.eventsOf("batch-produced")[1], { sequence: 3 }]);
});

test("80 MB of batches are all there after a restart, and deleting their topic removes the files", () => {
  const path = join(scratch(), "store");
  const before = new WireTestBroker(openStoreFile(path));
  const large = batchOf([{ value: "v".repeat(1e6) }]);
  for (let count = 0; count < 80; count++) before.produce("p", large, count % 2);

  const after = new WireTestBroker(openStoreFile(path), 1);
  for (const partition of [0, 1]) {
    for (let offset = 0; offset < 40; offset++) {
      const { records, logStartOffset } = after.fetch("p", partition, offset);
      const intact = records.subarray(8).equals(large.subarray(8));
      expect([logStartOffset, Number(records.readBigInt64BE(0)), intact]).toEqual([0, offset, true]);
    }
  }
  after.call("DeleteTopics", 5, { topicNames: ["p"] });
  expect(readdirSync(`${path}-logs`)).toEqual([]);
});

test("a batch that was written but never acknowledged is overwritten after a restart", () => {
  const path = join(scratch(), "store");
  const store = openStoreFile(path);
  const before = new WireTestBroker(store);
  const [first, lost, next] = ["first", "lost ".repeat(50), "next"].map((value) => batchOf([{ value }]));
  before.produce("p", first);
  store.persist = () => {};
  before.produce("p", lost);

  const after = new WireTestBroker(openStoreFile(path), 1);
  expect(after.produce("p", next).baseOffset).toBe(1);
  expect(after.fetch("p", 0, 1).records.subarray(8)).toEqual(next.subarray(8));
});

test("the limit, which also holds after a restart, and a failed write are the lab's own failures", () => {
  const folder = scratch();
  const brokerOn = (files) => new WireTestBroker(new Store(files));
  const batch = batchOf([{ value: "v".repeat(600) }]);
  brokerOn(new DiskLogFiles(folder, 1_000)).produce("p", batch);
  expect(() => brokerOn(new DiskLogFiles(folder, 1_000)).produce("p", batch, 1)).toThrow(/cannot keep more than/);

  const broker = brokerOn(new DiskLogFiles(join(folder, "gone")));
  rmSync(join(folder, "gone"), { recursive: true });
  expect(() => broker.produce("p", batch)).toThrow(LabFailure);
});
