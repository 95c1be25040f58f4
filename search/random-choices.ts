import type { Random } from "../ports/ports.ts";

export class RandomChoices {
  constructor(private readonly random: Random) {}

  /** Both ends included. */
  int(min: number, max: number): number {
    return min + Math.floor(this.random() * (max - min + 1));
  }

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  pick<T>(...options: T[]): T {
    return options[this.int(0, options.length - 1)] as T;
  }

  duration(minMs: number, maxMs: number): string {
    return `${this.int(minMs, maxMs)}ms`;
  }
}
