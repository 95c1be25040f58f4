import type { Member } from "./group.ts";

/** A heap of members by load. Of equally loaded members, the lowest rank comes first. */
export class LoadHeap<M extends Member> {
  readonly #heap: M[];

  constructor(members: readonly M[]) {
    this.#heap = [...members];
    members.forEach((member, index) => {
      member.heapIndex = index;
    });
    for (let index = (members.length >> 1) - 1; index >= 0; index--) this.rose(this.#at(index));
  }

  get least(): M {
    return this.#at(0);
  }

  /** Call after each rise in a member's load, before any other load changes. */
  rose(member: M): void {
    const size = this.#heap.length;
    for (let left = 2 * member.heapIndex + 1; left < size; left = 2 * member.heapIndex + 1) {
      let child = this.#at(left);
      if (left + 1 < size && lighter(this.#at(left + 1), child)) child = this.#at(left + 1);
      if (!lighter(child, member)) return;
      this.#swap(member, child);
    }
  }

  /** Call after each fall in a member's load, before any other load changes. */
  fell(member: M): void {
    while (member.heapIndex > 0) {
      const parent = this.#at((member.heapIndex - 1) >> 1);
      if (!lighter(member, parent)) return;
      this.#swap(member, parent);
    }
  }

  #at(index: number): M {
    const member = this.#heap[index];
    if (member === undefined) throw new Error("A load heap needs a member");
    return member;
  }

  #swap(a: M, b: M): void {
    const index = a.heapIndex;
    a.heapIndex = b.heapIndex;
    b.heapIndex = index;
    this.#heap[a.heapIndex] = a;
    this.#heap[index] = b;
  }
}

function lighter(a: Member, b: Member): boolean {
  return a.load < b.load || (a.load === b.load && a.rank < b.rank);
}
