import { Workbench } from "../cli/testing.ts";
import type { Figure } from "./figure.ts";
import { timeCommand } from "./process.ts";

/** Kafka's defaults, with 24 members, 96 partitions, 2,000 records/s and 8 ms a record. */
export async function run(): Promise<Figure[]> {
  const bench = new Workbench();
  try {
    const load = "--replicas 24 --partitions 96 --rate 2000 --record 8ms".split(" ");
    const args = ["advise", bench.write("consumer.properties", "group.id=orders\n"), ...load];
    const { capacityRecordMs, evictionRecordMs } = JSON.parse(
      (await bench.run(...args, "--json")).stdout,
    ).breakingPoints;
    return [
      { name: "advice on Kafka's defaults", value: timeCommand(bench, args).seconds, unit: "s", atMost: 10 },
      { name: "capacity ends at", value: capacityRecordMs, unit: "ms", atLeast: 11.8, atMost: 12.1 },
      { name: "evictions begin at", value: evictionRecordMs, unit: "ms", atLeast: 590, atMost: 610 },
    ];
  } finally {
    bench.remove();
  }
}
