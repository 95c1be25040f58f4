// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These are the placeholders of a records file.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { helpersFor } from "../library/helpers.ts";
import { parseRecords, printRecords } from "./records-file.ts";
import { parseScenario } from "./scenario/load.ts";

const GOOD = '{"key":"${id}","value":1}';

test("a payload keeps its digits and its spaces, however the file was saved", () => {
  const line =
    '{"key": 7, "value": {"id": 12345678901234567890, "price": "10\u00A0€", "net": 10.50}, "headers": {"a": null}}';
  const records = parseRecords(`\uFEFF${line}\r\n\r\n{"value": null, "headers": [["h", 1], ["h", "2"]]}`, "f");
  expect(records).toEqual([
    { key: "7", value: '{"id":12345678901234567890,"price":"10\u00A0€","net":10.50}', headers: [["a", null]] },
    {
      key: null,
      value: null,
      headers: [
        ["h", "1"],
        ["h", "2"],
      ],
    },
  ]);
  expect(parseRecords(printRecords(records), "f")).toEqual(records);
});

test.each([
  ['{"value": 1', "this is not JSON"],
  ['{"value": {"n": ${n}}}', "a placeholder must be inside a string"],
  ['{"orderId": "${id}"}', 'unknown field "orderId"'],
  ['{"key": "${id}"}', 'a line needs "value"'],
  ["[1]", "each line must be one JSON object"],
  ['{"value": "${id}", "headers": "a=b"}', "headers must be an object"],
  ['{"value": "${id} \uFFFD"}', "not UTF-8"],
  ['{"value": "poison"}', "this line has no ${id}, but others do"],
  [`{"value": "${"x".repeat(1_000_001)}"}`, "larger than the limit of 1 MB"],
])("bad line %# is refused by its number", (line, message) => {
  const read = () => parseRecords(`${GOOD}\n\n${line}\n${GOOD}`, "orders.jsonl");
  expect(read).toThrow(/^orders.jsonl:3: [^\n]+$/);
  expect(read).toThrow(message);
});

const folder = mkdtempSync(join(tmpdir(), "records-"));
writeFileSync(join(folder, "orders.jsonl"), GOOD);
afterAll(() => rmSync(folder, { recursive: true }));

function scenario(orders: object, worker: object) {
  const topics = { orders: { partitions: 1, ...orders }, invoices: { partitions: 1 } };
  const text = JSON.stringify({ duration: "1s", topics, members: { worker } });
  return parseScenario(text, join(folder, "s.yaml")).resolve({ ownProgram: true }).scenario;
}

const records = "orders.jsonl";

test("a pool does not subscribe to the topics of its results by default", () => {
  const { pools, topics } = scenario({ records }, { done: { topics: "invoices" } });
  expect(pools[0]).toMatchObject({ subscribe: { topics: ["orders"] }, done: { output: null, perRecord: 1 } });
  expect(scenario({ records }, {}).pools[0].subscribe.topics).toEqual(["orders"]);
  expect(scenario({ rate: 1 }, {}).pools[0].subscribe.topics).toEqual(["orders", "invoices"]);
  expect(topics[0].recordBytes).toBe(37);
});

test.each([
  [{ records: "missing.jsonl" }, {}, "cannot read"],
  [{ records, id: "key" }, {}, "id: key is for a topic that --feed produces to"],
  [{ records, recordBytes: 5 }, {}, "recordBytes cannot be set together with records"],
  [{}, { done: { output: "sent" } }, "done needs records with ids"],
  [{ records }, { done: { perRecord: 2 } }, "done needs topics, output or both"],
  [{ records }, { done: { output: "(" } }, "not an RE2 regular expression"],
  [{ records, rate: 1 }, { done: { topics: "orders" } }, "your program cannot produce to it"],
  [{ records }, { subscribe: "orders,invoices", done: { topics: "invoices" } }, "both under subscribe and under done"],
  [{ records }, { done: { verify: "psql" } }, 'unknown key "verify"'],
])("topic %j with pool %j is refused", (orders, worker, message) => {
  expect(() => scenario(orders, worker)).toThrow(message);
});

test("--verify and --feed are refused where they could do nothing", () => {
  const plain = scenario({}, {});
  expect(() => helpersFor([plain], { verify: "true" })).toThrow("--verify needs records with ids");
  expect(() => helpersFor([plain], { feed: " " })).toThrow("--feed is empty");
  expect(() => helpersFor([{ ...plain, pools: [] }], { feed: "true" })).toThrow("a run of your own program");
  expect(() => helpersFor([plain], { verify: "true", verifyTimeout: "30" })).toThrow("a duration with its unit");
});
