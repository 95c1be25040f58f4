import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RecordIds, toRanges } from "./record-ids.ts";

// With this many topics, some share their three-digit hash.
const TOPICS = Array.from({ length: 300 }, (_, index) => `topic-${index}`);
const ids = new RecordIds("run", TOPICS);

test("an id is a version 4 UUID, and is found again in any text and letter case", () => {
  const positions = fc.record({
    topic: fc.constantFrom(...TOPICS),
    partition: fc.nat(99_999),
    offset: fc.integer({ min: 0, max: 2 ** 40 - 1 }),
  });
  const property = fc.property(positions, fc.string(), fc.string(), (position, before, after) => {
    const id = ids.idOf(position);
    expect(id).toMatch(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}$/);
    expect(ids.find(`${before}${id}${after}`)).toEqual([position]);
    expect(ids.find(`abc${id.toUpperCase()}123 ${id}`)).toEqual([position]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("other UUIDs, the ids of another run, and an id with one digit changed are not found", () => {
  const position = { topic: "topic-1", partition: 2, offset: 3 };
  const id = ids.idOf(position);
  const changed = Array.from(id, (digit, at) => id.slice(0, at) + (digit === "0" ? "1" : "0") + id.slice(at + 1));
  const others = Array.from({ length: 5_000 }, () => randomUUID());
  expect(ids.find([...others, ...changed, new RecordIds("earlier run", TOPICS).idOf(position)].join())).toEqual([]);
});

test("consecutive offsets merge, and a repeated one stays visible", () => {
  const at = (partition, offset) => ({ topic: "t", partition, offset });
  expect(toRanges([at(0, 4), at(1, 9), at(0, 5), at(0, 5)])).toMatchObject([
    { partition: 0, from: 4, to: 6 },
    { partition: 1, from: 9, to: 10 },
    { partition: 0, from: 5, to: 6 },
  ]);
});
