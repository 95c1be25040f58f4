// When a step fires, for how long and on whom. Each draw depends only on the seed, the step and the firing's number,
// so the variants of a scenario meet the same faults.
import { recordSigma, type Step } from "../../model/scenario.ts";
import { seededRandom } from "../../ports/random.ts";
import { groupBy } from "../../util/collections.ts";

export class Firing {
  constructor(
    readonly step: Step,
    readonly index: number,
    private readonly seed: number,
    /** Counted from 0. */
    private readonly number = 0,
  ) {}

  get atMs(): number {
    const { atMs, withinMs, repeatMs = 0 } = this.step;
    return atMs + this.number * repeatMs + withinMs * this.#random("within")();
  }

  /** Null if the step does not repeat. */
  next(): Firing | null {
    return this.step.repeatMs === undefined ? null : new Firing(this.step, this.index, this.seed, this.number + 1);
  }

  /** A length from the log-normal distribution in `for`, in whole milliseconds. Undefined if `for` does not vary. */
  drawLengthMs(): number | undefined {
    const { forVaries } = this.step;
    if (!forVaries) return undefined;
    const random = this.#random("for");
    const normal = Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
    const lengthMs = forVaries.p50Ms * Math.exp(recordSigma(forVaries) * normal);
    return Math.max(1, Math.round(Math.min(lengthMs, forVaries.maxMs ?? Infinity)));
  }

  /** The members of `pick` replicas, or of all of them if there are no more than that. */
  pick(members: string[]): string[] {
    const random = this.#random("pick");
    const replicas = [...groupBy(members, (member) => member.split("/")[0]).values()];
    const picked: string[] = [];
    for (let left = this.step.pick ?? 0; left > 0 && replicas.length > 0; left--)
      for (const replica of replicas.splice(Math.floor(random() * replicas.length), 1)) picked.push(...replica);
    return picked;
  }

  #random(purpose: string): () => number {
    return seededRandom(this.seed, purpose, this.index, ...(this.number > 0 ? [this.number] : []));
  }
}
