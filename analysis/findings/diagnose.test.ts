import { describe, expect, test } from "vitest";
import { play } from "../../runner/testing.ts";
import { generateScenario } from "../../search/generate.ts";
import { sum } from "../../util/collections.ts";
import { flagsOf, playSteps } from "../testing.ts";

const KIP_848 = [
  "group.protocol=consumer",
  "group.consumer.min.session.timeout.ms=6000",
  "group.consumer.session.timeout.ms=6000",
  "group.consumer.min.heartbeat.interval.ms=1000",
  "group.consumer.heartbeat.interval.ms=1000",
];
const STATIC = "group.instance.id=$member";

function kindsOf(steps: string[], set: string[]): string[] {
  return playSteps(steps, set).summary.findings.map(({ kind }) => kind);
}

describe.each([
  ["classic", []],
  ["KIP-848", KIP_848],
])("%s", (_, protocol) => {
  test.each(["sync", "async", "auto"])("a healthy run with %s commits has no findings", (commit) => {
    expect(kindsOf([], [...protocol, `members.worker.app.commit=${commit}`])).toEqual([]);
  });

  test.each([
    ["long-pause", "at: 5s, do: pause, target: worker-1, for: 11s", []],
    ["cut-off", "at: 5s, do: isolate, target: worker-1, for: 12s", []],
    ["blocked-application", "at: 5s, do: stall, target: worker-1, for: 12s", []],
    ["static-not-back", "at: 5s, do: restart, target: worker-1, down: 8s", [STATIC]],
    ["storm", "at: 5s, do: slow, target: worker, record: 300ms", ["duration=90s"]],
    [
      "poison-record",
      null,
      ["duration=60s", "members.worker.app.slowRecords=[{ topic: orders, partition: 0, offset: 50, takes: 13s }]"],
    ],
    [
      "skew",
      null,
      [
        "topics={ b: { partitions: 1 }, c: { partitions: 1 } }",
        ...(protocol.length > 0 ? ["group.remote.assignor=range"] : []),
      ],
    ],
  ])("following the advice for %s cures it", (kind, step, own) => {
    const [steps, set] = [step ? [step] : [], [...protocol, ...own]];
    const finding = playSteps(steps, set).summary.findings.find((each) => each.kind === kind);
    const changes = flagsOf(finding);
    expect(changes.map((change) => change.split("=")[0])).toEqual(finding?.settings);
    const { summary } = playSteps(steps, [...set, ...changes]);
    expect(summary.findings.map((each) => each.kind)).not.toContain(kind);
    expect(summary.evictions).toEqual([]);
  });

  test("an overloaded group is told how many members would keep up", () => {
    const set = [...protocol, "members.worker.app.record=80ms", "max.poll.records=10"];
    const [finding] = playSteps([], set).summary.findings;
    expect(finding).toMatchObject({
      kind: "too-little-capacity",
      advice: expect.stringContaining("at least 6 members"),
    });
    expect(kindsOf([], [...set, "members.worker.count=6"])).toEqual([]);
  });

  test("a member that will not let go  is named", () => {
    const steps = ["at: 5s, do: stall, target: worker-1, for: 8s", "at: 6s, do: scale, target: worker, to: 6"];
    const [finding] = playSteps(steps, protocol).summary.findings;
    expect(finding).toMatchObject({ kind: "slow-joiner", members: ["worker-1"], steps: [0, 1] });
  });

  test.each([
    ["for a commit after each", "members.worker.app.commit=per-record", "members.worker.app.commit=sync"],
    ["for a commit after every 2", "max.poll.records=2", null],
  ])("the wait %s counts against capacity", (words, cause, cure) => {
    const steps = ["at: 3s, do: latency, target: worker-1, link: coordinator, delay: 100ms"];
    const [finding] = playSteps(steps, [...protocol, cause]).summary.findings;
    expect(finding).toMatchObject({ kind: "too-little-capacity", members: ["worker-1"], steps: [0] });
    expect(finding?.message).toMatch(new RegExp(`20\\d ms ${words},`));
    const advised = cure ?? flagsOf(finding)[0];
    expect(kindsOf(steps, [...protocol, advised])).toEqual(["slow-link"]);
  });

  test("a slow onPartitionsAssigned is named", () => {
    const set = [...protocol, "members.worker.app.onAssign=3s"];
    expect(kindsOf([], set)).toEqual([]);
    expect(kindsOf(["at: 15s, do: scale, target: worker, to: 4"], set)[0]).toBe("slow-callback");
  });

  test("a data link that stays cut is not waved through", () => {
    const [finding] = playSteps(["at: 5s, do: isolate, target: worker-1, link: data"], protocol).summary.findings;
    expect(finding?.advice).toContain("no timeout will ever reassign its partitions");
  });

  test("a full group names the broker's setting", () => {
    const setting = protocol.length > 0 ? "group.consumer.max.size" : "group.max.size";
    const { findings } = playSteps(["at: 5s, do: scale, target: worker, to: 4"], [...protocol, `${setting}=3`]).summary;
    expect(findings[0]).toMatchObject({ kind: "refused-member", members: ["worker-3"], settings: [setting] });
  });
});

test("the timer and the log phrases are those of the run's protocol", () => {
  const crash = ["at: 5s, do: kill, target: worker-1"];
  const [classic, consumer] = [playSteps(crash).summary, playSteps(crash, KIP_848).summary];
  expect(classic.history[0]).toMatchObject({
    explanation: "worker-1 was killed at 5 s, so session.timeout.ms (6 s) ran out and it was evicted.",
    fault: { kind: "kill", step: 0, member: "worker-1" },
    timer: { setting: "session.timeout.ms", valueMs: 6000 },
  });
  expect(consumer.history[0]?.timer).toEqual({ setting: "group.consumer.session.timeout.ms", valueMs: 6000 });
  expect(classic.findings[0]?.kafkaLog.broker).toContain("on heartbeat expiration");
  expect(consumer.findings[0]?.kafkaLog.broker).toEqual(["fenced from the group because the member session expired"]);
});

test.each(["pause", "isolate, link: coordinator"])(
  "under KIP-848, a hand-over that waits out a %s is a hold-up",
  (fault) => {
    const steps = [`at: 5s, do: ${fault}, target: worker-1, for: 4900ms`, "at: 5s, do: scale, target: worker, to: 6"];
    expect(playSteps(steps, KIP_848).summary.findings).toMatchObject([
      { kind: "slow-joiner", members: ["worker-1"], steps: [0, 1], settings: [] },
    ]);
  },
);

test("a barrier that an eviction closes names the member that it waited for", () => {
  const steps = ["at: 5s, do: restart, target: worker-1, signal: kill, down: 1s"];
  const { history, findings } = playSteps(steps).summary;
  expect(history[0]?.heldUpBy).toBe("worker-1");
  expect(findings[0]?.settings).toContain("group.instance.id");
  expect(playSteps(steps, [STATIC]).summary.history).toEqual([]);
  expect(history[0]?.explanation).toMatch(/barrier waited [\d.]+ s for worker-1, which was killed at 5 s/);
});

test("no timeout is advised against a round that a slow link drew out", () => {
  const steps = ["at: 3s, do: latency, target: worker-1, delay: 1500ms", "at: 8s, do: scale, target: worker, to: 4"];
  const finding = playSteps(steps).summary.findings.find(({ kind }) => kind === "slow-joiner");
  expect(finding?.settings).toEqual(["partition.assignment.strategy"]);
});

test("a lost reply is charged with the rebalance that it caused", () => {
  const steps = ["at: 3s, do: drop, target: leader, reply: SyncGroup", "at: 5s, do: scale, target: worker, to: 4"];
  const { history, findings } = playSteps(steps).summary;
  expect(history.map(({ fault }) => fault?.kind)).toEqual(["scale", "drop"]);
  expect(findings.find(({ kind }) => kind === "ridden-out")?.message).toContain("cost 1 rebalance");
});

test("repeats fold into one finding", () => {
  const steps = [0, 1].map((index) => `at: ${3 + 13 * index}s, do: pause, target: worker-${index}, for: 8s`);
  const pauses = playSteps(steps).summary.findings.filter(({ kind }) => kind === "long-pause");
  expect(pauses).toMatchObject([{ count: 2, members: ["worker-0", "worker-1"], steps: [0, 1], startMs: 3000 }]);
});

test("what is set already is not advised", () => {
  const steps = ["at: 3s, do: stall, target: worker-1, for: 8s", "at: 4s, do: scale, target: worker, to: 4"];
  const settingsFor = (set: string[]) => playSteps(steps, set).summary.findings[0]?.settings;
  expect(settingsFor([])).toEqual(["partition.assignment.strategy"]);
  expect(settingsFor(["partition.assignment.strategy=cooperative-sticky"])).toEqual([]);
});

test("the rebalances' costs add up to the run's", () => {
  const steps = ["at: 3s, do: kill, target: worker-1", "at: 14s, do: scale, target: worker, to: 5"];
  const { history, metrics } = playSteps(steps, ["members.worker.app.commit=auto"]).summary;
  const costs = history.map(({ cost }) => cost);
  expect(sum(costs.map((cost) => cost.pausedPartitionSeconds))).toBeCloseTo(metrics.pausedPartitionSeconds, 1);
  expect(costs.map((cost) => cost.duplicates)).toEqual([metrics.records.duplicated, 0]);
  expect(costs[0]?.duplicates).toBeGreaterThan(0);
  expect(costs[0]?.lag).toBeGreaterThan(100);
});

test("random runs are told in whole sentences", () => {
  for (let seed = 1; seed <= 25; seed++) {
    const { findings, history } = play(generateScenario(seed), { seed }).summary;
    const texts = [
      ...findings.flatMap(({ message, advice }) => [message, advice]),
      ...history.map((entry) => entry.explanation),
    ];
    for (const text of texts)
      expect(text, `seed ${seed}`).toMatch(/^(?!.*(undefined|null|NaN|Infinity| {2}| -\d))\S.*\.$/);
  }
});

test("a batch that a stall drew out is reported with the stall, and not as a near miss", () => {
  const { findings } = play(`
duration: 32s # The batch ends at 26.4 s. The run ends before the member has processed it again.
topics: { a: { partitions: 1, backlog: 4 } }
members: { w: { config: { max.poll.interval.ms: 10000 }, app: { record: 1600ms } } }
timeline: [{ at: 5100ms, do: stall, target: w, for: 17s }]`).summary;
  expect(findings[0].message).toMatch(/^w-0 had its application thread blocked for 17 s/);
  expect(findings.map(({ kind }) => kind)).not.toContain("near-miss");
});

test("a slowdown that nearly evicts is not also said to need no change", () => {
  const { findings } = play(`
duration: 40s
topics: { a: { partitions: 1, rate: 10 } }
members: { w: { config: { max.poll.interval.ms: 10000, max.poll.records: 8 } } }
timeline: [{ at: 10s, do: slow, target: w, record: 1s, for: 20s }]`).summary;
  expect(findings.map(({ kind }) => kind)).toContain("near-miss");
  expect(findings.map(({ advice }) => advice).join()).not.toContain("Nothing needs changing");
});
