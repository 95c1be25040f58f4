/**
 * A binary heap of items, ordered by the time at which they are due and then by `order`. For speed, the items stay in
 * fixed slots and only numbers move within the heap. netsim/virtual-clock.ts gives the measured effect.
 */
export class TimeHeap<Item extends { order: number }> {
  #size = 0;
  readonly #times: number[] = [Infinity];
  /** For each position in the heap, the item's slot in `#items`. The slots from position `#size` on are free. */
  readonly #slots: number[] = [];
  readonly #items: (Item | null)[] = [];
  /** Each item's `order`, by slot. Ties are common, and this is faster to read than the item. */
  readonly #orders: number[] = [];

  /** Infinity when empty. */
  get firstMs(): number {
    return this.#times[0] as number;
  }

  get first(): Item {
    return this.#items[this.#slots[0] as number] as Item;
  }

  push(timeMs: number, item: Item): void {
    let index = this.#size++;
    if (index === this.#slots.length) {
      this.#slots.push(index);
      this.#times.push(Infinity);
    }
    const slot = this.#slots[index] as number;
    this.#items[slot] = item;
    this.#orders[slot] = item.order;
    for (let parent = (index - 1) >> 1; index > 0 && !this.#before(parent, timeMs, slot); parent = (index - 1) >> 1) {
      this.#put(index, this.#times[parent] as number, this.#slots[parent] as number);
      index = parent;
    }
    this.#put(index, timeMs, slot);
  }

  shift(): Item {
    const times = this.#times;
    const slots = this.#slots;
    const { first } = this;
    const freed = slots[0] as number;
    const size = --this.#size;
    const lastMs = times[size] as number;
    const last = slots[size] as number;
    let index = 0;
    for (let child = 1; child < size; child = 2 * index + 1) {
      if (child + 1 < size && this.#before(child + 1, times[child] as number, slots[child] as number)) child++;
      if (!this.#before(child, lastMs, last)) break;
      this.#put(index, times[child] as number, slots[child] as number);
      index = child;
    }
    this.#put(index, lastMs, last);
    this.#put(size, Infinity, freed);
    this.#items[freed] = null;
    return first;
  }

  #put(index: number, timeMs: number, slot: number): void {
    this.#times[index] = timeMs;
    this.#slots[index] = slot;
  }

  #before(index: number, timeMs: number, slot: number): boolean {
    const ownMs = this.#times[index] as number;
    return ownMs < timeMs || (ownMs === timeMs && this.#orderIn(this.#slots[index] as number) < this.#orderIn(slot));
  }

  #orderIn(slot: number): number {
    return this.#orders[slot] as number;
  }
}
