import { Workbench } from "../cli/testing.ts";
import type { Figure } from "./figure.ts";
import { timeCommand } from "./process.ts";

const SCENARIO = `
duration: 150s
topics: { orders: { partitions: 12, rate: 600 } }
members: { worker: { count: 6, app: { record: 2ms } } }
timeline: [{ at: 30s, within: 3s, do: kill, target: worker-1 }]
`;

/** The whole command, from Node's start to the last file. */
export async function run(): Promise<Figure[]> {
  const vary = ["session.timeout.ms=6000,10000,20000,30000,45000", "heartbeat.interval.ms=500,1000,2000,3000"];
  const bench = new Workbench();
  try {
    const args = ["compare", bench.write("grid.yaml", SCENARIO), "--sim", ...vary.flatMap((flag) => ["--vary", flag])];
    const name = "20 cells of 150 s, 6 members, 12 partitions, 600 records/s";
    return [{ name, value: timeCommand(bench, args, 5).seconds, unit: "s", atMost: 2 }];
  } finally {
    bench.remove();
  }
}
