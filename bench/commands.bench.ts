// Every command and both listeners, on a small and a large input, and how a simulation's cost grows with its job.
import { Workbench } from "../cli/testing.ts";
import type { Figure } from "./figure.ts";
import { type Cost, timeCommand } from "./process.ts";
import { measureListeners } from "./request-mix.ts";

const USUAL = { members: 14, partitions: 84, duration: 150, rate: 1_300 };
const SMALL = { members: 2, partitions: 6, duration: 30, rate: 45 };
const LARGE = { members: 120, partitions: 480, duration: 40, rate: 4_000 };
const GROWTH = 10;

type Size = typeof USUAL;

/** Two groups, one on each protocol, with a crash and a pause. The members keep up at ten times the rate. */
function scenarioOf({ members, partitions, duration, rate }: Size): string {
  return `
duration: ${duration}s
topics: { payments: { partitions: ${partitions}, rate: ${rate} } }
members:
  ledger:
    count: ${members / 2}
    config: { group.id: ledger, partition.assignment.strategy: cooperative-sticky, session.timeout.ms: 9000 }
    app: { record: 0.3ms, commit: sync }
    restartAfter: 12s
  audit:
    count: ${members / 2}
    config: { group.id: audit, group.protocol: consumer }
    app: { record: 0.2ms }
timeline:
  - { at: 11s, do: kill, target: ledger-0 }
  - { at: 17s, do: pause, target: audit-0, for: 4s }
expect: { evictions.sessionTimeout: 1, records.skipped: 0 }`;
}

/** Each batch that lands is a poll, and each poll a fetch and a commit of all the member's 1,667 partitions. */
const WIDE_SECONDS = 5;
const WIDE = `
duration: ${WIDE_SECONDS}s
coordinator: { group.initial.rebalance.delay.ms: 0 }
topics: { orders: { partitions: 5000, rate: 20000 } }
members: { worker: { count: 3, app: { record: 0.05ms, commit: sync } } }`;

const CONFIG = "group.id=ledger\nenable.auto.commit=false\nmax.poll.records=350\nsession.timeout.ms=20000\n";

function costFigures(name: string, { seconds, cpuSeconds, peakMiB }: Cost): Figure[] {
  return [
    { name, value: seconds, unit: "s" },
    { name: `${name}, CPU`, value: cpuSeconds, unit: "s" },
    { name: `${name}, peak memory`, value: peakMiB, unit: "MiB" },
  ];
}

function everyCommand(bench: Workbench, label: string, size: Size): Figure[] {
  const file = bench.write(`${label}.yaml`, scenarioOf(size));
  const load = `--replicas ${size.members} --partitions ${size.partitions} --rate ${size.rate} --record 6ms`;
  const commands = {
    show: ["show", file],
    "run --sim": ["run", file, "--sim", "--out", label],
    "compare --sim": ["compare", file, "--sim", "--vary", "max.poll.records=40,150,700"],
    report: ["report", label, "--csv"],
    advise: ["advise", bench.write("consumer.properties", CONFIG), ...load.split(" ")],
  };
  return Object.entries(commands).flatMap(([name, args]) =>
    costFigures(`${name}, ${label}`, timeCommand(bench, args, 1)),
  );
}

function growth(bench: Workbench): Figure[] {
  const simulate = (size: Size, runs: number): Cost =>
    timeCommand(bench, ["run", bench.write("growth.yaml", scenarioOf(size)), "--sim"], runs);
  // What any run costs is taken off both times, where it would hide the growth.
  const floorSeconds = simulate(SMALL, 3).cpuSeconds;
  const usual = simulate(USUAL, 3);
  const tenfold = (key: keyof Size): Cost => simulate({ ...USUAL, [key]: USUAL[key] * GROWTH }, 1);
  const costs = {
    members: tenfold("members"),
    partitions: tenfold("partitions"),
    duration: tenfold("duration"),
    rate: tenfold("rate"),
  };
  const grown = Object.entries(costs).flatMap(([key, { cpuSeconds, peakMiB }]): Figure[] => {
    const name = `run --sim, ${GROWTH} times the ${key}`;
    const time = (cpuSeconds - floorSeconds) / (usual.cpuSeconds - floorSeconds);
    return [
      { name: `${name}, growth of CPU time`, value: time, unit: "×", atMost: GROWTH },
      { name: `${name}, growth of peak memory`, value: peakMiB / usual.peakMiB, unit: "×", atMost: GROWTH },
    ];
  });
  // The compiler's warm-up still flatters those. Here both runs are warm and poll as often, so 1 would be linear.
  const perPoll = (costs.partitions.cpuSeconds - floorSeconds) / (costs.duration.cpuSeconds - floorSeconds);
  return [
    ...costFigures("run --sim, usual", usual),
    ...grown,
    { name: `run --sim, ${GROWTH} times the partitions, growth of a poll's CPU time`, value: perPoll, unit: "×" },
  ];
}

export async function run(): Promise<Figure[]> {
  const bench = new Workbench();
  try {
    const atOnce = (name: string): Figure => ({
      name,
      value: 1000 * timeCommand(bench, [name], 7).seconds,
      unit: "ms",
      atMost: 150,
    });
    const wide = timeCommand(bench, ["run", bench.write("wide.yaml", WIDE), "--sim"], 1);
    return [
      ...["--help", "list"].map(atOnce),
      ...everyCommand(bench, "small", SMALL),
      ...everyCommand(bench, "large", LARGE),
      ...growth(bench),
      {
        name: "run --sim, 3 members on 5,000 busy partitions",
        value: WIDE_SECONDS / wide.cpuSeconds,
        unit: "simulated seconds a CPU-second",
      },
      ...(await measureListeners()),
    ];
  } finally {
    bench.remove();
  }
}
