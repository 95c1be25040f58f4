import type { Figure } from "./figure.ts";
import { measureLive } from "./live.bench.ts";

/** Ten polls a second each would be more than two cores can serve. */
export function run(): Promise<Figure[]> {
  return measureLive(300, 2, "10m");
}
