// What counting message delay adds to a simulation, against a build in which the counting does nothing.
import { rmSync } from "node:fs";
import { build } from "esbuild";
import { Workbench } from "../cli/testing.ts";
import { packagePath } from "../util/package.ts";
import { type Figure, inTurns, median } from "./figure.ts";
import { timeOnce } from "./process.ts";

const PAIRS = Number(process.env.DELAY_PAIRS ?? 15);

const SCENARIOS = {
  "rebalance-storm": null,
  "12 members over 4 hours": `
duration: 4h
topics: { orders: { partitions: 48, rate: 2000 } }
members: { worker: { count: 12, names: fresh, startup: 10s, app: { record: 2ms } } }`,
  "300 members over 3 minutes": `
duration: 3m
topics: { orders: { partitions: 1800, rate: 6000 } }
members: { worker: { count: 300, app: { record: 1ms } } }
timeline: [{ at: 30s, do: kill, target: worker-1 }]`,
};

/** Without a `delays-counted` event, the analysis works out no delay either. */
const NO_COUNTING = `
export class DelayRecorder {
  producers = { see() {} };
  track() { return { begin() {}, complete() {} }; }
  counted() { return { type: "lateness-sampled", lateness: [] }; }
}`;

/** Builds the command line into dist/, where it finds the rest of the package. */
async function buildCli(name: string, delayRecorder: string | null): Promise<string> {
  await build({
    entryPoints: { [name]: packagePath("cli", "main.ts") },
    outdir: packagePath("dist"),
    chunkNames: `${name}/[name]-[hash]`,
    bundle: true,
    splitting: true,
    minifyWhitespace: true,
    platform: "node",
    target: "node20",
    format: "esm",
    external: ["bufferutil", "utf-8-validate", "msgpackr-extract"],
    banner: { js: 'import { createRequire as make } from "node:module"; const require = make(import.meta.url);' },
    plugins: [
      {
        name: "replace-delay-recorder",
        setup: ({ onLoad }) =>
          onLoad({ filter: /delay-recorder\.ts$/ }, () => (delayRecorder ? { contents: delayRecorder } : null)),
      },
    ],
  });
  return packagePath("dist", `${name}.js`);
}

export async function run(): Promise<Figure[]> {
  const bench = new Workbench();
  const names = ["with-delay", "without-delay"] as const;
  try {
    const builds = [await buildCli(names[0], null), await buildCli(names[1], NO_COUNTING)];
    const figures: Figure[] = [];
    for (const [name, text] of Object.entries(SCENARIOS)) {
      const args = ["run", text === null ? name : bench.write("bench.yaml", text), "--sim"];
      const sides = builds.map((cli) => async () => timeOnce(bench, args, cli).cpuSeconds);
      const [counting = [], plain = []] = await inTurns(sides, { warmup: 0, measured: PAIRS });
      const added = counting.map((seconds, pair) => 100 * (seconds / (plain[pair] as number) - 1));
      figures.push({ name: `counting delay, ${name}`, value: median(added), unit: "% more CPU time", atMost: 10 });
    }
    return figures;
  } finally {
    bench.remove();
    for (const name of names)
      for (const path of [name, `${name}.js`]) rmSync(packagePath("dist", path), { recursive: true, force: true });
  }
}
