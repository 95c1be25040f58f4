import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { arch, availableParallelism, cpus, platform, release } from "node:os";
import { join, resolve } from "node:path";
import { type ObservedRun, readLog } from "../analysis/observations/run.ts";
import { type Environment, type Summary, summarize } from "../analysis/summary.ts";
import { printRecords } from "../input/records-file.ts";
import type { ResolvedScenario } from "../input/scenario/load.ts";
import { recordsCopyName } from "../input/scenario/resolve.ts";
import type { LabEvent } from "../model/events.ts";
import type { Scenario } from "../model/scenario.ts";
import { renderPage } from "../report/html.ts";
import { recordLists } from "../report/record-lists.ts";
import { runName } from "../report/summary-table.ts";
import { viewOf } from "../report/view.ts";
import { checkLiveFits, checkSimulationFits } from "../runner/fit/check.ts";
import { HeapWatch } from "../runner/fit/heap-watch.ts";
import type { LiveOptions } from "../runner/live/live-run.ts";
import type { UserProgram } from "../runner/live/programs/launcher.ts";
import { checkAssignors } from "../runner/play/assignor-failure.ts";
import { readEvents } from "../runner/read-events.ts";
import { FILES, RunFolder, writeResult, writing } from "../runner/run-folder.ts";
import { BadInput } from "../util/failures.ts";
import { packageVersion } from "../util/package.ts";
import type { ShouldContinue } from "./play-sim.ts";

export interface PlayOptions {
  seed: number;
  /** Null plays in virtual time. */
  live: (Omit<LiveOptions, "seed" | "program"> & { program?: UserProgram }) | null;
  /** Only in virtual time. */
  shouldContinue?: ShouldContinue;
}

export interface Played {
  observed: ObservedRun;
  summary: Summary;
}

export function describeEnvironment(): Environment {
  return {
    os: `${platform()} ${release()} ${arch()}`,
    cpus: availableParallelism(),
    cpuModel: cpus()[0]?.model ?? "unknown",
    versions: { "rebalance-lab": packageVersion(), node: process.versions.node },
  };
}

export function networkOf(flags: {
  sim?: boolean;
  network?: LiveOptions["kind"];
  toxiproxy?: string;
}): Pick<LiveOptions, "kind" | "url"> {
  const { sim, network: kind = "auto", toxiproxy: url } = flags;
  if (sim && (url !== undefined || kind !== "auto"))
    throw new BadInput("--sim has its own network: leave out --network and --toxiproxy.");
  if (url !== undefined && kind === "embedded") throw new BadInput("--toxiproxy contradicts --network embedded.");
  return { kind, url: url ?? null };
}

/** Refuses what this machine cannot hold. */
export function checkFits(scenario: Scenario, flags: Parameters<typeof networkOf>[0]): void {
  if (flags.sim) checkSimulationFits(scenario);
  else checkLiveFits(scenario, networkOf(flags).kind);
}

/** The run's scenario file names these copies, so that it can be played again whatever becomes of the originals. */
function copyRecords(folder: string, { topics }: Scenario): void {
  for (const { name, records } of topics) {
    if (!records) continue;
    const path = join(folder, recordsCopyName(name));
    writing(path, () => {
      mkdirSync(join(folder, FILES.records), { recursive: true });
      writeFileSync(path, printRecords(records));
    });
  }
}

/** Plays one run and stores it in `path`, an empty folder. */
export async function playInto(
  path: string,
  { scenario, yaml }: ResolvedScenario,
  { seed, live, shouldContinue }: PlayOptions,
): Promise<Played> {
  const environment = describeEnvironment();
  const folder = new RunFolder(path);
  const describeRun = (): void => {
    writeResult(path, FILES.scenario, yaml);
    writeResult(path, FILES.environment, environment);
    copyRecords(path, scenario);
  };
  let events: LabEvent[] = [];
  let began = false;
  try {
    if (live) {
      const { playLive } = await import("../runner/live/live-run.ts");
      const heap = new HeapWatch();
      const engine = live.program && "image" in live.program && live.program.image.engine;
      if (engine) environment.versions[engine.kind] = engine.version;
      await playLive(scenario, {
        ...live,
        seed,
        program: live.program && { ...live.program, folder: resolve(path) },
        networkOpened: (network) => {
          if (network.version !== null) environment.versions.toxiproxy = network.version;
          describeRun();
          live.networkOpened?.(network);
        },
        // Each event is on disk at once, so that a crash keeps the log so far.
        event: (event) => {
          began = true;
          // A standing lab may run for days, so its log is on disk only.
          if (!scenario.standing) {
            events.push(event);
            heap.keep(event);
          }
          live.event(event);
          folder.appendSoon(event);
          const failure = folder.failure ?? (scenario.standing ? null : heap.check("The run's log"));
          if (failure) throw failure;
        },
      });
    } else {
      const { playSimulated } = await import("./play-sim.ts");
      describeRun();
      began = true;
      events = await playSimulated(scenario, seed, folder, shouldContinue);
    }
    checkAssignors(events);
  } catch (error) {
    // If the run never began, empty its folder so that it can be used again.
    if (!began || error instanceof BadInput)
      for (const file of Object.values(FILES)) rmSync(join(path, file), { recursive: true, force: true });
    throw error;
  } finally {
    folder.close();
  }
  // The disk may have filled with the very last events.
  const end = events.at(-1);
  if (folder.failure && end?.type === "run-ended")
    Object.assign(end, { reason: "lab-failure", message: folder.failure.message });
  const observed = readLog(scenario.standing ? await readEvents(join(path, FILES.events)) : events);
  return { observed, summary: summarize(observed, environment) };
}

/** The text of the report.html of the run in `path`. */
export function pageText(path: string, { observed, summary }: Played): string {
  const title = runName(summary);
  const page = { title, runs: [{ label: title, view: viewOf(observed, summary) }] };
  return writing(join(path, FILES.report), () => renderPage(page));
}

/** Writes the summary, and the lists of the records that a user's program lost or may have lost. */
export function writeSummary(path: string, { observed, summary }: Played): void {
  writeResult(path, FILES.summary, summary);
  for (const [list, text] of recordLists(observed)) writeResult(path, FILES[list], text);
}

/** Writes what is derived from a run's log: its summary and its report. */
export function writeResults(path: string, played: Played): void {
  // The summary goes first, so that it is stored even if the page is too large to be made.
  writeSummary(path, played);
  writeResult(path, FILES.report, pageText(path, played));
}
