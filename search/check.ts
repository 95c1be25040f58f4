import { ofType } from "../analysis/observations/processes.ts";
import type { ObservedRun } from "../analysis/observations/run.ts";
import { type Playthrough, play } from "../runner/testing.ts";
import { findContradictions } from "./contradictions.ts";
import { isStillControlled } from "./controllers.ts";
import { generateScenario } from "./generate.ts";
import { stuckGroups } from "./stuck-groups.ts";

/** A group that has settled stays Stable for at least this long before the end. */
const SETTLED_FOR_MS = 10_000;

/** A refused request can end a process, whose session and rebalance take up to this long. */
const AFTER_A_REFUSAL_MS = 30_000;

/** A `refuse` waits for its request, and a repeated pause goes on to the end, so either can strike too late to be over. */
function hasLateFault({ events, processes, window: { toMs } }: ObservedRun): boolean {
  const isPausedAtTheEnd = processes.faults.some(
    ({ fault, startMs, endMs }) => fault.do === "pause" && startMs > toMs - SETTLED_FOR_MS && endMs > toMs,
  );
  return isPausedAtTheEnd || ofType(events, "error-injected").some(({ atMs }) => atMs > toMs - AFTER_A_REFUSAL_MS);
}

/** The problems of a run whose faults end well before it does. A step that found no target is not a problem here. */
export function findProblems({ summary, observed }: Playthrough): string[] {
  const unsettled = observed.groups.filter(({ events }) => {
    const last = ofType(events, "group-state").at(-1);
    return last?.state !== "Stable" || last.atMs > summary.durationMs - SETTLED_FOR_MS;
  });
  const violations = summary.violations.map(({ invariant, message }) => `${invariant}: ${message}`);
  if (isStillControlled(observed) || hasLateFault(observed)) return violations;
  return [
    ...violations,
    ...summary.expectations.filter(({ met }) => !met).map(({ message }) => message),
    ...unsettled.map(({ group }) => `group ${group} did not settle`),
  ];
}

/** Null if the seed finds nothing. Otherwise a scenario file that reproduces it, with the problems as comments. */
export function searchSeed(seed: number): string | null {
  let yaml = generateScenario(seed);
  let problems: string[];
  try {
    let run = play(yaml, { seed });
    problems = findProblems(run);
    // Real Kafka stays stuck in these too, but one rebalance must then put everything right.
    const stuck = problems.length > 0 && run.summary.violations.length === 0 ? stuckGroups(run.observed) : [];
    if (stuck.length > 0) {
      yaml = generateScenario(seed, stuck);
      run = play(yaml, { seed });
      problems = findProblems(run);
    }
    problems.push(...findContradictions(run));
  } catch (error) {
    problems = String((error as Error).stack).split("\n");
  }
  return problems.length > 0 ? `${problems.map((problem) => `# seed ${seed}: ${problem}\n`).join("")}${yaml}` : null;
}
