import { describe, expect, it } from "vitest";
import { type ComparedRun, type Comparison, spreadOf, worstVerdict } from "../analysis/metrics/comparison.ts";
import { delayTotalsOf } from "../analysis/metrics/delay.ts";
import { samplesOf } from "../analysis/metrics/metrics.ts";
import { rankByDelay } from "../analysis/metrics/ranking.ts";
import { openScenario } from "../input/scenario/load.ts";
import { play } from "../runner/testing.ts";
import { comparisonLines, meanColumns, rankingOf } from "./comparison-table.ts";

const { text } = openScenario("detection-latency");

function runOf(seed: number, set: string[] = []): ComparedRun {
  const { observed, summary } = play(text, { seed, set });
  return { folder: "", summary, samples: samplesOf(observed), delays: delayTotalsOf(observed) };
}

function comparisonOf(runs: ComparedRun[]): Comparison {
  return { scenario: "s", mode: "sim", varied: [], seeds: [1, 2, 3], cells: [{ variant: null, values: {}, runs }] };
}

describe("a comparison's table", () => {
  const runs = [1, 2, 3].map((seed) => runOf(seed));

  it("gives the median and the range over the seeds", () => {
    const [min, median, max] = runs.map(({ summary }) => summary.metrics.detectionMs.max).sort();
    expect(spreadOf(runs, "detectionMs.max")).toMatchObject({ min, median, max, runs: 3 });
    expect(min).not.toBe(max);
  });

  it("names a disturbed run, and keeps it out of the figures", () => {
    const late = runOf(4, ["session.timeout.ms=8000"]);
    Object.assign(late.summary, { verdict: "disturbed", reasons: ["the machine slept"] });
    const mixed = [...runs, late];
    expect(spreadOf(mixed, "detectionMs.max")).toEqual(spreadOf(runs, "detectionMs.max"));
    expect(spreadOf([late], "detectionMs.max")).toBeNull();
    expect(worstVerdict(mixed)).toBe("disturbed");
    const shown = comparisonLines(comparisonOf(mixed), [], 120).join("\n");
    expect(shown).toMatch(/base +sim +3 pass, 1 DISTURBED/);
    expect(shown).toContain("left out of the medians: base, seed 4: the machine slept");
  });

  it("does not pass off an outage that never ended as no outage", () => {
    const shown = comparisonLines(comparisonOf([runOf(1, ["duration=5s"])]), ["recoveryMs.max"], 120);
    expect(shown[2]).toMatch(/ open$/);
  });

  it.each([80, 120])("fits %i columns", (width) => {
    const lines = comparisonLines(comparisonOf(runs), [], width);
    expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(width);
    expect(lines[0]).toContain("detection");
  });
});

describe("the ranking by total delay", () => {
  const yaml = `
duration: 90s
topics: { a: { partitions: 4, rate: 40 } }
members: { w: { count: 2, app: { record: 2ms } } }
timeline: [{ at: 20s, do: kill, target: w-0 }]`;
  const linesOf = (variants) => {
    const cells = Object.entries(variants).map(([variant, set]) => {
      const runs = [1, 2].map((seed) => play(yaml, { seed, set }));
      return {
        variant,
        values: {},
        runs: runs.map(({ observed, summary }) => ({ summary, delays: delayTotalsOf(observed) })),
      };
    });
    return comparisonLines({ ...comparisonOf([]), cells }, [], 100);
  };
  const ranksOf = (lines) =>
    lines
      .slice(0, lines.indexOf(""))
      .flatMap((line) => /pass +(\d) /.exec(line)?.[1] ?? [])
      .map(Number);

  it("puts the least delay first, whenever the group formed, and lets equal rows share a rank", () => {
    const quick = "session.timeout.ms=10000";
    const lines = linesOf({
      slow: [],
      quick: [quick],
      same: [quick],
      late: ["session.timeout.ms=25000", "group.initial.rebalance.delay.ms=8000"],
    });
    expect(ranksOf(lines)).toEqual([4, 1, 1, 3]);
    expect(lines[0]).toMatch(/^ +total delay +delay/);
  });

  it("takes a small difference for noise until there are three runs of each row", () => {
    const { observed, summary } = play(yaml);
    const delays = delayTotalsOf(observed);
    const times = (factor) => ({
      ...delays,
      slices: delays.slices.map((each) => ({ ...each, totalMs: each.totalMs * factor })),
    });
    const ranksWith = (runs) => {
      const cells = [1, 1.13].map((factor) => ({ runs: Array(runs).fill({ summary, delays: times(factor) }) }));
      return rankByDelay(cells).cells.map(({ rank }) => rank);
    };
    expect([ranksWith(1), ranksWith(3)]).toEqual([
      [1, 1],
      [1, 2],
    ]);
  });

  it("does not reward a row for losing records", () => {
    const loses = ["session.timeout.ms=10000", "freshGroup=true", "auto.offset.reset=latest"];
    expect(ranksOf(linesOf({ keeps: [], loses }))).toEqual([1, 2]);
  });

  it("leaves out a row whose program ignored its settings", () => {
    const { observed, summary } = play(yaml);
    const cells = [[], [{ setting: "group.protocol" }]].map((ignored) => ({
      runs: [{ summary: { ...summary, observed: { w: { ignored } } }, delays: delayTotalsOf(observed) }],
    }));
    expect(rankByDelay(cells).cells).toMatchObject([{ rank: 1 }, null]);
  });

  it("marks the rank of a row whose settings the lab cannot see in the program's requests", () => {
    const { observed, summary } = play(yaml);
    const cells = [[], ["max.poll.records"]].map((unverified) => ({
      runs: [
        { summary: { ...summary, observed: { w: { ignored: [], unverified } } }, delays: delayTotalsOf(observed) },
      ],
    }));
    const { columns, notes } = rankingOf({ cells });
    expect(columns[0].texts.map(([rank]) => rank)).toEqual(["1", "1?"]);
    expect(notes.at(-1)).toContain("cannot see whether the program used max.poll.records");
  });

  it("ranks no rows that read different records", () => {
    const lines = linesOf({ busy: [], calm: ["topics.a.rate=20"] });
    expect(lines.join("\n")).toContain("not ranked");
    expect(lines[1]).not.toContain("rank");
  });
});

it("gives the mean, and the share of runs, of an eviction that only some seeds have", () => {
  const cells = [
    [0, 0, 0, 2],
    [0, 0, 0, 0],
  ].map((counts, index) => ({
    variant: `row${index}`,
    values: {},
    runs: counts.map((count) => ({ summary: { verdict: "pass", metrics: { evictions: { maxPoll: count } } } })),
  }));
  expect(meanColumns({ cells }, ["evictions.maxPoll"]).map(({ texts }) => texts)).toEqual([
    [
      ["0.5", "(25%)"],
      ["0", "(0%)"],
    ],
  ]);
});
