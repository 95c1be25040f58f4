/**
 * Binary search for the first index at which `holds` is true, or `end` if there is none. It must stay true after that.
 */
export function firstWhere(start: number, end: number, holds: (index: number) => boolean): number {
  let [low, high] = [start, end];
  while (low < high) {
    const middle = low + Math.floor((high - low) / 2);
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The index of the first item for which `reached` is true, or the length. It must be true for all later items too. */
export function firstFrom<Item>(items: Item[], reached: (item: Item) => boolean): number {
  return firstWhere(0, items.length, (index) => reached(items[index] as Item));
}
