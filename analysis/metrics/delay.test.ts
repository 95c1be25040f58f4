import { afterEach, describe, expect, test, vi } from "vitest";
import { TopicLog } from "../../coordinator/topic-log.ts";
import { positionsOf } from "../../model/record-ids.ts";
import { seededRandom } from "../../ports/random.ts";
import { Recorder } from "../../runner/play/recorder.ts";
import { play } from "../../runner/testing.ts";
import { append, sum } from "../../util/collections.ts";
import { readLog } from "../observations/run.ts";
import { summarize } from "../summary.ts";
import { delayTotalsOf, totalsOverSameRecords } from "./delay.ts";

afterEach(() => vi.restoreAllMocks());

/** Plays a scenario, and also keeps what each process reported of its work, as it reached the runner. */
function playAndListen(yaml, seed) {
  const processes = [];
  const { track } = Recorder.prototype;
  vi.spyOn(Recorder.prototype, "track").mockImplementation(function (spec) {
    const reports = [];
    const queued = [];
    processes.push({ spec, reports, queued });
    const listener = track.call(this, spec);
    return (report, atMs) => {
      if (report.type.startsWith("work")) reports.push(structuredClone(report));
      if (report.type === "records-queued") queued.push(...structuredClone(report.ranges));
      listener(report, atMs);
    };
  });
  return { ...play(yaml, { seed }), processes };
}

/** When each record became visible in a broker's log, found by asking that log for its end every millisecond. */
function arrivalsOf({ observed, events }, spec) {
  const log = new TopicLog(spec, observed.start.seed, null);
  const changes = events.filter(({ type, topic }) => type === "topic-changed" && topic === spec.name);
  const arrivals = [];
  for (let nowMs = 0; nowMs <= observed.window.toMs; nowMs++) {
    while (changes[0]?.atMs <= nowMs) log.change(changes.shift());
    for (let partition = 0; partition < log.partitionCount; partition++) {
      const dueMs = log.growsAtMs(partition);
      arrivals[partition] ??= [];
      while (arrivals[partition].length < log.endOffset(partition, nowMs))
        arrivals[partition].push(dueMs > nowMs - 1 && dueMs <= nowMs ? dueMs : nowMs);
    }
  }
  return arrivals;
}

/** The times at which processes finished each record. */
function finishesOf({ processes, observed }) {
  const finishes = new Map();
  for (const { spec, reports } of processes) {
    const { endMs, signals } = observed.processes.of(spec.name)[spec.incarnation];
    const wasKilled = signals.some(({ fault }) => fault.do === "kill");
    const pauses = observed.processes.faultsOn(spec.name).filter(({ fault }) => fault.do === "pause");
    reports.forEach((work, index) => {
      if (work.type !== "work") return;
      const keys = work.ranges.flatMap(({ topic, partition, from, to }) =>
        Array.from({ length: to - from }, (_, at) => `${topic} ${partition} ${from + at}`),
      );
      keys.slice(0, reports[index + 1]?.done).forEach((key, at) => {
        let timeMs = work.startMs + (work.finishedAfterMs?.[at] ?? (at + 1) * work.recordMs);
        for (const pause of pauses) if (pause.startMs < timeMs && timeMs < pause.endMs) timeMs = pause.endMs;
        const diedPaused = wasKilled && pauses.some((pause) => pause.endMs >= endMs && pause.startMs < timeMs);
        if (!diedPaused && timeMs <= Math.min(endMs, observed.window.toMs) + 0.001) append(finishes, key, timeMs);
      });
    });
  }
  return finishes;
}

function recount(played, spec) {
  const finishes = finishesOf(played);
  const { groups, window } = played.observed;
  const lost = groups.flatMap(({ records }) => records.skipped).filter(({ topic }) => topic === spec.name);
  const delays = arrivalsOf(played, spec).flatMap((arrivals, partition) =>
    arrivals.flatMap((arrivalMs, offset) => {
      const isLost = lost.some((range) => range.partition === partition && range.from <= offset && offset < range.to);
      if (isLost || arrivalMs < played.summary.delayFromMs) return [];
      return [Math.min(window.toMs, ...(finishes.get(`${spec.name} ${partition} ${offset}`) ?? [])) - arrivalMs];
    }),
  );
  return { delays, lost: lost.reduce((count, { from, to }) => count + to - from, 0) };
}

/** A record is lost if nobody finished it, its offset was committed, and no running process still has it. */
function expectRecordsToMatch(played) {
  const { groups } = played.observed;
  const finishes = finishesOf(played);
  expect(played.summary.violations).toEqual([]);
  // Work under another group id is a duplicate in both groups.
  if (groups.length > 1) return;
  const { duplicates, skipped } = groups[0].records;
  const repeats = sum([...finishes.values()].map((timesMs) => timesMs.length - 1));
  expect(sum(duplicates.map(({ count }) => count))).toBe(repeats);
  const keysOf = (ranges) =>
    [...positionsOf(ranges)].map(({ topic, partition, offset }) => `${topic} ${partition} ${offset}`);
  const running = played.processes.filter(
    ({ spec }) => played.observed.processes.of(spec.name)[spec.incarnation].endMs === Infinity,
  );
  const held = new Set(
    keysOf(
      running.flatMap(({ reports, queued }) => [
        ...queued,
        ...(reports.findLast(({ ranges }) => ranges)?.ranges ?? []),
      ]),
    ),
  );
  const committed = played
    .of("offsets-final")
    .flatMap(({ topic, committed }) => committed.map((to, partition) => ({ topic, partition, from: 0, to })));
  const lost = keysOf(committed).filter((key) => !finishes.has(key) && !held.has(key));
  // What auto.offset.reset passed over is lost too, even if nothing was committed after it.
  const reset = new Set(keysOf(skipped.filter(({ byReset }) => byReset)));
  expect(new Set(keysOf(skipped))).toEqual(new Set([...lost, ...reset]));
}

function expectToMatch({ delayMs, records }, { delays, lost }, deadlineMs) {
  const sorted = delays.toSorted((a, b) => a - b);
  expect(delayMs.count).toBe(sorted.length);
  if (sorted.length === 0) return;
  const at = (share) => sorted[Math.ceil(sorted.length * share) - 1];
  const mean = sorted.reduce((a, b) => a + b) / sorted.length;
  const right = { min: sorted[0], mean, p50: at(0.5), p99: at(0.99), p999: at(0.999), max: at(1) };
  // The summary rounds to 0.01 ms.
  for (const [name, ms] of Object.entries(right))
    expect(Math.abs(delayMs[name] - ms), name).toBeLessThanOrEqual(ms / 100 + 0.01);
  expect(records.late).toBe(lost + sorted.filter((ms) => ms > deadlineMs).length);
}

/** Keys for a loaded scenario. They have random numbers of their own, so the plain scenario of that seed is the same. */
function randomLoad(seed, client) {
  const random = seededRandom(seed, "load");
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const commit = pick("finished", "polled");
  const workers = `, workers: { count: ${pick(1, 3, 8)}, queue: ${pick(1, 20, 500)}, drain: ${pick(0, 1, 8)}s, commit: ${commit} }`;
  return {
    weights: pick("", ", weights: { 0: 10 }", ", weights: { 1: 0, 3: 2.5 }"),
    app: [
      client === "kafkajs" ? "" : pick("", workers, workers, workers),
      pick("", ", uses: db"),
      pick("", ", failures: { share: 2%, retries: 2, backoff: 700ms }"),
    ].join(""),
    step: "{ at: 9s, do: throttle, target: worker, cpu: 5%, for: 12s }",
  };
}

function randomScenario(seed, isLoaded) {
  const random = seededRandom(seed, "delay test");
  const between = (low, high) => low + Math.floor(random() * (high - low + 1));
  const pick = (...choices) => choices[between(0, choices.length - 1)];
  const client = pick("java", "java", "librdkafka", "kafkajs");
  const classic = "session.timeout.ms: 6000, heartbeat.interval.ms: 1000";
  const polls = "max.poll.interval.ms: 6000";
  const config = {
    java: pick(
      `${classic}, ${polls}`,
      `${classic}, ${polls}, partition.assignment.strategy: cooperative-sticky`,
      `group.protocol: consumer, ${polls}`,
    ),
    librdkafka: `${classic}, ${polls}, auto.commit.interval.ms: 700`,
    kafkajs: classic,
  }[client];
  const member = () => `target: worker-${between(0, 2)}`;
  const steps = [
    () => `do: restart, signal: kill, ${member()}, down: ${between(1, 9000)}ms`,
    () => `do: kill, ${member()}`,
    () => `do: pause, ${member()}, for: ${between(300, 12_000)}ms`,
    () => `do: stall, ${member()}, for: ${between(300, 9000)}ms`,
    () => `do: isolate, link: coordinator, ${member()}, for: ${between(5000, 12_000)}ms`,
    () => `do: slow, ${member()}, record: ${pick("400ms", "{ p50: 200ms, p99: 4s }")}, for: 9s`,
    () => `do: rate, topic: a, to: ${pick(0, 3, 90)}`,
    () => "do: partitions, topic: a, to: 7",
    () => `do: rollout, target: worker, every: 2s${pick("", ", config: { group.id: next }")}`,
  ];
  const chosen = steps.filter(() => random() < 0.45);
  const load = isLoaded ? randomLoad(seed, client) : { weights: "", app: "" };
  return `
duration: 45s
deadline: 2s
dependencies: { db: { concurrency: 2 } }
freshGroup: ${pick(true, false, false)}
${pick("", "", "warmup: 6500ms")}
topics:
  a: { partitions: 4, rate: ${between(5, 50)}, backlog: ${pick(0, 0, 333)}, batchEvery: ${pick(37, 500, 1700)}ms${load.weights} }
  b: { partitions: 2, rate: ${pick(0.7, 11)} }
members:
  worker:
    count: 3
    client: ${client}
    config: { ${config}, auto.offset.reset: ${pick("earliest", "latest")} }
    app: { cpu: 50%, record: ${pick("12ms", "{ p50: 5ms, p99: 300ms }", "{ p50: 2ms, p99: 900ms, max: 3s }")}${load.app} }
timeline: [${chosen
    .map((step) => `{ at: ${between(2000, 30_000)}ms, ${step()} }`)
    .concat(load.step ?? [])
    .join(", ")}]
`;
}

test.each([
  ["plain", false],
  ["weights, workers, a dependency, failures and a CPU limit", true],
])(
  "delay, duplicates and lost records equal a recount of every record: %s",
  (_, isLoaded) => {
    const seen = { duplicated: 0, skipped: 0, rebalances: 0 };
    for (let seed = 1; seed <= Number(process.env.DELAY_SEEDS ?? (isLoaded ? 12 : 20)); seed++) {
      const yaml = randomScenario(seed, isLoaded);
      const played = playAndListen(yaml, seed);
      vi.restoreAllMocks();
      const { metrics } = played.summary;
      const { topics } = played.observed.start.scenario;
      const recounts = topics.map((spec) => recount(played, spec));
      const all = { delays: recounts.flatMap(({ delays }) => delays), lost: recounts[0].lost + recounts[1].lost };
      try {
        expectToMatch(metrics, all, 2000);
        expectRecordsToMatch(played);
        for (const [index, { name }] of topics.entries()) expectToMatch(metrics.topics[name], recounts[index], 2000);
      } catch (error) {
        throw new Error(`Seed ${seed}: ${error.message}${yaml}`);
      }
      seen.duplicated += metrics.records.duplicated;
      seen.skipped += metrics.records.skipped;
      seen.rebalances += metrics.rebalances;
    }
    for (const count of Object.values(seen)) expect(count).toBeGreaterThan(0);
  },
  600_000,
);

test.each([2_000, 41_300])(
  "records that wait far longer than a batch's interval match a recount, with a deadline of %i ms",
  (deadlineMs) => {
    const yaml = `
duration: 70s
deadline: ${deadlineMs}ms
topics: { a: { partitions: 3, rate: 170, backlog: 500, batchEvery: 23ms } }
members: { worker: { count: 1, app: { record: 900ms } } }
timeline: [{ at: 11s, do: rate, topic: a, to: 9 }, { at: 26s, do: rate, topic: a, to: 0 }, { at: 33s, do: rate, topic: a, to: 400 }]
`;
    const played = playAndListen(yaml, 1);
    vi.restoreAllMocks();
    expectToMatch(played.summary.metrics, recount(played, played.observed.start.scenario.topics[0]), deadlineMs);
  },
);

test.each([
  ["1.7ms", 2_000],
  ["1.7ms", 17_300],
  ["9.1ms", 17_300],
])(
  "an old backlog that is worked off at %s a record matches a recount, with a deadline of %i ms",
  (record, deadlineMs) => {
    const yaml = `
duration: 50s
deadline: ${deadlineMs}ms
topics: { a: { partitions: 3, rate: 170, batchEvery: 23ms } }
members: { worker: { count: 1, app: { record: ${record} } } }
timeline:
  - { at: 5s, do: stall, target: worker, for: 27s }
  - { at: 9s, do: rate, topic: a, to: 9 }
  - { at: 11s, do: rate, topic: a, to: 0 }
  - { at: 13s, do: rate, topic: a, to: 400 }
`;
    const played = playAndListen(yaml, 1);
    vi.restoreAllMocks();
    expectToMatch(played.summary.metrics, recount(played, played.observed.start.scenario.topics[0]), deadlineMs);
  },
);

const scenario = (rest, app = "record: 10ms") => `
duration: 60s
topics: { a: { partitions: 1, rate: 2 } }
members: { w: { count: 1, app: { ${app} } } }
${rest}`;

describe("by arithmetic", () => {
  test("a healthy group's delay is the record time, without the wait for the group to form", () => {
    const { delayMs, records } = play(scenario("")).summary.metrics;
    expect(delayMs.min).toBeGreaterThanOrEqual(10);
    expect(delayMs.max).toBeLessThan(15);
    expect(records.late).toBeNull();
  });

  test("a record that still waits counts with its age", () => {
    const { delayMs, records } = play(scenario("deadline: 10s\ntimeline: [{ at: 20s, do: kill, target: w }]")).summary
      .metrics;
    expect(delayMs.max).toBeGreaterThan(39_499);
    expect(delayMs.max).toBeLessThan(40_020);
    expect(records.late).toBe(60);
  });

  test("the backlog counts as produced at time 0", () => {
    const { summary } = play(scenario(""), { set: ["topics.a.rate=0", "topics.a.backlog=100"] });
    const { count, min, max } = summary.metrics.delayMs;
    expect([count, summary.delayFromMs]).toEqual([100, 0]);
    expect(min).toBeGreaterThan(3000);
    expect(max - min).toBeCloseTo(990);
  });

  test("a change of rate that a paused coordinator applies late moves the records' arrival too", () => {
    const steps = "[{ at: 10s, do: pause, target: coordinator, for: 5s }, { at: 11s, do: rate, topic: a, to: 20 }]";
    const { delayMs } = play(scenario(`warmup: 30s\ntimeline: ${steps}`)).summary.metrics;
    expect(delayMs.count).toBe(600);
    expect(delayMs.max).toBeLessThan(110);
  });

  test("no record takes longer than max", () => {
    const record = (max) => play(scenario("", `record: { p50: 1ms, p99: 100ms${max} }`), { set: ["duration=10m"] });
    expect(record("").summary.metrics.delayMs.max).toBeGreaterThan(200);
    expect(record(", max: 120ms").summary.metrics.delayMs.max).toBeLessThan(125);
  });
});

test("expectations can name the delay of the run, a group and a topic", () => {
  const expectations = `deadline: 5ms
expect: { delayMs.p999: { atMost: 20 }, topics.a.delayMs.max: { atMost: 5 }, topics.a.records.late: { atLeast: 100 } }`;
  expect(play(scenario(expectations)).summary.expectations.map(({ met }) => met)).toEqual([true, false, true]);
  expect(() => play(scenario("expect: { topics.b.delayMs.max: 1 }"))).toThrow('unknown topic "b"');
  expect(() => play(scenario("expect: { records.late: 0 }"))).toThrow("needs a deadline");
});

test("delay is null in a log without the counts, and in one that was cut short", () => {
  const { events } = play(scenario("deadline: 1s"));
  for (const log of [events.filter(({ type }) => type !== "delays-counted"), events.slice(0, -1)]) {
    const { metrics } = summarize(readLog(log), null);
    expect([metrics.delayMs, metrics.records.late, metrics.topics.a.delayMs]).toEqual([null, null, null]);
  }
});

test("a group that forms slowly is compared over the same records, and its formation costs it nothing", () => {
  const totals = [0, 14_000].map((delayMs) => {
    const set = [`coordinator.group.initial.rebalance.delay.ms=${delayMs}`, "topics.a.rate=60", "duration=90s"];
    return delayTotalsOf(play(scenario(""), { set }).observed);
  });
  expect(totals[1].fromMs).toBeGreaterThan(totals[0].fromMs + 14_000);
  const [quick, slow] = totalsOverSameRecords(totals).totals;
  expect(slow.count).toBe(quick.count);
  expect(slow.totalMs / quick.totalMs).toBeCloseTo(1, 1);
});

test("a batch of many quick records is counted without visiting each", () => {
  const { delayMs } = play(scenario("", "record: 0.01ms"), {
    set: ["topics.a.rate=20000", "max.poll.records=10000", "topics.a.recordBytes=10"],
  }).summary.metrics;
  // Each batch of 10,000 records takes 100 ms.
  expect(delayMs.p50 - delayMs.min).toBeCloseTo(50, 0);
  expect(delayMs.p99 / delayMs.max).toBeCloseTo(0.99, 1);
});
