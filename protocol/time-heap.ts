/** Items by the time at which they are due, and then by `order`. The times sit apart, since as fields they would be boxed. */
export class TimeHeap<Item extends { order: number }> {
  readonly #times: number[] = [];
  readonly #items: Item[] = [];

  /** Infinity when empty. */
  get firstMs(): number {
    return this.#times.length > 0 ? (this.#times[0] as number) : Infinity;
  }

  get first(): Item {
    return this.#items[0] as Item;
  }

  push(timeMs: number, item: Item): void {
    let index = this.#items.length;
    for (let parent = (index - 1) >> 1; index > 0 && !this.#before(parent, timeMs, item); parent = (index - 1) >> 1) {
      this.#put(index, this.#times[parent] as number, this.#items[parent] as Item);
      index = parent;
    }
    this.#put(index, timeMs, item);
  }

  shift(): Item {
    const times = this.#times;
    const items = this.#items;
    const { first } = this;
    const lastMs = times.pop() as number;
    const last = items.pop() as Item;
    if (items.length === 0) return first;
    let index = 0;
    for (let child = 1; child < items.length; child = 2 * index + 1) {
      if (child + 1 < items.length && this.#before(child + 1, times[child] as number, items[child] as Item)) child++;
      if (!this.#before(child, lastMs, last)) break;
      this.#put(index, times[child] as number, items[child] as Item);
      index = child;
    }
    this.#put(index, lastMs, last);
    return first;
  }

  #put(index: number, timeMs: number, item: Item): void {
    this.#times[index] = timeMs;
    this.#items[index] = item;
  }

  #before(index: number, timeMs: number, item: Item): boolean {
    const ownMs = this.#times[index] as number;
    return ownMs < timeMs || (ownMs === timeMs && (this.#items[index] as Item).order < item.order);
  }
}
