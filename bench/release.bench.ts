// The time to an answer at production sizes, beside the first release. The two builds take turns.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Workbench } from "../cli/testing.ts";
import { packagePath } from "../util/package.ts";
import { type Figure, inTurns, median } from "./figure.ts";
import { writeLargeLog } from "./large-log.ts";
import { timeOnce } from "./process.ts";

const RELEASE = "c684c90";
const ROUNDS = Number(process.env.RELEASE_ROUNDS ?? 3);
const LOG_MIB = 114;

const crashAmong = (members: number, config: string): string => `
duration: 90s
topics: { orders: { partitions: ${6 * members}, rate: ${20 * members} } }
members: { worker: { count: ${members}, config: { ${config} }, app: { record: 1ms } } }
timeline: [{ at: 30s, do: kill, target: worker-1 }]`;

const PER_RECORD_COMMITS = `
duration: 2m
topics: { orders: { partitions: 720, rate: 200000 } }
members: { worker: { count: 60, concurrency: 4, app: { record: 0.5ms, commit: per-record } } }
timeline: [{ at: 30s, do: kill, target: worker-1 }]`;

const DAY_OF_DEPLOYS = `
duration: 24h
topics: { orders: { partitions: 48, rate: 2000 } }
members: { worker: { count: 12, names: fresh, startup: 10s, app: { record: 2ms } } }
timeline:
${Array.from({ length: 10 }, (_, index) => `  - { at: ${2 * index + 1}h, do: rollout, target: worker, every: 30s }`).join("\n")}`;

const SPRING_PER_RECORD = "spring.kafka.consumer.group-id=orders\nspring.kafka.listener.ack-mode=record\n";
const BIG = "--replicas 60 --concurrency 4 --partitions 720 --rate 200000 --record 0.5ms".split(" ");
const MEDIUM = "--replicas 24 --partitions 96 --rate 2000 --record 8ms".split(" ");

/** Builds the release from this repository's history, once. */
function releaseCli(): string {
  const folder = packagePath("interop", ".cache", `release-${RELEASE}`);
  const cli = join(folder, "dist", "cli.js");
  if (existsSync(cli)) return cli;
  mkdirSync(folder, { recursive: true });
  const input = execFileSync("git", ["archive", RELEASE], { cwd: packagePath(), maxBuffer: 2 ** 28 });
  execFileSync("tar", ["-x"], { cwd: folder, input });
  execFileSync("npm", ["ci"], { cwd: folder });
  return cli;
}

export async function run(): Promise<Figure[]> {
  const bench = new Workbench();
  const builds = { release: releaseCli(), now: packagePath("dist", "cli.js") };
  const figures: Figure[] = [];
  const medians = async (sides: (() => number)[]): Promise<number[]> => {
    const asTurns = sides.map((side) => async () => side());
    return (await inTurns(asTurns, { warmup: 0, measured: ROUNDS })).map(median);
  };
  const beside = async (name: string, args: string[], prepare = (): void => {}) => {
    const [release = Number.NaN, now = Number.NaN] = await medians(
      [builds.release, builds.now].map((cli) => () => {
        prepare();
        return timeOnce(bench, args, cli).seconds;
      }),
    );
    figures.push({ name: `${name}, at ${RELEASE}`, value: release, unit: "s" }, { name, value: now, unit: "s" });
    return { release, now };
  };
  const simulate = (name: string, scenario: string) =>
    beside(name, ["run", bench.write("run.yaml", scenario), "--sim"]);
  const ratio = (name: string, value: number, bound: Pick<Figure, "atMost" | "atLeast">): void =>
    void figures.push({ name: `  ${name}`, value, unit: "times", ...bound });
  const faster = ({ release, now }: { release: number; now: number }, atLeast: number): void =>
    ratio("faster than the release", release / now, { atLeast });

  try {
    for (const [protocol, config] of Object.entries({ classic: "", "KIP-848": "group.protocol: consumer" })) {
      const few = await simulate(`a crash among 300 members, ${protocol}`, crashAmong(300, config));
      const many = await simulate(`a crash among 3,000 members, ${protocol}`, crashAmong(3_000, config));
      ratio("the time of 300 members", many.now / few.now, { atMost: 12 });
    }
    faster(await simulate("a commit after each record", PER_RECORD_COMMITS), 10);
    faster(await simulate("a day of deploys", DAY_OF_DEPLOYS), 2);

    const defaults = bench.write("defaults.properties", "group.id=orders\n");
    const medium = await beside("advise, 24 members", ["advise", defaults, ...MEDIUM]);
    ratio("the time of the release", medium.now / medium.release, { atMost: 1.5 });
    const big = await beside("advise, 240 members", ["advise", defaults, ...BIG]);
    ratio("the time of the release", big.now / big.release, { atMost: 1 });
    // The release does not finish this one in any useful time.
    const spring = ["advise", bench.write("application.properties", SPRING_PER_RECORD), ...BIG];
    const [seconds = Number.NaN] = await medians([() => timeOnce(bench, spring).seconds]);
    figures.push({ name: "advise, 240 members that commit each record", value: seconds, unit: "s" });
    ratio("the time of the row above", seconds / big.now, { atMost: 2 });

    // `report` does what `serve` does once it is stopped: it reads the log, analyses it and writes the results.
    await writeLargeLog(bench, "served", LOG_MIB);
    const removeResults = (): void => {
      for (const file of ["summary.json", "report.html"]) rmSync(join(bench.folder, "served", file), { force: true });
    };
    faster(await beside(`results from ${LOG_MIB} MiB of serve's log`, ["report", "served"], removeResults), 4);
    return figures;
  } finally {
    bench.remove();
  }
}
