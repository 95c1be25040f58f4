import { readdirSync, rmdirSync } from "node:fs";
import { duration } from "../analysis/wording.ts";
import type { LabEvent } from "../protocol/events.ts";
import { BadInput } from "../protocol/failures.ts";
import { Narrator } from "../report/narrator.ts";
import { summaryLines } from "../report/summary-table.ts";
import { painter, plain } from "../report/text.ts";
import { claimFolder } from "../runner/run-folder.ts";
import { openScenario } from "../runner/scenario/load.ts";
import { EXIT, exitCodeOf, interruption, print } from "./output.ts";
import { playInto, writeResults } from "./play.ts";

/** The flags that say how and where a scenario is played. */
export interface PlayFlags {
  sim?: boolean;
  set: string[];
  seed: number;
  network: "auto" | "toxiproxy" | "embedded";
  toxiproxy?: string;
  out?: string;
  json?: boolean;
}

export interface RunFlags extends PlayFlags {
  variant?: string;
}

export function networkOf({ sim, network: kind, toxiproxy: url }: PlayFlags): {
  kind: PlayFlags["network"];
  url: string | null;
} {
  if (sim && (url !== undefined || kind !== "auto"))
    throw new BadInput("--sim has its own network: leave out --network and --toxiproxy.");
  if (url !== undefined && kind === "embedded") throw new BadInput("--toxiproxy contradicts --network embedded.");
  return { kind, url: url ?? null };
}

export async function run(nameOrPath: string, flags: RunFlags): Promise<number> {
  const resolved = openScenario(nameOrPath).resolve({ variant: flags.variant, set: flags.set });
  const { scenario, notices } = resolved;
  const network = networkOf(flags);
  print(
    process.stderr,
    notices.map((notice) => `Note: ${plain(notice)}`),
  );

  // With --json, standard output holds the summary alone.
  const stream = flags.json ? process.stderr : process.stdout;
  const paint = painter(stream);
  const narrator = new Narrator();
  const narrate = (event: LabEvent): void => {
    const line = narrator.tell(event);
    if (!line) return;
    const time = paint("dim", `${(line.atMs / 1000).toFixed(1).padStart(7)} s`);
    print(stream, [`${time}  ${line.style ? paint(line.style, plain(line.text)) : plain(line.text)}`]);
  };
  const networkOpened = ({ kind }: { kind: string }): void => {
    const through = kind === "toxiproxy" ? "Toxiproxy" : "the embedded proxy";
    print(stream, [
      `Playing ${plain(scenario.name)} live through ${through}, for ${duration(scenario.durationMs)}.`,
      paint("dim", plain(scenario.description.trim())),
      "",
    ]);
  };

  const path = claimFolder(
    scenario.variant === null ? scenario.name : `${scenario.name}-${scenario.variant}`,
    flags.out,
  );
  const live = flags.sim ? null : { ...network, signal: interruption(), event: narrate, networkOpened };
  const { story, summary } = await playInto(path, resolved, { seed: flags.seed, live }).catch((error) => {
    if (flags.out === undefined) removeIfEmpty(path);
    throw error;
  });
  try {
    writeResults(path, { story, summary });
  } finally {
    // Even when the disk is full, the figures reach the screen.
    print(stream, [...(live ? [""] : []), ...summaryLines(summary, paint), `Results: ${plain(path)}`]);
    if (flags.json) print(process.stdout, [JSON.stringify(summary, null, 2)]);
  }
  // `docker compose up` answers a lost container by stopping the runner, which must not hide the loss.
  const interrupted = live?.signal.aborted && story.end?.reason !== "lab-failure";
  return interrupted ? EXIT.interrupted : exitCodeOf(summary.verdict);
}

function removeIfEmpty(path: string): void {
  if (readdirSync(path).length === 0) rmdirSync(path);
}
