// The package's library: what `serve` and `run` do, for a test file.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Summary } from "../analysis/summary.ts";
import { openScenario } from "../input/scenario/load.ts";
import { standingScenario } from "../input/scenario/standing.ts";
import { readUserAssignors } from "../input/user-assignors.ts";
import { LOOPBACK } from "../netsim/network.ts";
import { claimFolder } from "../runner/run-folder.ts";
import { BadInput } from "../util/failures.ts";
import { helpersFor } from "./helpers.ts";
import { checkCluster, kafkaOf } from "./kafka.ts";
import { networkOf, type Played, playInto, writeResults } from "./play.ts";
import { StandingLab } from "./standing-lab.ts";
import type { CommonOptions, Lab, LabOptions, RunOptions } from "./types.ts";
import { hasOwnProgram, programFor } from "./user-program.ts";

export type { Finding } from "../analysis/findings/finding.ts";
export type { Summary } from "../analysis/summary.ts";
export type { Metrics } from "../model/metrics.ts";
export type { AssignorInput, UserAssignor } from "../protocol/assignors/user.ts";
export { BadInput, LabFailure } from "../util/failures.ts";
export type * from "./types.ts";

function warn(message: string): void {
  process.emitWarning(message, "RebalanceLab");
}

/** Creates a run's folder. `finish` writes the results there or, without `out`, removes the folder. */
function folderFor({ out }: CommonOptions): { path: string; finish(run: Promise<Played>): Promise<Summary> } {
  const path = out === undefined ? mkdtempSync(join(tmpdir(), "rebalance-lab-run-")) : claimFolder("", out);
  const finish = async (run: Promise<Played>): Promise<Summary> => {
    try {
      const played = await run;
      if (out !== undefined) writeResults(path, played);
      return played.summary;
    } finally {
      if (out === undefined) rmSync(path, { recursive: true, force: true });
    }
  };
  return { path, finish };
}

/** Starts a coordinator that real Kafka clients can use, on loopback. Close it when done. */
export async function startLab(options: LabOptions = {}): Promise<Lab> {
  const { topics = {}, coordinator = {}, port = 0, seed = 1 } = options;
  const resolved = standingScenario({ topics, coordinator }, { topics: "topics", coordinator: "coordinator" });
  const network = { ...networkOf(options), kafka: kafkaOf(options, warn) };
  if (network.kafka && Object.keys(coordinator).length > 0)
    throw new BadInput("A real cluster has its own settings: leave out coordinator or kafka.");
  const { path, finish } = folderFor(options);
  const lab = new StandingLab(path, resolved, { ...network, host: LOOPBACK, port, seed });
  const finished = finish(lab.played);
  // `close` reports a failure that comes later.
  finished.catch(() => {});
  await lab.ready;
  return {
    bootstrap: lab.bootstrap,
    bootstrapFor: (name) => lab.bootstrapFor(name),
    inject: (fault) => lab.inject(fault),
    stable: (group, wanted) => lab.stable(group, wanted),
    summary: () => lab.summary(),
    close: () => lab.end().then(() => finished),
  };
}

/** A caller without type checks may well pass an object or one string for these. */
function checkLists(options: RunOptions): void {
  const examples = {
    assignor: '["joined=./joined.mjs"]',
    set: '["duration=30s"]',
    env: '["BROKERS={bootstrap}"]',
    command: '["node", "consumer.js"]',
  };
  for (const name of ["set", "env", "command", "assignor"] as const) {
    const list: unknown = options[name] ?? [];
    if (!Array.isArray(list) || list.some((item) => typeof item !== "string"))
      throw new BadInput(`${name} must be an array of strings, such as ${examples[name]}.`);
  }
}

/** Plays a bundled scenario or a file, as `rebalance-lab run` does. A run that fails resolves too: see its `verdict`. */
export async function runScenario(nameOrPath: string, options: RunOptions = {}): Promise<Summary> {
  const { sim, variant, set, seed = 1, signal, command: typed = [] } = options;
  checkLists(options);
  const source = openScenario(nameOrPath, readUserAssignors(options.assignor));
  const resolved = source.resolve({ variant, set, ownProgram: hasOwnProgram(typed, options) });
  const program = await programFor([resolved.scenario], typed, options);
  const helpers = helpersFor([resolved.scenario], options);
  const kafka = kafkaOf(options, warn);
  for (const notice of kafka ? (await checkCluster(kafka, [resolved.scenario])).notices : []) warn(notice);
  const live = { ...networkOf(options), kafka, program, helpers, signal, event: () => {} };
  const { path, finish } = folderFor(options);
  return finish(playInto(path, resolved, { seed, live: sim ? null : live }));
}
