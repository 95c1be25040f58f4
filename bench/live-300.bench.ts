import type { Figure } from "./figure.ts";
import { measureLive } from "./live.bench.ts";

/** Ten polls a second each are more than two cores can serve, which one minute is enough to show. */
export async function run(): Promise<Figure[]> {
  return [...(await measureLive(300, 2, "10m")), ...(await measureLive(300, 10, "60s"))];
}
