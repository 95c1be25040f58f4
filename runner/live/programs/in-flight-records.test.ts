import { expect, test } from "vitest";
import { InFlightRecords, ProcessRecords } from "./in-flight-records.ts";

const END_MS = 10_000;

interface Case {
  /** Offsets, by when they were finished. */
  acks: Record<number, number[]>;
  logEnd?: number;
  underFault?: boolean;
  takenOver?: boolean;
}

/** One program was sent offsets 0 to 19 and has committed 10. What may it yet finish, 5 s after the end? */
function undecided({ acks, logEnd = 20, underFault = false, takenOver = false }: Case): number[][] {
  const [inFlight, records] = [new InFlightRecords(), new ProcessRecords(0)];
  const where = { topic: "t", partition: 0 };
  inFlight.processes.add(records);
  inFlight.delivered(records, [{ ...where, from: 0, to: logEnd }]);
  if (takenOver) inFlight.delivered(new ProcessRecords(0), [{ ...where, from: 4, to: 8 }]);
  const finish = (afterEnd: boolean): void => {
    for (const [atMs, offsets] of Object.entries(acks).filter(([atMs]) => Number(atMs) > END_MS === afterEnd))
      inFlight.finished(
        records,
        offsets.map((offset) => ({ ...where, offset })),
        Number(atMs),
      );
  };
  finish(false);
  inFlight.finalOffsets({
    type: "offsets-final",
    atMs: END_MS,
    group: "g",
    topic: "t",
    committed: [10],
    end: [logEnd],
  });
  finish(true);
  return inFlight.undecided(records, underFault, END_MS, END_MS + 5_000).map(({ from, to }) => [from, to]);
}

test.for<[string, Case, number[][]]>([
  ["is stuck on a record, it may yet finish it", { acks: { 1000: [0, 1] } }, [[2, 10]]],
  ["is still catching up, what it passed is lost", { acks: { 1000: [0], 14000: [2] } }, [[3, 10]]],
  [
    "works out of order and is still at it, nothing is lost yet",
    { acks: { 1000: [0, 8], 14000: [2] } },
    [
      [1, 2],
      [3, 8],
      [9, 10],
    ],
  ],
  ["has long had nothing to do, the rest is lost", { acks: { 1000: [0, 1] }, logEnd: 10 }, []],
  ["takes long over each record, silence means nothing", { acks: { 9000: [0] }, logEnd: 10 }, [[1, 10]]],
  ["is paused, silence means nothing", { acks: { 1000: [0] }, logEnd: 10, underFault: true }, [[1, 10]]],
  [
    "had its records sent to another, they are that one's",
    { acks: { 1000: [0] }, takenOver: true },
    [
      [1, 4],
      [8, 10],
    ],
  ],
  ["went on to newer records, the older are lost", { acks: { 1000: [0], 12000: [15] } }, []],
])("if a program %s", ([, given, expected]) => {
  expect(undecided(given)).toEqual(expected);
});
