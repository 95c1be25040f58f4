// Needs Go, to build the peer. Both sides are timed from the same encoded subscriptions to encoded assignments.
import { execFileSync } from "node:child_process";
import { seededRandom, seededUuid } from "../ports/random.ts";
import { assignGroup } from "../protocol/assignors/classic.ts";
import { TargetAssignment } from "../protocol/assignors/server.ts";
import { joinedMember } from "../protocol/assignors/testing.ts";
import { decodeAssignment } from "../protocol/consumer-protocol.ts";
import type { JoinedMember } from "../protocol/messages.ts";
import { countPartitions } from "../protocol/partitions.ts";
import {
  ASSIGNOR_NAMES,
  type AssignorName,
  SERVER_ASSIGNOR_NAMES,
  type ServerAssignorName,
} from "../protocol/settings.ts";
import { type Figure, median, timeMs } from "./figure.ts";

const WARMUPS = 5;
const RUNS = 11;

interface Group {
  counts: Map<string, number>;
  /** Each member's topics. The last member is the one that joins. */
  subscriptions: string[][];
}

function identicalGroup(members: number, topics: number, partitionsEach: number): Group {
  const names = Array.from({ length: topics }, (_, index) => `topic-${index}`);
  return {
    counts: new Map(names.map((name) => [name, partitionsEach])),
    subscriptions: Array.from({ length: members }, () => names),
  };
}

function withNarrowMember({ counts, subscriptions }: Group): Group {
  return { counts, subscriptions: [...subscriptions, ["topic-0"]] };
}

function withRandomHalves({ counts, subscriptions }: Group): Group {
  const random = seededRandom("halves");
  return { counts, subscriptions: subscriptions.map((topics) => topics.filter(() => random() < 0.5)) };
}

function memberId(index: number): string {
  return `consumer-${seededUuid(index)}`;
}

/** With `owning`, all members but the last come with what the assignor gave them before. */
function joinedMembers(assignor: AssignorName, { counts, subscriptions }: Group, owning: boolean): JoinedMember[] {
  const earlier = { counts, subscriptions: subscriptions.slice(0, -1) };
  const before = owning ? assignGroup(assignor, joinedMembers(assignor, earlier, false), counts).assignments : [];
  return subscriptions.map((topics, index) => {
    const had = before[index];
    const lastAssignment = had ? { partitions: decodeAssignment(had.assignment).partitions, generation: 1 } : null;
    return joinedMember(assignor, memberId(index), topics, lastAssignment);
  });
}

function timeFranz(
  assignor: AssignorName,
  members: JoinedMember[],
  counts: Group["counts"],
): { medianMs: number; assigned: number } {
  const input = JSON.stringify({
    cooperative: assignor === "cooperative-sticky",
    warmups: WARMUPS,
    runs: RUNS,
    counts: Object.fromEntries(counts),
    members: members.map(({ memberId, metadata }) => ({
      memberId,
      protocolMetadata: Buffer.from(metadata).toString("base64"),
    })),
  });
  const cwd = new URL("peers/franz-sticky", import.meta.url);
  return JSON.parse(execFileSync("go", ["run", "."], { cwd, input, encoding: "utf8" }));
}

function againstFranz(assignor: AssignorName, shape: string, group: Group, owning: boolean): Figure[] {
  const name = `${assignor}, 1,000 × 50,000, ${shape}, ${owning ? "one joins owners" : "fresh"}`;
  const members = joinedMembers(assignor, group, owning);
  const franz = timeFranz(assignor, members, group.counts);
  const assign = () => assignGroup(assignor, members, group.counts).assignments;
  const oursMs = timeMs(assign, RUNS, WARMUPS);

  // A cooperative round withholds the joiner's share.
  const ours = countPartitions(assign().flatMap(({ assignment }) => decodeAssignment(assignment).partitions));
  if (Math.min(ours, franz.assigned) < 49_900)
    throw new Error(`${name}: assigned ${ours}, and franz-go ${franz.assigned}`);
  return [
    { name, value: oursMs, unit: "ms" },
    { name: `${name}: franz-go`, value: franz.medianMs, unit: "ms" },
    { name: `${name}: speed over franz-go`, value: franz.medianMs / oursMs, unit: "×", atLeast: 2 },
  ];
}

function classicJoinMs(assignor: AssignorName, group: Group): number {
  const members = joinedMembers(assignor, group, true);
  return timeMs(() => assignGroup(assignor, members, group.counts), RUNS);
}

/** The last member joins a settled group, and leaves again outside the timing. */
function serverJoinMs(assignor: ServerAssignorName, { counts, subscriptions }: Group): number {
  const target = new TargetAssignment();
  for (const [index, topics] of subscriptions.slice(0, -1).entries()) target.setMember(memberId(index), null, topics);
  // It sorts first, which is the worst case for range: every block shifts.
  const joiner = "a-joiner";
  const samples = Array.from({ length: RUNS }, () => {
    target.removeMember(joiner);
    target.assign(assignor, counts);
    const startMs = performance.now();
    target.setMember(joiner, null, subscriptions.at(-1) ?? []);
    if (!target.assign(assignor, counts).has(joiner)) throw new Error("The joiner got nothing");
    return performance.now() - startMs;
  });
  return median(samples);
}

/** Linear growth is 10, and somewhat more once the group outgrows the CPU's caches. Quadratic growth is 100. */
function scaling(label: string, joinMs: (group: Group) => number): Figure[] {
  return Object.entries({ identical: (group: Group) => group, differing: withRandomHalves }).flatMap(
    ([shape, reshape]) => {
      const name = `${label}, 10,000 × 100,000, ${shape}, one joins`;
      const largeMs = joinMs(reshape(identicalGroup(10_000, 10, 10_000)));
      const smallMs = joinMs(reshape(identicalGroup(1_000, 10, 1_000)));
      return [
        { name, value: largeMs, unit: "ms" },
        { name: `${name}: over a tenth of the size`, value: largeMs / smallMs, unit: "×", atMost: 30 },
      ];
    },
  );
}

export async function run(): Promise<Figure[]> {
  const identical = identicalGroup(1_000, 50, 1_000);
  const shapes = Object.entries({ identical, "plus a one-topic member": withNarrowMember(identical) });
  return [
    ...(["sticky", "cooperative-sticky"] as const).flatMap((assignor) =>
      shapes.flatMap(([shape, group]) =>
        [false, true].flatMap((owning) => againstFranz(assignor, shape, group, owning)),
      ),
    ),
    {
      name: "broker uniform, 10,000 × 100,000 in 100 topics, identical, one joins",
      value: serverJoinMs("uniform", identicalGroup(10_000, 100, 1_000)),
      unit: "ms",
      atMost: 2,
    },
    ...ASSIGNOR_NAMES.flatMap((assignor) => scaling(assignor, (group) => classicJoinMs(assignor, group))),
    ...SERVER_ASSIGNOR_NAMES.flatMap((assignor) =>
      scaling(`broker ${assignor}`, (group) => serverJoinMs(assignor, group)),
    ),
  ];
}
