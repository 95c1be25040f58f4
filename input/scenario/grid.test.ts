import { describe, expect, it } from "vitest";
import { type GridOptions, planGrid } from "./grid.ts";
import { openScenario, parseScenario } from "./load.ts";

const source = openScenario("gc-pause");
const plan = (options: Partial<GridOptions>) =>
  planGrid(source, { variant: [], vary: [], set: [], seeds: 1, ...options });

describe("a comparison's cells", () => {
  it("are the base and every variant, with their expectations", () => {
    const cells = plan({});
    expect(cells.map(({ scenario }) => scenario.variant)).toEqual([null, ...source.variants]);
    for (const { scenario } of cells) expect(scenario.expect).not.toEqual([]);
  });

  it("are every combination of the varied values, over the variants named", () => {
    const cells = plan({
      variant: ["base", "patient"],
      vary: ["timeline.0.for=1s,2s", "partition.assignment.strategy=range, [cooperative-sticky,range]"],
    });
    expect(cells).toHaveLength(8);
    expect(cells[7]?.scenario).toMatchObject({
      variant: "patient",
      timeline: [{ forMs: 2000 }, {}],
      pools: [{ config: { "partition.assignment.strategy": ["cooperative-sticky", "range"] } }],
    });
  });

  it("are held, in a grid, only to the expectations that --set gives", () => {
    const vary = ["session.timeout.ms=7000"];
    expect(plan({ vary })[0]?.scenario.expect).toEqual([]);
    expect(plan({ vary, set: ["expect.rebalances=0"] })[0]?.scenario.expect).toEqual([
      { path: "rebalances", equals: 0 },
    ]);
  });

  const hundred = Array.from({ length: 100 }, (_, index) => index + 1).join();
  it.each<[Partial<GridOptions>, RegExp]>([
    [{ vary: ["heartbeat.interval.ms=100,7000"] }, /^--vary heartbeat.interval.ms: .*\(7000\) must be below/],
    [{ vary: ["members.worker.count=3,1"] }, /members.worker.count/],
    [{ vary: ["session.timout.ms=1,2"] }, /did you mean "session.timeout.ms"/],
    [{ vary: ["max.poll.records"] }, /must be key=a,b,c/],
    [{ vary: ["max.poll.records=1,,2"] }, /a value is empty/],
    [{ vary: ["max.poll.records=1,1"] }, /given twice/],
    [{ vary: ["max.poll.records=1", "max.poll.records=2"] }, /in one flag/],
    [{ vary: ["ssl.key.password=hunter2"] }, /^--vary ssl.key.password: the lab ignores this setting[a-z ,]+$/],
    [{ variant: ["patent"] }, /did you mean "patient"/],
    [{ vary: ["a", "b", "c", "d", "e"].map((key) => `${key}=${hundred}`) }, /too many cells \(10000000000\)/],
    [{ variant: ["base", "patient"], seeds: 5001 }, /too many runs \(10002\)/],
  ])("refuse mistake %#", (options, message) => {
    expect(() => plan(options)).toThrow(message);
  });
});

it("--metric takes the paths of groups and topics that some cell has", () => {
  const file = parseScenario(
    `
duration: 10s
topics: { shop.orders: { partitions: 1 } }
members: { w: {} }
variants: { moved: { members: { w: { config: { group.id: shop.v2 } } } } }`,
    "a.yaml",
  );
  const check = (path) => () => planGrid(file, { variant: [], vary: [], set: [], seeds: 1, metric: [path] });
  for (const path of ["topics.shop.orders.delayMs.p99", "groups.shop.v2.recoveryParts.detectionMs.max", "lag.max"])
    expect(check(path)).not.toThrow();
  expect(check("groups.lap.rebalances")).toThrow('--metric: unknown group "lap"; did you mean "lab"?');
  expect(check("topics.shop.orders.delayMs.p9")).toThrow('did you mean "topics.shop.orders.delayMs.p');
  expect(check("rebalance")).toThrow('--metric: unknown metric "rebalance"; did you mean "rebalances"?');
});
