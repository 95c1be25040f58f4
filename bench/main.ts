import { readdirSync } from "node:fs";
import type { Figure } from "./figure.ts";

const SUFFIX = ".bench.ts";
const all = readdirSync(new URL(".", import.meta.url))
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));
const asked = process.argv.slice(2);
const unknown = asked.find((name) => !all.includes(name));
if (unknown) throw new Error(`No benchmark is named ${unknown}. There are: ${all.join(", ")}.`);

function judge({ value, atMost, atLeast }: Figure): string {
  if (atMost === undefined && atLeast === undefined) return "";
  const met = value <= (atMost ?? Infinity) && value >= (atLeast ?? -Infinity);
  if (!met) process.exitCode = 1;
  return `  ${met ? "meets" : "MISSES"} ${atMost === undefined ? `at least ${atLeast}` : `at most ${atMost}`}`;
}

for (const name of asked.length > 0 ? asked : all) {
  console.log(name);
  const { run }: { run: () => Promise<Figure[]> } = await import(`./${name}${SUFFIX}`);
  for (const figure of await run()) {
    console.log(`  ${figure.name}: ${Number(figure.value.toPrecision(4))} ${figure.unit}${judge(figure)}`);
  }
}
