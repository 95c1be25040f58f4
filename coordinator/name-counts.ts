import { inJavaHashOrder } from "../protocol/assignors/java-hash-order.ts";

/** Counts names, such as how many members list each assignor or topic. */
export class NameCounts {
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

  /** Kafka breaks a tie by the iteration order of its hash map. */
  mostCommon(): string | null {
    return inJavaHashOrder([...this.#counts], ([name]) => name).sort(([, a], [, b]) => b - a)[0]?.[0] ?? null;
  }
}
