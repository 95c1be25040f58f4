import { CELLS, type Cell, CHANGE_WITHIN_MS, cellNamed, UNSEEN_CELLS } from "./cells.ts";
import { FORMATION_MS, type PlannedTrial } from "./trials.ts";

const SHORT_QUIET_MS = 45_000;
const LONG_QUIET_MS = 600_000;

/** As many trials after a short quiet time as fit into a lane before the `last` ones. */
function fillLane(cell: Cell, laneMs: number, last: PlannedTrial[] = []): PlannedTrial[] {
  const lengthMs = (quietMs: number): number => FORMATION_MS + quietMs + CHANGE_WITHIN_MS + cell.observeMs;
  const freeMs = last.reduce((left, { quietMs }) => left - lengthMs(quietMs), laneMs);
  const count = Math.floor(freeMs / lengthMs(SHORT_QUIET_MS));
  return [...Array.from({ length: count }, () => ({ cell, quietMs: SHORT_QUIET_MS })), ...last];
}

/** Every cell, in 15 minutes. An eager scale-out depends most on the quiet time, so it has more long trials. */
export function fullPlan(): PlannedTrial[][] {
  const laneMs = 850_000;
  return CELLS.flatMap((cell) => {
    const long = fillLane(cell, laneMs, [{ cell, quietMs: LONG_QUIET_MS }]);
    const driftDecides = cell.protocol === "eager" && cell.change.do === "scale-out";
    return driftDecides ? [long, long, long, long] : [long, fillLane(cell, laneMs)];
  });
}

/** Six minutes, with few enough groups to leave two cores half idle: the cells that a busy machine changes most, and unseen ones. */
export function lightPlan(): PlannedTrial[][] {
  const sensitive = ["scale-out-12.eager", "scale-out-6.eager", "scale-out-6.kip848"].map(cellNamed);
  return [...sensitive, ...UNSEEN_CELLS].flatMap((cell) => [fillLane(cell, 330_000), fillLane(cell, 330_000)]);
}
