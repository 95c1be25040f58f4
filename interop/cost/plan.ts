// The benchmark's rounds, which follow each other. Each is sized to leave two cores half idle, because a saturated
// machine slows Kafka's joins and restarts, and the trials would then measure the machine.
import { CHANGE_WITHIN_MS, cellNamed } from "./cells.ts";
import { FORMATION_MS, type PlannedTrial } from "./trials.ts";

type Lane = PlannedTrial[];

const SHORT_QUIET_MS = 45_000;
const LONG_QUIET_MS = 600_000;
const LONG_ROUND_MS = 670_000;
const SHORT_ROUND_MS = 330_000;

/** Lanes with as many trials after a short quiet time as fit into the round. */
function shortTrials(lanes: number, name: string, roundMs = LONG_ROUND_MS): Lane[] {
  const cell = cellNamed(name);
  const length = Math.floor(roundMs / (FORMATION_MS + SHORT_QUIET_MS + CHANGE_WITHIN_MS + cell.observeMs));
  return Array.from({ length: lanes }, () => Array.from({ length }, () => ({ cell, quietMs: SHORT_QUIET_MS })));
}

/** Lanes with one trial after ten quiet minutes. */
function longTrials(lanes: number, name: string): Lane[] {
  return Array.from({ length: lanes }, () => [{ cell: cellNamed(name), quietMs: LONG_QUIET_MS }]);
}

export const ROUNDS: Lane[][] = [
  [
    "scale-out-12.eager",
    "scale-out-6.eager",
    "scale-out-6.kip848",
    "deploy-4.eager",
    "deploy-4.cooperative",
    "deploy-4.kip848",
  ].flatMap((name) => shortTrials(2, name, SHORT_ROUND_MS)),
  [
    ...longTrials(3, "scale-out-12.eager"),
    ...longTrials(3, "scale-out-6.eager"),
    ...longTrials(3, "scale-out-6.kip848"),
    ...longTrials(1, "scale-out-6.cooperative"),
    ...shortTrials(1, "scale-out-6.cooperative"),
    ...["crash-6.cooperative", "crash-6.kip848", "deploy-6.cooperative", "deploy-4.kip848"].flatMap((name) =>
      shortTrials(2, name),
    ),
  ],
  [
    ...longTrials(1, "scale-out-12.cooperative"),
    ...shortTrials(1, "scale-out-12.cooperative"),
    ...["crash-6.eager", "crash-6.static", "deploy-6.eager", "deploy-6.static", "deploy-6.kip848"].flatMap((name) => [
      ...longTrials(1, name),
      ...shortTrials(2, name),
    ]),
  ],
];
