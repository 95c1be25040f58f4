// Checks that `serve` keeps its memory flat while members come and go. CHURN_SECONDS sets for how long.
import { readFileSync } from "node:fs";
import { childrenOf, Workbench } from "../cli/testing.ts";
import { churn, startServe } from "./churn.ts";
import { type Figure, median } from "./figure.ts";

const DURATION_MS = 1000 * Number(process.env.CHURN_SECONDS ?? 1_800);
const SAMPLES = 120;

/** Without the pages of Node's binary, whose share in a PSS moves as other Node processes come and go. */
function ownMiB(pid: number): number {
  return Number(/^RssAnon:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

export async function run(): Promise<Figure[]> {
  // V8 widens its young generation by tens of MiB as it sees fit, which would hide a leak or pass for one.
  const bench = new Workbench({ NODE_OPTIONS: "--max-semi-space-size=1" });
  try {
    const { child, finished, address } = await startServe(bench);
    const coordinator = childrenOf(child).find(({ command }) => command.includes("coordinator.cjs"));
    const processes = Object.entries({ serve: child.pid, coordinator: coordinator?.pid }).map(([name, pid]) => ({
      name,
      pid: pid as number,
      samples: [] as number[],
    }));
    const sampler = setInterval(() => {
      for (const { pid, samples } of processes) samples.push(ownMiB(pid));
    }, DURATION_MS / SAMPLES);
    const members = await churn(address, DURATION_MS).finally(() => clearInterval(sampler));
    child.kill("SIGINT");
    const { stdout, stderr } = await finished;
    if (!stdout.includes("Results:")) throw new Error(`serve wrote no results:\n${stderr}`);
    return [
      { name: `members in ${DURATION_MS / 1000} s`, value: members, unit: "", atLeast: DURATION_MS / 100 },
      ...processes.flatMap(({ name, samples }): Figure[] => {
        // The first third warms the heap up.
        const [early, late] = [samples.slice(SAMPLES / 3, SAMPLES / 2), samples.slice(-SAMPLES / 6)];
        return [
          { name: `${name}: own memory in the last sixth`, value: median(late), unit: "MiB" },
          {
            name: `${name}: growth since the third sixth`,
            value: median(late) - median(early),
            unit: "MiB",
            atMost: 8,
          },
        ];
      }),
    ];
  } finally {
    bench.remove();
  }
}
