// LIVE_ROUNDS=10 also plays every variant through the embedded proxy, and the fencing scenarios that many times.
import { delimiter } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ofType } from "../analysis/observations/processes.ts";
import type { Summary } from "../analysis/summary.ts";
import { Workbench } from "../cli/testing.ts";
import { bundledPaths } from "../input/scenario/bundled.ts";
import { openScenario } from "../input/scenario/load.ts";
import type { LabEvent } from "../model/events.ts";
import { play } from "../runner/testing.ts";
import { toxiproxyBinDir } from "./toxiproxy/build.ts";

const ROUNDS = Number(process.env.LIVE_ROUNDS ?? 1);
/** Seeds are played until their range holds the live run, which mostly takes a few. */
const MAX_SEEDS = 500;
const TIMES = ["detectionMs", "rebalanceMs", "recoveryMs"] as const;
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

/** For each restart of the coordinator, how long after the end of its `down` time it was running again. */
function coordinatorBootsMs(events: LabEvent[]): number[] {
  const timeline = ofType(events, "run-started")[0]?.scenario.timeline ?? [];
  return ofType(events, "step-fired").flatMap(({ step, targets, atMs }) => {
    const fired = timeline[step];
    if (fired?.do !== "restart" || !targets.includes("coordinator")) return [];
    const started = ofType(events, "coordinator-started").find((each) => each.atMs > atMs);
    return started ? started.atMs - atMs - fired.downMs : [];
  });
}

/** How long each member's process took to end, after a SIGKILL or after the last revocation of its close. */
function exitsMs(events: LabEvent[]): number[] {
  return ofType(events, "process-exited").flatMap(({ member, reason, atMs }) => {
    const last = (type: "process-signalled" | "revoked"): number =>
      ofType(events, type).findLast((each) => each.member === member && each.atMs <= atMs)?.atMs ?? Number.NaN;
    if (reason === "killed") return atMs - last("process-signalled") || [];
    return reason === "closed" && last("revoked") >= last("process-signalled") ? atMs - last("revoked") : [];
  });
}

/**
 * What real processes cost in this run, and virtual ones do not: the longest time from a member's start to its first
 * join, and from its first assignment to its offsets, the longest exit, the longest boot of the coordinator,
 * and the longest delay of a timer.
 */
function processCostMs({ metrics }: Summary, events: LabEvent[]): number {
  const joins = ofType(events, "joining");
  const bootsMs = ofType(events, "process-started").map(({ member, atMs }) => {
    const join = joins.find((each) => each.member === member && each.atMs >= atMs);
    return join ? join.atMs - atMs : 0;
  });
  // Only a new process has to connect and run cold code before it knows its first offsets.
  const firstOffsetsMs = ofType(events, "process-started").map(({ member, atMs }) => {
    const positioned = ofType(events, "positioned").find((each) => each.member === member && each.atMs >= atMs);
    if (!positioned) return 0;
    // A static member that returns without a rebalance waits for nobody, so its first join is such a cost too.
    const isBetween = (each: LabEvent): boolean => each.atMs >= atMs && each.atMs <= positioned.atMs;
    const join = joins.find((each) => each.member === member && isBetween(each));
    const waitedForNobody = !ofType(events, "generation-reached").some(isBetween);
    if (join && waitedForNobody) return positioned.atMs - join.atMs;
    const assigned = ofType(events, "assigned").findLast(
      (each) => each.member === member && each.atMs <= positioned.atMs,
    );
    return positioned.atMs - (assigned ?? positioned).atMs;
  });
  const costsMs = [
    bootsMs,
    firstOffsetsMs,
    exitsMs(events),
    coordinatorBootsMs(events),
    [metrics.timerLatenessMs.max ?? 0],
  ];
  return costsMs.reduce((sum, each) => sum + Math.max(0, ...each), 0);
}

/** What the live run has that these simulations do not cover. A time that is null agrees only with a null. */
function uncovered(live: Summary, sims: Summary[], costMs: number): string[] {
  const times = TIMES.flatMap((metric) => {
    const liveMs = live.metrics[metric].max;
    const simulated = sims.map(({ metrics }) => metrics[metric].max);
    const known = simulated.filter((ms) => ms !== null);
    const [minMs, maxMs] = [Math.min(...known), Math.max(...known)];
    const covered = liveMs === null ? simulated.includes(null) : minMs - costMs <= liveMs && liveMs <= maxMs + costMs;
    return covered ? [] : `${metric}.max is ${liveMs}, not within ${costMs} of ${minMs} to ${maxMs}`;
  });
  const sameOutline = sims.some((sim) => isDeepStrictEqual(outline(sim), outline(live)));
  return sameOutline ? times : [...times, `no seed gives ${JSON.stringify(outline(live))}`];
}

const played = new Map<object, { live: Summary; costMs: number }>();
const TITLE = "$name, variant $variant, through $network";

describe.concurrent("each scenario of a minute or less passes live", () => {
  test.each(runs.toSorted((a, b) => b.durationMs - a.durationMs))(TITLE, async (run) => {
    const { name, variant, network } = run;
    const { summary, events } = await bench.play(
      name,
      "--network",
      network,
      ...(variant ? ["--variant", variant] : []),
    );
    played.set(run, { live: summary, costMs: processCostMs(summary, events) });
    expect([summary.network, summary.reasons]).toEqual([network, []]);
  });
});

// The simulations come after all live runs, which they would otherwise disturb.
describe("each live run lies within the range of the simulation's seeds, widened by the cost of real processes", () => {
  test.each(runs)(TITLE, (run) => {
    const result = played.get(run);
    if (!result) throw new Error("The live run has no result.");
    const sims: Summary[] = [];
    const left = (): string[] => uncovered(result.live, sims, result.costMs);
    while (sims.length < MAX_SEEDS && left().length > 0) {
      sims.push(play(run.source.text, { variant: run.variant, seed: sims.length + 1 }).summary);
    }
    expect(left()).toEqual([]);
  });
});
