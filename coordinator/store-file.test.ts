import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openStoreFile } from "./store-file.ts";

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "store-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, "store");
}

const commit = (committedOffset, committedMetadata = "") => ({
  groupId: "g",
  offsets: [{ name: "a", partitions: [{ partitionIndex: 1, committedOffset, committedMetadata }] }],
});
const offsetIn = (store) => store.groups.get("g").offsets.get("a")[1].committedOffset;

test("a last write torn at any byte loses only itself, and later writes are kept", () => {
  const path = scratch();
  const store = openStoreFile(path);
  store.write({ groupId: "g", entries: [["key", { bytes: Buffer.of(1, 2) }]] });
  store.write(commit(5));
  const acknowledged = statSync(path).size;
  store.write(commit(6));
  const whole = readFileSync(path);
  for (let size = acknowledged; size <= whole.length; size++) {
    writeFileSync(path, whole.subarray(0, size));
    const reopened = openStoreFile(path);
    expect(offsetIn(reopened)).toBe(size === whole.length ? 6 : 5);
    expect([...reopened.groups.get("g").entries.get("key").bytes]).toEqual([1, 2]);
    reopened.write(commit(9));
    expect(offsetIn(openStoreFile(path))).toBe(9);
  }
});

test("the file is compacted as it grows", () => {
  const path = scratch();
  const store = openStoreFile(path);
  for (let offset = 1; offset <= 3_000; offset++) store.write(commit(offset, "x".repeat(4_000)));
  expect(statSync(path).size).toBeLessThan(8 * 2 ** 20);
  expect(offsetIn(openStoreFile(path))).toBe(3_000);
});
