import { afterEach, expect, test, vi } from "vitest";
import { parseScenario } from "../../input/scenario/load.ts";
import { checkLiveFits, checkSimulationFits } from "./check.ts";
import { MIB, peakMembers } from "./needs.ts";

afterEach(() => vi.restoreAllMocks());

function scenario(pool: string, steps = "", partitions = 4) {
  const yaml = `duration: 10m\ntopics: { t: { partitions: ${partitions} } }\nmembers: { w: { ${pool} } }\ntimeline: [${steps}]`;
  return parseScenario(yaml, "test.yaml").resolve({}).scenario;
}

const scale = (at: string, to: number) => `{ at: ${at}, do: scale, target: w, to: ${to} }`;
const rollout = (rest: string) => `{ at: 1m, do: rollout, target: w, ${rest} }`;

test.each([
  ["count: 3, concurrency: 2", "", 6],
  ["count: 3, concurrency: 2", `${scale("2m", 1)}, ${scale("1m", 10)}`, 20],
  ["count: 10", rollout("batch: 2, every: 30s"), 10],
  ["count: 10, names: fresh", rollout("surge: true, batch: 2, every: 30s"), 12],
  ["count: 10, names: fresh, startup: 50s", rollout("surge: true, batch: 2, every: 30s"), 14],
  ["count: 10, names: fresh", `${scale("1s", 20)}, ${rollout("surge: true, batch: 50, every: 30s")}`, 40],
  ["count: 10, names: fresh", `${rollout("surge: true, batch: 2, every: 30s")}, ${scale("2m", 20)}`, 22],
  ["count: 10, names: fresh", `${rollout("surge: true, batch: 2, every: 30s")}, ${scale("9m", 20)}`, 20],
])("the peak of { %s } with [%s] is %i", (pool, steps, peak) => {
  expect(peakMembers(scenario(pool, steps))).toBe(peak);
});

test("a live run must fit in the container's memory at its peak", () => {
  vi.spyOn(process, "constrainedMemory").mockReturnValue(512 * MIB);
  checkLiveFits(scenario("count: 3"), "auto");
  expect(() => checkLiveFits(scenario("count: 3", scale("1m", 100)), "auto")).toThrow(
    /100 members at its peak needs about 2\.2 GiB of memory, and there is 512 MiB\. Use --sim/,
  );
  expect(() => checkLiveFits(scenario("count: 5001"), "auto")).toThrow("the limit is 5,000. Use --sim.");
});

test("a simulation counts its partitions once for each group", () => {
  checkSimulationFits(scenario("count: 1000", "", 100_000));
  expect(() => checkSimulationFits(scenario("count: 1000, config: { group.id: $member }", "", 100_000))).toThrow(
    /needs about [\d.]+ GiB of memory.*--max-old-space-size/,
  );
});
