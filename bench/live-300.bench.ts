import type { Figure } from "./figure.ts";
import { measureLive } from "./live.bench.ts";

/** Ten polls a second, 3,000 in all, is more than two cores can serve; two a second is the ten-minute run. */
export async function run(): Promise<Figure[]> {
  return [...(await measureLive(300, 2, "10m")), ...(await measureLive(300, 10, "45s"))];
}
