// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These are the placeholders of a records file.
import { expect, test } from "vitest";
import { RecordIds } from "../../model/record-ids.ts";
import { emptyTopic } from "../../model/scenario.ts";
import { readRecords } from "../../protocol/wire/batch-records.ts";
import { readBatchHeader } from "../../protocol/wire/record-batch.ts";
import { WireTestBroker } from "./testing.ts";

function brokerWith(templates, topic = {}, store?, incarnation = 0) {
  const records = templates.map((template) => ({ key: null, value: null, headers: [], ...template }));
  const topics = [{ ...emptyTopic("t", 3), backlog: 30, records, ...topic }];
  return new WireTestBroker(store, incarnation, { runId: "run", topics });
}

function read(broker, partition: number, maxBytes?: number) {
  const { records } = broker.fetch("t", partition, 0, maxBytes);
  return Array.from(records.length ? readRecords(records, readBatchHeader(records)) : [], (record) => ({
    key: record.key?.toString() ?? null,
    value: record.value?.toString() ?? null,
    headers: record.headerValues.map(String),
  }));
}

test("templates are served in a cycle, with their placeholders filled in", () => {
  const broker = brokerWith([
    { key: "${id}", value: '{"id":"${id}","n":${n},"price":"€ $& ${other}"}', headers: [["trace", "t-${id}"]] },
    { key: "gone-${n}" },
  ]);
  const id = new RecordIds("run", []).idOf({ topic: "t", partition: 0, offset: 2 });
  expect(read(broker, 0).slice(1, 3)).toEqual([
    { key: "gone-4", value: null, headers: [] },
    { key: id, value: `{"id":"${id}","n":7,"price":"€ $& \${other}"}`, headers: [`t-${id}`] },
  ]);
});

test("a fixed key stays in one partition, unless another would have no records", () => {
  const keysIn = (keys) => {
    const broker = brokerWith(keys.map((key) => ({ key })));
    return [0, 1, 2].map((partition) => [...new Set(read(broker, partition).map(({ key }) => key))].sort());
  };
  expect(keysIn(["d", "a", "b", "a", "c"])).toEqual([["a", "d"], ["b"], ["c"]]);
  expect(keysIn(["a", null])).toEqual([["a", null], [null], [null]]);
  expect(keysIn(["a", "b"])).toEqual([["a"], ["b"], ["a"]]);
});

test("a fetch keeps to its limit by the records' real sizes, and always gets one record", () => {
  const broker = brokerWith([{ value: "é".repeat(2_000) }, { value: "small" }], { recordBytes: 1 });
  expect([1, 8_000, 8_200].map((maxBytes) => read(broker, 0, maxBytes).length)).toEqual([1, 2, 4]);
});

test("running numbers stay unique and unchanged when partitions are added, and after a restart", () => {
  const start = (store?, incarnation?) => brokerWith([{ value: "${n}" }], { backlog: 10, rate: 7 }, store, incarnation);
  const broker = start();
  const numbers = (from, partitions: number) =>
    Array.from({ length: partitions }, (_, partition) => read(from, partition).map(({ value }) => Number(value)));
  let served = [];
  for (const count of [3, 4, 9]) {
    broker.call("CreatePartitions", 3, { topics: [{ name: "t", count, assignments: null }] });
    broker.clock.advance(4_321);
    const now = numbers(broker, count);
    expect(served.map((before, partition) => now[partition].slice(0, before.length))).toEqual(served);
    expect(new Set(now.flat()).size).toBe(now.flat().length);
    served = now;
  }
  expect(served.flat().length).toBeGreaterThan(90);
  expect(Math.max(...served.flat())).toBeLessThan(130);

  const restarted = start(broker.coordinator.topics.store, 1);
  restarted.clock.advance(broker.clock.nowMs());
  expect(numbers(restarted, 9)).toEqual(served);
});
