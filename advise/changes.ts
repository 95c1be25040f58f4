// Tells what each accepted change gains and costs.
import { sum } from "../util/collections.ts";
import { type Assessment, type Figure, worsening, worseningOfMean } from "./figures.ts";
import type { Step } from "./search.ts";

/** One figure under today's config and under the whole proposal, as in the table. */
export interface Shift {
  before: Figure;
  after: Figure;
  /** Whether other changes account for a good part of the difference. */
  isShared: boolean;
}

export interface Change extends Pick<Step, "remedy" | "goal" | "gain"> {
  gains: Shift[];
  price: Shift[];
}

/**
 * Lists each figure that clearly differs between the first and the last config under the changes that moved it most.
 * Steps that set the same thing twice are told as one change.
 */
export function changesOf(steps: Step[], assessments: Assessment[]): Change[] {
  const byTitle = new Map<string, Change>();
  for (const { remedy, goal, gain } of steps) {
    const earlier = byTitle.get(remedy.title);
    const changes = { ...earlier?.remedy.changes, ...remedy.changes };
    byTitle.set(remedy.title, {
      remedy: { ...remedy, changes },
      goal: earlier?.goal ?? goal,
      gain,
      gains: [],
      price: [],
    });
  }
  const changes = [...byTitle.values()];
  for (const [index, before] of (assessments[0]?.figures ?? []).entries()) {
    const series = assessments.map(({ figures }) => figures[index] as Figure);
    const after = series.at(-1) as Figure;
    const direction = Math.sign(worsening(before, after));
    if (direction === 0) continue;
    const moveOf = ({ remedy }: Change): number =>
      sum(
        steps.map((step, position) =>
          step.remedy.title === remedy.title
            ? direction * worseningOfMean(series[position] as Figure, series[position + 1] as Figure)
            : 0,
        ),
      );
    const largest = Math.max(...changes.map(moveOf));
    const causes = changes.filter((each) => moveOf(each) >= largest / 4);
    for (const change of causes) {
      change[direction > 0 ? "price" : "gains"].push({ before, after, isShared: causes.length > 1 });
    }
  }
  return changes;
}
