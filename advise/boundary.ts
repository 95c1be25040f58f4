/** Two values that were both played, at most 1% apart. Null stands for a side that the range does not reach. */
export interface Boundary {
  holds: number | null;
  breaks: number | null;
}

function rounded(value: number): number {
  return Number(value.toPrecision(3));
}

/** Finds where `breaks` turns true. A good `guess` makes that two trials; a bad one only makes it slower. */
export async function findBoundary(
  breaks: (value: number) => Promise<boolean>,
  guess: number,
  [least, most]: [number, number],
): Promise<Boundary> {
  const found: Boundary = { holds: null, breaks: null };
  let value = Math.min(Math.max(rounded(guess), least), most);
  for (let stride = 1.006; ; stride **= 3) {
    found[(await breaks(value)) ? "breaks" : "holds"] = value;
    if (found.holds !== null && found.breaks !== null) {
      value = rounded(Math.sqrt(found.holds * found.breaks));
      if (found.breaks <= found.holds * 1.01 || value <= found.holds || value >= found.breaks) return found;
    } else if (value === (found.holds === null ? least : most)) return found;
    else if (found.holds === null) value = Math.max(rounded(value / stride), least);
    else value = Math.min(rounded(value * stride), most);
  }
}
