/** One measurement, with the bound that the project holds it to. */
export interface Figure {
  name: string;
  value: number;
  unit: string;
  atMost?: number;
  atLeast?: number;
}

export function median(samples: number[]): number {
  return samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? Number.NaN;
}

/** The median wall time of `work`, after `warmups` calls that are not counted. */
export function timeMs(work: () => unknown, runs = 5, warmups = 2): number {
  const samples = Array.from({ length: warmups + runs }, () => {
    const startMs = performance.now();
    work();
    return performance.now() - startMs;
  });
  return median(samples.slice(warmups));
}

/** Each side's samples. The sides take turns, so that a change in the machine's speed hits them all. */
export async function inTurns<Sample>(
  sides: (() => Promise<Sample>)[],
  { warmup, measured }: { warmup: number; measured: number },
): Promise<Sample[][]> {
  const samples = sides.map((): Sample[] => []);
  for (let round = 0; round < warmup + measured; round++)
    for (const [index, side] of sides.entries()) samples[index]?.push(await side());
  return samples.map((all) => all.slice(warmup));
}
