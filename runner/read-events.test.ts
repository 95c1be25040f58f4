import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { playSteps } from "../analysis/testing.ts";
import { packagePath } from "../util/package.ts";
import { readEvents } from "./read-events.ts";

const folder = mkdtempSync(join(tmpdir(), "read-events-"));
afterAll(() => rmSync(folder, { recursive: true }));
const { events } = playSteps([
  "at: 3s, do: pause, target: worker-1, for: 8s",
  "at: 15s, do: restart, target: coordinator",
]);

function read(log) {
  const path = join(folder, "events.jsonl");
  writeFileSync(path, log.map((event) => `${JSON.stringify(event)}\n`).join(""));
  return readEvents(path);
}

test("a sound log is read whole, of this release and of the first", async () => {
  expect(await read(events)).toEqual(JSON.parse(JSON.stringify(events)));
  expect((await readEvents(packagePath("fixtures", "format-1", "events.jsonl"))).at(-1).type).toBe("run-ended");
});

test.each([
  ["run-started", { scenario: { pools: [] } }, "scenario.name"],
  ["offsets-sampled", { lag: "12" }, "lag"],
  ["assigned", { partitions: [null] }, "partitions.0"],
  ["granted", { grants: undefined }, "grants"],
  ["processed", { to: null }, "to"],
  ["run-ended", { reason: 7 }, "reason"],
])("a damaged %s event is named with its line and field", async (type, damage, field) => {
  const index = events.findIndex((event) => event.type === type);
  await expect(read(events.with(index, { ...events[index], ...damage }))).rejects.toThrow(
    `line ${index + 1} is a ${type} event, but its field ${field} is wrong`,
  );
});

test("a log that an editor saved is read as before, and two logs in one file are refused", async () => {
  const path = join(folder, "saved.jsonl");
  writeFileSync(path, `\uFEFF${events.map((event) => JSON.stringify(event)).join("\r\n")}\r\n\r\n\r\n`);
  expect(await readEvents(path)).toEqual(await read(events));
  await expect(read([...events, ...events])).rejects.toThrow(`a second run starts on line ${events.length + 1}`);
});
