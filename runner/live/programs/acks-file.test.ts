import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { AcksFile, rangesOf } from "./acks-file.ts";

const line = (offset: unknown): string => JSON.stringify({ topic: "t", partition: 0, offset });

test("acks are read across torn, foreign and unfinished lines", () => {
  const folder = mkdtempSync(join(tmpdir(), "acks-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = new AcksFile(join(folder, "acks"));
  const after = (text: string, last = false): number[] => {
    appendFileSync(file.path, text);
    return file.read(last).map(({ offset }) => offset);
  };
  expect(after(`${line(1)}\r\n${line("2")}\n${line(34).slice(0, -2)}`)).toEqual([1, 2]);
  expect(after(`4}\nhello\n\nnull\n${line(-1)}\n${line(1.5)}\n${line(null)}\n`)).toEqual([34]);
  expect(after(`{"topic":"t","par${line(5)}\n${line(6)}`)).toEqual([5]);
  expect(after("", true)).toEqual([6]);
  expect(file.ignored).toEqual({ lines: 5, first: "hello" });
});

test("a record that was finished twice is counted twice", () => {
  const ranges = rangesOf([2, 0, 1, 1, 5].map((offset) => ({ topic: "t", partition: 0, offset })));
  expect(ranges.map(({ from, to }) => [from, to])).toEqual([
    [0, 2],
    [1, 3],
    [5, 6],
  ]);
});
