import type { Trial } from "../../advise/trial.ts";
import { workOf } from "../../advise/work-estimate.ts";
import { plural } from "../../analysis/wording.ts";
import { ProgressLine, REDRAW_EVERY_MS } from "../progress-line.ts";

/** A search that outlasts its estimate is taken to need this share of its work again. */
const OVERRUN_SHARE = 0.1;

/** Shows how much of the expected work `advise` has played. */
export class AdviceProgress {
  runs = 0;
  readonly #line = new ProgressLine();
  readonly #timer = setInterval(() => this.#show(), REDRAW_EVERY_MS);
  #expected = Infinity;
  #begun = 0;
  #done = 0;

  expect(work: number): void {
    this.#expected = work;
  }

  async follow<Result>({ experiment }: Trial, playing: Promise<Result>): Promise<Result> {
    const work = workOf(experiment);
    this.#begun += work;
    const result = await playing;
    this.#done += work;
    this.runs++;
    return result;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#line.clear();
  }

  #show(): void {
    const total = Math.max(this.#expected, (1 + OVERRUN_SHARE) * this.#begun);
    this.#line.showShare(`Played ${plural(this.runs, "run")}`, this.#done / total);
  }
}
