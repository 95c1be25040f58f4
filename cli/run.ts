import { duration } from "../analysis/wording.ts";
import { openScenario } from "../input/scenario/load.ts";
import { readUserAssignors } from "../input/user-assignors.ts";
import { type HelperFlags, helpersFor } from "../library/helpers.ts";
import { checkCluster, kafkaOf } from "../library/kafka.ts";
import { checkFits, networkOf, playInto } from "../library/play.ts";
import { hasOwnProgram, type ProgramFlags, programFor } from "../library/user-program.ts";
import { runName } from "../report/summary-table.ts";
import { painter, plain } from "../report/text.ts";
import { claimFolder, removeIfEmpty } from "../runner/run-folder.ts";
import { BadInput } from "../util/failures.ts";
import { type OutputFlags, textStream, writeJunit } from "./ci-output.ts";
import { openDisplay } from "./live-display.ts";
import { EXIT, exitCodeOf, interruption, print, printNote } from "./output.ts";
import { printResults } from "./print-results.ts";
import { ProgressLine } from "./progress-line.ts";

/** The flags that say how and where a scenario is played. */
export interface PlayFlags extends OutputFlags, HelperFlags, ProgramFlags {
  set: string[];
  assignor: string[];
  seed: number;
  network: "auto" | "toxiproxy" | "embedded";
  toxiproxy?: string;
  kafka?: string;
  out?: string;
}

interface RunFlags extends PlayFlags {
  variant?: string;
  watch?: boolean;
}

export async function run(nameOrPath: string, flags: RunFlags, typed: string[]): Promise<number> {
  const ownProgram = hasOwnProgram(typed, flags);
  const resolved = openScenario(nameOrPath, readUserAssignors(flags.assignor)).resolve({
    variant: flags.variant,
    set: flags.set,
    ownProgram,
  });
  const { scenario, notices } = resolved;
  const program = await programFor([scenario], typed, flags);
  const helpers = helpersFor([scenario], flags);
  const network = networkOf(flags);
  if (flags.watch && flags.sim)
    throw new BadInput("--watch follows a live run. Under --sim, open report.html afterwards.");
  checkFits(scenario, flags);
  const kafka = kafkaOf(flags, printNote);
  const cluster = kafka && (await checkCluster(kafka, [scenario]));
  for (const notice of [...notices, ...(cluster?.notices ?? [])]) printNote(notice);

  const name = runName({ scenario: scenario.name, variant: scenario.variant });
  await writeJunit(flags, [{ name, summary: null }]);
  const stream = textStream(flags);
  const paint = painter(stream);
  const networkOpened = ({ kind }: { kind: string }): void => {
    const through = kind === "toxiproxy" ? "Toxiproxy" : "the embedded proxy";
    print(stream, [
      `Playing ${plain(scenario.name)} live ${cluster ? `on ${cluster.name} ` : ""}through ${through}, for ${duration(scenario.durationMs)}.`,
      paint("dim", plain(scenario.description.trim())),
      "",
    ]);
  };

  const path = claimFolder(
    scenario.variant === null ? scenario.name : `${scenario.name}-${scenario.variant}`,
    flags.out,
  );
  const signal = interruption();
  const display = await openDisplay(stream, flags.watch ? name : null);
  const progress = new ProgressLine();
  const shouldContinue = (share: number): boolean => {
    progress.showShare(`Simulating ${duration(scenario.durationMs + scenario.drainMs)}`, share);
    return !signal.aborted;
  };
  const live = flags.sim ? null : { ...network, kafka, program, helpers, signal, event: display.event, networkOpened };
  const { observed, summary } = await playInto(path, resolved, { seed: flags.seed, live, shouldContinue })
    .finally(() => progress.clear())
    .catch((error) => {
      if (flags.out === undefined) removeIfEmpty(path);
      throw error;
    })
    .finally(display.close);
  if (live) print(stream, [""]);
  printResults(path, { observed, summary }, flags);
  await writeJunit(flags, [{ name, summary }]);
  // `docker compose up` answers a lost container by stopping the runner, which must not hide the loss.
  const interrupted = signal.aborted && observed.end?.reason !== "lab-failure";
  return interrupted ? EXIT.interrupted : exitCodeOf(summary.verdict);
}
