import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { readLog } from "../../analysis/observations/run.ts";
import { summarize } from "../../analysis/summary.ts";
import { parseScenario } from "../../input/scenario/load.ts";
import { readUserAssignors } from "../../input/user-assignors.ts";
import { runScenario } from "../../library/index.ts";
import { loadAssignor } from "../../ports/user-assignor.ts";
import { BadInput } from "../../util/failures.ts";
import { packagePath } from "../../util/package.ts";
import { simulate } from "../sim/simulate.ts";

const EXAMPLE = packagePath("examples", "joined-topics-assignor.mjs");
const BOTH = [`joined=${EXAMPLE}`, `cooperative-joined=${EXAMPLE}`];
const YAML = readFileSync(packagePath("examples", "joined-topics.yaml"), "utf8");
const folder = mkdtempSync(join(tmpdir(), "assignors-"));
afterAll(() => rmSync(folder, { recursive: true }));

function play(file, options = {}) {
  const assignors = readUserAssignors([`joined=${file}`, `cooperative-joined=${file}`]);
  const events = simulate(parseScenario(YAML, "test.yaml", assignors).resolve(options).scenario, 1);
  return summarize(readLog(events), null);
}

let modules = 0;
function moduleWith(text) {
  const file = join(folder, `assignor-${modules++}.mjs`);
  writeFileSync(file, text);
  return file;
}

describe("the example assignor", () => {
  test.each([
    [null, 1],
    ["cooperative", 2],
  ])("keeps joined topics together, and moves only what it must (%s)", (variant, rebalances) => {
    const { assignment, metrics, reasons, findings } = play(EXAMPLE, { variant });
    expect([reasons, metrics.rebalances, metrics.partitionsMoved]).toEqual([[], rebalances, 6]);
    expect(Object.values(assignment).map(({ orders }) => orders.length)).toEqual([3, 3, 3, 3]);
    for (const { orders, payments } of Object.values(assignment)) expect(payments).toEqual(orders);
    expect(findings.flatMap(({ changes }) => Object.keys(changes)).join()).not.toMatch(/strategy|protocol/);
  });

  test("needs the flag, and a Java member", () => {
    expect(() => parseScenario(YAML, "test.yaml")).toThrow(/test.yaml:10.*--assignor adds your own/);
    expect(() => play(EXAMPLE, { set: ["members.worker.client=librdkafka"] })).toThrow("with client: java");
  });
});

test.each([
  ["({ stranger: {} })", 'named the member "stranger"'],
  ["({ [id]: { orders: [12] } })", "assigned orders-12, which does not exist"],
  ["({ [id]: { orders: [0.5] } })", "assigned orders-0.5, which does not exist"],
  ["({ [id]: { orders: ['0'] } })", "gave a string as a partition"],
  ["({ [id]: { orders: [1] }, [other]: { orders: [1] } })", "assigned orders-1 twice"],
  ["({ [id]: { audit: [0] } })", "does not subscribe to audit"],
  ["({ [id]: { orders: [0] } })", "gave orders-1 to no member"],
  ["({ [id]: [0] })", "returned array in place of an object with topics"],
  ["new Map()", "returned map in place of an object"],
  ["undefined", "returned undefined"],
  ["Promise.reject(new Error())", "returned a promise"],
  ["null.x", "threw TypeError.*line 2"],
])("an assignor that returns %s is the user's error", (result, reason) => {
  const file = moduleWith(`export default ({ members: [{ id }, { id: other }] }) =>\n  ${result};`);
  expect(() => play(file)).toThrow(BadInput);
  expect(() => play(file)).toThrow(new RegExp(`^Your assignor joined .*${reason}.* That was in worker-`));
});

test.each([
  ["joined", "takes a name and a file"],
  ["joined=missing.mjs", "there is no file"],
  [`RangeAssignor=${EXAMPLE}`, "there already is an assignor named range"],
  [`joined=${moduleWith("export function assign() {}")}`, "has no function as its default export"],
  [`joined=${moduleWith("export default (")}`, "cannot be loaded: SyntaxError"],
  [`joined=${moduleWith("await 1; export default () => {}")}`, "it has a top-level await"],
])("a bad --assignor is refused before anything is played (%#)", (flag, reason) => {
  expect(() => readUserAssignors([flag])).toThrow(reason);
});

test("the user is told that an assignor's name makes it eager", () => {
  const source = parseScenario(YAML, "test.yaml", readUserAssignors(BOTH));
  expect(source.resolve({}).notices).toEqual([expect.stringContaining("joined rebalances eagerly")]);
  expect(source.resolve({ variant: "cooperative" }).notices).toEqual([]);
});

test("the library plays an assignor", async () => {
  const scenario = packagePath("examples", "joined-topics.yaml");
  const { metrics } = await runScenario(scenario, { sim: true, assignor: BOTH, variant: "cooperative" });
  expect(metrics).toMatchObject({ rebalances: 2, partitionsMoved: 6 });
});

test("an assignor that never returns is stopped", () => {
  const assign = loadAssignor(moduleWith("export default () => { for (;;); };"), 50);
  expect(() => assign({ members: [], partitions: {} })).toThrow("did not return within 0.05 s");
});
