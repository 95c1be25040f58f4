/** Bisects for the number from which on `holds` is true; `end` if there is none before it. */
export function firstWhere(start: number, end: number, holds: (index: number) => boolean): number {
  let [low, high] = [start, end];
  while (low < high) {
    const middle = low + Math.floor((high - low) / 2);
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The index of the first item that is `reached`, or the length. All after that item must be reached too. */
export function firstFrom<Item>(items: Item[], reached: (item: Item) => boolean): number {
  return firstWhere(0, items.length, (index) => reached(items[index] as Item));
}
