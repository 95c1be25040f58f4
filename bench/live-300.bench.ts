import type { Figure } from "./figure.ts";
import { measureLive } from "./live.bench.ts";

export function run(): Promise<Figure[]> {
  return measureLive(300, "10m");
}
