import { inJavaHashOrder } from "../protocol/assignors/java-hash-order.ts";

/** How many members name each thing. */
export class Tally {
  readonly #counts = new Map<string, number>();

  get size(): number {
    return this.#counts.size;
  }

  keys(): Iterable<string> {
    return this.#counts.keys();
  }

  of(name: string): number {
    return this.#counts.get(name) ?? 0;
  }

  add(name: string, by: number): void {
    const count = this.of(name) + by;
    if (count > 0) this.#counts.set(name, count);
    else this.#counts.delete(name);
  }

  /** Kafka settles a tie by the order of its hash map. */
  mostNamed(): string | null {
    return inJavaHashOrder([...this.#counts], ([name]) => name).sort(([, a], [, b]) => b - a)[0]?.[0] ?? null;
  }
}
