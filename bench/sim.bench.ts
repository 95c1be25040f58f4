import { Workbench } from "../cli/testing.ts";
import type { Figure } from "./figure.ts";
import { timeCommand } from "./process.ts";

const STEADY = `
duration: 1h
topics: { orders: { partitions: 96, rate: 2000 } }
members: { worker: { count: 24, app: { record: 8ms, commit: sync } } }`;

const SCALE_OUT = `
duration: 60s
topics: { orders: { partitions: 10000, rate: 2000 } }
members:
  worker: { count: 900, config: { partition.assignment.strategy: cooperative-sticky }, app: { record: 8ms } }
timeline: [{ at: 20s, do: scale, target: worker, to: 1000 }]
expect: { unrecovered: 0, partitionsMoved: 1000 }`;

const crash = (config: string): string => `
duration: 65s
topics: { orders: { partitions: 100000, rate: 2000 } }
members: { worker: { count: 10000, config: { ${config} }, app: { record: 8ms } } }
timeline: [{ at: 12s, do: kill, target: worker-17 }]
expect: { evictions.sessionTimeout: 1, unownedPartitions: 0 }`;

export async function run(): Promise<Figure[]> {
  const bench = new Workbench();
  const time = (name: string, scenario: string, limit: { seconds: number; peakMiB?: number }, runs = 3): Figure[] => {
    const file = scenario.includes("\n") ? bench.write("bench.yaml", scenario) : scenario;
    const { seconds, peakMiB } = timeCommand(bench, ["run", file, "--sim"], runs);
    return [
      { name, value: seconds, unit: "s", atMost: limit.seconds },
      { name: `${name}, peak memory`, value: peakMiB, unit: "MiB", atMost: limit.peakMiB },
    ];
  };
  const huge = { seconds: 30, peakMiB: 2048 };
  const figures = [
    ...time("rebalance-storm", "rebalance-storm", { seconds: 1.2 }),
    ...time("a steady hour of 24 members", STEADY, { seconds: 3.6 }),
    ...time("a cooperative scale-out to 1,000 members", SCALE_OUT, { seconds: 5, peakMiB: 1024 }),
    ...time("one crash among 10,000 members, classic", crash("partition.assignment.strategy: range"), huge, 1),
    ...time("one crash among 10,000 members, KIP-848", crash("group.protocol: consumer"), huge, 1),
  ];
  bench.remove();
  return figures;
}
