/** The index of the first item that is `reached`, or the length. All after that item must be reached too. */
export function firstFrom<Item>(items: Item[], reached: (item: Item) => boolean): number {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (reached(items[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}
