import { describe, expect, test } from "vitest";
import { delayTotalsOf } from "../../analysis/metrics/delay.ts";
import { play } from "../../runner/testing.ts";
import { comparisonPage } from "./comparison.ts";

const { observed, summary } = play(`duration: 20s
topics: { a: { partitions: 2, rate: 10 } }
members: { w: { count: 2 } }`);
const delays = delayTotalsOf(observed);

/** A run with `factor` times the delay of the one that was played. */
function run(factor, { verdict = "pass", unrecovered = 0, lost = 0 } = {}) {
  const slices = delays.slices.map((each) => ({ ...each, totalMs: each.totalMs * factor }));
  return {
    summary: { ...summary, verdict, metrics: { ...summary.metrics, unrecovered } },
    delays: { ...delays, slices, lost },
  };
}

function pageOf(runsByRow, packed = "") {
  const cells = Object.entries(runsByRow).map(([variant, runs]) => ({
    variant,
    values: {},
    runs: runs.map((each, index) => ({
      ...each,
      folder: `${variant}${index + 1}`,
      summary: { ...each.summary, seed: index + 1 },
    })),
  }));
  const packedViews = new Map(cells.flatMap(({ runs }) => runs.map(({ folder }) => [folder, packed])));
  const sources = { description: "", yamls: cells.map(() => "{}"), packedViews };
  const { view, stored } = comparisonPage({ scenario: "s", mode: "sim", varied: [], seeds: [1], cells }, [], sources);
  return { ...view, stored };
}

function verdictOn(runsByRow) {
  const { headline, rows } = pageOf(runsByRow);
  return [headline, ...rows.map(({ name, isBest, figures }) => `${figures[0].text} ${name}${isBest ? " best" : ""}`)];
}

describe("the best row", () => {
  const lowest = "The total message delay is lowest with";
  const open = { unrecovered: 2 };

  test("an outage that never ended ranks behind an equal total that is final, and marks its total", () => {
    const rows = { open: [run(1, open)], ended: [run(1.001)], slow: [run(9)] };
    expect(verdictOn(rows)).toEqual([`${lowest} ended.`, "1 ended best", "2 open", "3 slow"]);
    expect(pageOf(rows).rows.map(({ figures }) => figures[1].text.endsWith("+open"))).toEqual([false, true, false]);
  });

  test("a row that ended one run of three during an outage keeps its rank, and is not marked", () => {
    const thrice = (factor) => [run(factor), run(factor), run(factor)];
    expect(verdictOn({ a: [run(1, open), run(1), run(1)], b: thrice(1), c: thrice(9) })).toEqual([
      `${lowest} a and b. But with a, an outage had not ended when the run did.`,
      ...["1 a", "1 b best", "3 c"],
    ]);
  });

  test.each([
    ["an outage had not ended when the run did", open, {}],
    ["a run failed", { verdict: "fail" }, {}],
    ["records were lost", { lost: 900 }, { lost: 1 }],
  ])("none is marked if the one with the least delay has this against it: %s", (objection, ofFirst, ofSecond) => {
    expect(verdictOn({ a: [run(1, ofFirst)], b: [run(9, ofSecond)] })).toEqual([
      `${lowest} a. But ${objection}.`,
      ...["1 a", "2 b"],
    ]);
  });

  test("the headline claims nothing about rows that lose records, or that have no trusted run", () => {
    expect(verdictOn({ a: [run(9)], b: [run(1, { lost: 5 })] })[0]).toBe(
      `${lowest} a, of the rows that lose no records.`,
    );
    const c = [run(0.1, { verdict: "disturbed" })];
    expect(verdictOn({ a: [run(1)], b: [run(9)], c })[0]).toBe(`${lowest} a, of the ranked rows.`);
    expect(verdictOn({ a: [run(1)], b: [run(1)], c })[0]).toMatch(/^The ranked rows do not clearly differ/);
  });
});

test("a page that would pass 24 MiB keeps each row's first run, and then those that did not pass", () => {
  const { stored, rows } = pageOf(
    { a: [run(1), run(1), run(1)], b: [run(9), run(9), run(9, { verdict: "fail" })] },
    "x".repeat(7 * 2 ** 20),
  );
  const linked = rows.flatMap(({ runs }) => runs.filter(({ isStored }) => isStored).map(({ id }) => id));
  expect(linked).toEqual(["row1-seed1", "row2-seed1", "row2-seed3"]);
  expect(stored.map(({ id }) => id)).toEqual(linked);
});
