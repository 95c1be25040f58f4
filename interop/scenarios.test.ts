// LIVE_ROUNDS=10 also plays every variant through the embedded proxy, and the fencing scenarios that many times.
import { delimiter } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { heartbeatTimer } from "../analysis/symptoms/timers.ts";
import { Workbench } from "../cli/testing.ts";
import { bundledPaths } from "../input/scenario/bundled.ts";
import { openScenario } from "../input/scenario/load.ts";
import { play } from "../runner/testing.ts";
import { toxiproxyBinDir } from "./toxiproxy/build.ts";

const ROUNDS = Number(process.env.LIVE_ROUNDS ?? 1);
const REPEATED = ["tour", "illegal-generation", "zombie"];

const runs = [...bundledPaths().keys()].flatMap((name) => {
  const source = openScenario(name);
  return [null, ...source.variants].flatMap((variant) => {
    const { durationMs } = source.resolve({ variant }).scenario;
    if (durationMs > 60_000) return [];
    const networks = variant === null || ROUNDS > 1 ? ["toxiproxy", "embedded"] : ["toxiproxy"];
    const rounds = variant === null && REPEATED.includes(name) ? ROUNDS : 1;
    return networks.flatMap((network) =>
      Array.from({ length: rounds }, () => ({ name, variant, network, source, durationMs })),
    );
  });
});

let bench: Workbench;
beforeAll(() => {
  bench = new Workbench({ PATH: `${toxiproxyBinDir()}${delimiter}${process.env.PATH}` });
});
afterAll(() => bench.remove());

const outline = ({ metrics, assignment }) => ({
  evictions: metrics.evictions,
  causes: Object.keys(metrics.causes).filter((cause) => metrics.causes[cause] > 0),
  shares: Object.values(assignment)
    .map((topics) => Object.values(topics).flat().length)
    .sort(),
});

describe.concurrent("each scenario of a minute or less passes live, and agrees with its simulation", () => {
  test.each(runs.sort((a, b) => b.durationMs - a.durationMs))(
    "$name, variant $variant, through $network",
    async (run) => {
      const { name, variant, network, source } = run;
      const { summary: live } = await bench.play(
        name,
        "--network",
        network,
        ...(variant ? ["--variant", variant] : []),
      );
      expect([live.network, live.reasons]).toEqual([network, []]);

      const { summary: sim, observed } = play(source.text, { variant });
      expect(outline(live)).toEqual(outline(sim));
      const intervalMs = Math.max(
        ...observed.processes.all.map((proc) => heartbeatTimer(proc, observed.start.scenario).valueMs),
      );
      for (const metric of ["detectionMs", "rebalanceMs", "recoveryMs"]) {
        expect(Math.abs(live.metrics[metric].max - sim.metrics[metric].max), metric).toBeLessThanOrEqual(intervalMs);
      }
    },
  );
});
