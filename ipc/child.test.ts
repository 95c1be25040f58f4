import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { readValues, valuePacker } from "./child.ts";

async function read(chunks: Buffer[]) {
  const values: unknown[] = [];
  const stream = Readable.from(chunks);
  readValues(stream, (value) => values.push(value));
  while (!stream.readableEnded) await nextTurn();
  await nextTurn();
  return values;
}

test("values of more shapes than msgpackr numbers come through, however the bytes are cut", async () => {
  const pack = valuePacker();
  const values = Array.from({ length: 900 }, (_, index) => ({ [`key${(index * 7) % 150}`]: { index }, end: Infinity }));
  const bytes = Buffer.concat(Array.from({ length: 300 }, (_, at) => pack(values.slice(3 * at, 3 * at + 3))));
  for (const size of [1, 13, 4096]) {
    const chunks = Array.from({ length: bytes.length / size + 1 }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    expect(await read(chunks)).toEqual(values);
  }
});

test("a writer that is killed in the middle of a value loses only that", async () => {
  const pack = valuePacker();
  expect(await read([pack([{ a: 1 }]), pack([{ a: "torn" }]).subarray(0, -1)])).toEqual([{ a: 1 }]);
});
