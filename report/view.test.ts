import { expect, test } from "vitest";
import { readLog } from "../analysis/observations/run.ts";
import { summarize } from "../analysis/summary.ts";
import { play } from "../runner/testing.ts";
import { viewOf } from "./view.ts";

function scenario(timeline, config = "session.timeout.ms: 6000, heartbeat.interval.ms: 1000") {
  return `duration: 40s
topics: { a: { partitions: 4, rate: 40 }, unread: { partitions: 9 } }
members: { w: { count: 2, subscribe: [a], config: { ${config} }, app: { record: 2ms, commit: sync } } }
timeline: [${timeline}]`;
}

function view(events) {
  const observed = readLog(events);
  return viewOf(observed, summarize(observed, null));
}

function stateAt({ groups }, name, atMs) {
  const { states } = groups[0].members.find((member) => member.name === name);
  return states.findLast(([fromMs]) => fromMs <= atMs)?.[1];
}

function ownersAt({ groups: [{ holdings, members }] }, atMs) {
  const owners = [[], [], [], []];
  for (const [fromMs, toMs, [member], lanes] of holdings) {
    if (fromMs <= atMs && atMs < toMs) for (const lane of lanes) owners[lane].push(members[member].name);
  }
  return owners.map((names) => names.sort().join("+")).sort();
}

const ZOMBIE = play(scenario("{ at: 10s, do: isolate, target: w-1, link: coordinator, for: 15s }"));

test("a zombie is cut off, then evicted, and shares its partitions until it learns of it", () => {
  const shown = view(ZOMBIE.events);
  expect([1, 9, 12, 20, 35].map((s) => stateAt(shown, "w-1", s * 1000))).toEqual([
    "joining",
    "consuming",
    "cut off",
    "evicted",
    "consuming",
  ]);
  expect(ownersAt(shown, 20_000)).toEqual(["w-0", "w-0", "w-0+w-1", "w-0+w-1"]);
  expect(shown.groups[0].topics).toEqual([{ name: "a", partitions: 4 }]);
  expect(shown.faults).toMatchObject([{ startMs: 10_000, endMs: 25_000, label: "isolate w-1" }]);
  expect(JSON.parse(JSON.stringify(shown))).toEqual(shown);
});

test("the lanes add up to the metrics", () => {
  const { observed, summary } = play(
    scenario("{ at: 10s, do: stall, target: w-1, for: 15s }", "max.poll.interval.ms: 5000"),
  );
  const [{ outages, overlaps }] = viewOf(observed, summary).groups;
  const measured = (bands) => bands.filter(([, toMs]) => toMs > summary.measuredFromMs);
  const totalMs = (bands) =>
    measured(bands).reduce((sum, [fromMs, toMs, , lanes]) => sum + (toMs - fromMs) * lanes.length, 0);
  expect(summary.metrics.overlapMs).toBeGreaterThan(1000);
  expect(totalMs(overlaps)).toBeCloseTo(summary.metrics.overlapMs, 0);
  expect(totalMs(outages) / 1000).toBeCloseTo(summary.metrics.pausedPartitionSeconds, 1);
});

test("a sequence runs from the fault to the requests that were fenced, with repeats folded", () => {
  const { members, rows } = view(ZOMBIE.events).rebalances.find(({ number }) => number === 1).sequence;
  expect(members).toEqual(["w-1", "w-0"]);
  expect(rows.slice(0, 14).map(({ text }) => text)).toEqual([
    "isolate begins",
    "removed: session timeout",
    "PreparingRebalance",
    "Heartbeat (generation 1)",
    "REBALANCE_IN_PROGRESS",
    "gives up 2 partitions",
    "JoinGroup",
    "generation 2, 1 member",
    "CompletingRebalance",
    "JoinGroup reply (generation 2)",
    "SyncGroup (generation 2)",
    "Stable",
    "SyncGroup reply",
    "takes 4 partitions",
  ]);
  const fenced = rows.filter(({ kind }) => kind === "fenced").reduce((sum, { count }) => sum + count, 0);
  expect(fenced).toBeGreaterThan(0);
  expect(fenced).toBe(ZOMBIE.summary.metrics.errors.UNKNOWN_MEMBER_ID);
});

test("a killed member is down, a stopped one too, and both return", () => {
  const shown = view(
    play(
      scenario(
        "{ at: 10s, do: kill, target: w-0 }, { at: 12s, do: start, target: w-0 }, { at: 25s, do: restart, target: w-1, down: 5s }",
      ),
    ).events,
  );
  expect([11, 13, 20].map((s) => stateAt(shown, "w-0", s * 1000))).toEqual(["down", "joining", "consuming"]);
  expect([28, 39].map((s) => stateAt(shown, "w-1", s * 1000))).toEqual(["down", "consuming"]);
});

test("KIP-848 shows its states, and its members end up consuming", () => {
  const shown = view(play(scenario("{ at: 16s, do: scale, target: w, to: 5 }", "group.protocol: consumer")).events);
  expect(shown.groups[0].states.map(([, state]) => state)).toContain("Reconciling");
  const last = shown.groups[0].members.map(({ states }) => states.at(-1)[1]);
  expect(last.sort()).toEqual(["consuming", "consuming", "consuming", "consuming", "idle"]);
  expect(
    shown.rebalances.at(-1).sequence.rows.some(({ text }) => /^epoch \d+: 1 partition, revoke 1$/.test(text)),
  ).toBe(true);
});

test("a client that reports nothing is drawn from what the coordinator saw", () => {
  const COORDINATORS = /^(run-|member-|group-|granted|exchange|rebalance-|generation-|offsets-)/;
  const shown = view(ZOMBIE.events.filter(({ type }) => COORDINATORS.test(type)));
  expect(shown.groups[0].members.map(({ coordinatorView }) => coordinatorView)).toEqual([true, true]);
  expect([1, 9, 20, 35].map((s) => stateAt(shown, "w-1", s * 1000))).toEqual([
    "joining",
    "consuming",
    "down",
    "consuming",
  ]);
  expect(ownersAt(shown, 9_000)).toEqual(["w-0", "w-0", "w-1", "w-1"]);
  expect(ownersAt(shown, 20_000)).toEqual(["w-0", "w-0", "w-0", "w-0"]);
});

test("a log cut short anywhere gives a view that survives JSON", () => {
  for (let length = 1; length < ZOMBIE.events.length; length += length < 40 ? 1 : 17) {
    const shown = view(ZOMBIE.events.slice(0, length));
    expect(shown.verdict).toBe("disturbed");
    expect(JSON.parse(JSON.stringify(shown))).toEqual(shown);
  }
});

test("the headline tells of delay and loss, whatever the verdict, and of outages where the delay is not known", () => {
  expect(view(ZOMBIE.events).headline).toEqual({
    main: expect.stringMatching(/^Messages waited up to [\d.]+ m?s/),
    detail: expect.stringMatching(/^No record was lost\. \d+ records were processed again\.$/),
  });
  const dead = play(scenario("{ at: 30s, do: kill, target: w-1 }", "session.timeout.ms: 45000"));
  expect(dead.summary.verdict).toBe("pass");
  expect(view(dead.events).headline.main).toMatch(
    /up to (9\.\d+|10) s, and 99% .*\. 2 partitions were still unread when the run ended\.$/,
  );
  const soFar = readLog(dead.events.filter(({ atMs }) => atMs < 35_000));
  expect(viewOf(soFar, summarize(soFar, null), true).headline).toEqual({
    main: "Nobody can read 2 partitions now.",
    detail: "",
  });
  const lossy = { ...dead.summary.metrics, records: { ...dead.summary.metrics.records, skipped: 7 } };
  expect(viewOf(dead.observed, { ...dead.summary, metrics: lossy }).headline.main).toMatch(/^7 records were lost\./);
});

test("a hot partition is named though it was never paused, and the headline says that its records still wait", () => {
  const { headline, worst } = view(
    play(`duration: 47s
topics: { a: { partitions: 3, rate: 30, weights: { 1: 4 } } }
members: { w: { count: 3, config: { max.poll.records: 5 }, app: { record: 100ms } } }`).events,
  );
  // From about 6 s on, its owner processes 10 of the 20 records that arrive each second.
  expect(worst).toEqual({
    partitions: [],
    members: [],
    behind: [expect.objectContaining({ topic: "a", partition: 1, waiting: expect.closeTo(530, -1.5) })],
  });
  expect(worst.behind[0].oldestMs).toBeCloseTo(26_500, -3);
  expect(headline.detail).toMatch(/^The run ended with 5\d\d records still waiting in 1 partition, for up to 2\d/);
  expect(view(ZOMBIE.events).worst.behind).toEqual([]);
});

test("a member that only lost time to another's crash is not among the worst", () => {
  const { summary, events } = play(scenario("{ at: 11300ms, do: kill, target: w-1 }"));
  expect(summary.worst.members.map(({ member }) => member)).toEqual(["w-1", "w-0"]);
  expect(view(events).worst.members.map(({ member }) => member)).toEqual(["w-1"]);
});

test("a member whose batch holds a rebalance up is busy, and comes first in the diagram", () => {
  const { events } = play(`duration: 60s
topics: { a: { partitions: 9, rate: 18, batchEvery: 5s } }
members: { w: { count: 9, config: { heartbeat.interval.ms: 1000 } } }
timeline:
  - { at: 10s, do: slow, target: w-7, record: 1300ms, for: 12s }
  - { at: 17s, do: stop, target: w-0 }
  - { at: 50s, do: stop, target: w-1 }`);
  const shown = view(events);
  const [slow, ordinary] = shown.rebalances.filter(({ number }) => number !== null);
  expect([slow.heldUpBy, slow.sequence.members[0], ordinary.heldUpBy]).toEqual(["w-7", "w-7", null]);
  expect(stateAt(shown, "w-7", (slow.startMs + slow.endMs) / 2)).toBe("busy");
});

test("a run on a real cluster shows its brokers' absences, and says what the lab cannot see", () => {
  const onKafka = ZOMBIE.events.map((event) =>
    event.type === "coordinator-started" ? { ...event, describeEveryMs: 200 } : event,
  );
  const { group } = ZOMBIE.observed.groups[0];
  const shown = view([
    ...onKafka,
    { type: "broker-left", atMs: 5_000, broker: 2 },
    { type: "broker-left", atMs: 6_000, broker: 3 },
    { type: "broker-joined", atMs: 8_000, broker: 2 },
    { type: "group-unobserved", atMs: 1_000, group, protocol: "streams" },
  ]);
  expect(shown.faults.map(({ label, startMs, endMs }) => [label, startMs, endMs])).toEqual([
    ["broker 2 away", 5_000, 8_000],
    ["broker 3 away", 6_000, shown.endMs],
    ["isolate w-1", 10_000, 25_000],
  ]);
  expect(shown.caveats.join(" ")).toMatch(/cannot see the members.*up to 200 ms late.*could not be checked: \w/);
  expect(shown.headline.main).not.toMatch(/partition/i);
});

test("each firing of a repeated step has its own start and end", () => {
  const { faults } = view(play(scenario("{ at: 10s, repeat: 12s, do: pause, target: w-1, for: 2s }")).events);
  expect(faults.map(({ startMs, endMs }) => [startMs, endMs])).toEqual([
    [10_000, 12_000],
    [22_000, 24_000],
    [34_000, 36_000],
  ]);
});
