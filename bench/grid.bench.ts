import { runCli } from "./cli.ts";
import { type Figure, median } from "./figure.ts";

const SCENARIO = `
duration: 150s
topics: { orders: { partitions: 12, rate: 600 } }
members: { worker: { count: 6, app: { record: 2ms } } }
timeline: [{ at: 30s, within: 3s, do: kill, target: worker-1 }]
`;

/** The whole command, from Node's start to the last file. */
export async function run(): Promise<Figure[]> {
  const vary = ["session.timeout.ms=6000,10000,20000,30000,45000", "heartbeat.interval.ms=500,1000,2000,3000"];
  const args = ["compare", "grid.yaml", "--sim", ...vary.flatMap((flag) => ["--vary", flag])];
  const wallMs = median([1, 2, 3, 4, 5].map(() => runCli(args, { "grid.yaml": SCENARIO }).wallMs));
  return [
    { name: "20 cells of 150 s, 6 members, 12 partitions, 600 records/s", value: wallMs / 1000, unit: "s", atMost: 2 },
  ];
}
