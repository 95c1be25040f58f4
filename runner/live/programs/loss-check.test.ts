// Plays the part of a user's program and of the coordinator, and reads the result as the analysis does.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These are the placeholders of a records file.
import { describe, expect, test } from "vitest";
import { readLog } from "../../../analysis/observations/run.ts";
import { summarize } from "../../../analysis/summary.ts";
import { parseScenario } from "../../../input/scenario/load.ts";
import { RecordIds } from "../../../model/record-ids.ts";
import { programLines } from "../../../report/comparison-table.ts";
import { doubtAboutLoss } from "../../../report/program-rows.ts";
import { recordLists } from "../../../report/record-lists.ts";
import { ConsumerNames } from "./consumer-names.ts";
import { FedKeys } from "./fed-keys.ts";
import { LossCheck } from "./loss-check.ts";

const ids = new RecordIds("run", ["orders"]);
const idOf = (offset: number): string => ids.idOf({ topic: "orders", partition: 0, offset });
const span = (from: number, to: number, topic = "orders") => ({ topic, partition: 0, from, to });
const upTo = (to: number, from = 0): number[] => Array.from({ length: to - from }, (_, index) => from + index);

/** One process, w-0, that has joined and was sent 100 orders. */
class Run {
  nowMs = 0;
  readonly log = [];
  readonly #names = new ConsumerNames();
  readonly check: LossCheck;
  readonly work;
  #sequence = 0;

  constructor(done?: object, { config = {}, join = {}, consumers = 1, topics = ["orders"] } = {}) {
    const specs = Object.fromEntries(topics.map((name) => [name, { partitions: 1 }]));
    const file = { duration: "1m", warmup: 0, topics: specs, members: { w: { config } } };
    const { scenario } = parseScenario(JSON.stringify(file), "s.yaml").resolve({ ownProgram: true });
    scenario.topics[0].records = [{ key: "${id}", value: null, headers: [] }];
    const [{ config: settings, subscribe, given }] = scenario.pools;
    this.check = new LossCheck("run", scenario.topics, { nowMs: () => this.nowMs });
    const spec = { name: "w-0", settings, subscribe, startAtMs: 0 };
    const report = ({ ranges, startMs }) => {
      for (const range of ranges) this.emit("processed", { ...range, startMs, endMs: startMs });
    };
    this.work = this.check.track({ ...spec, done: done && { topics: [], perRecord: 1, ...done } }, { report });
    this.emit("run-started", { formatVersion: 1, scenario, seed: 1, mode: "live", runId: "run" });
    this.emit("process-started", { pool: "w", client: "app", topics, settings: {}, step: null, given });
    const info = {
      protocol: "classic",
      instanceId: null,
      sessionTimeoutMs: 9_000,
      rebalanceTimeoutMs: 60_000,
      ...join,
    };
    this.emit("client-settings", { clientId: "c", assignors: ["range"], ...info });
    const memberIds = upTo(consumers).map((slot) => `id-${slot}`);
    for (const memberId of memberIds) this.emit("member-added", { memberId, ...info });
    const partitions = [{ topic: "orders", partitions: [0] }];
    const grants = memberIds.map((memberId, slot) => ({
      member: "w-0",
      memberId,
      epoch: 1,
      partitions: slot ? [] : partitions,
    }));
    this.emit("granted", { grants });
    this.deliver(span(0, 100));
  }

  emit(type: string, fields: object = {}) {
    const ungrouped = ["delivered", "produce-started", "request-refused", "process-signalled"].includes(type);
    const event = this.#names.name({
      type,
      atMs: this.nowMs,
      member: "w-0",
      ...(!ungrouped && { group: "lab" }),
      ...fields,
    });
    this.log.push(event);
    this.check.see(event);
    return event;
  }

  deliver(range): void {
    this.emit("fetch-started", { positions: [{ ...range, committed: 0 }] });
    this.emit("delivered", { startMs: this.nowMs, ranges: [range] });
  }

  /** Each line takes 200 ms. */
  print(offsets: number[], word = "sent"): void {
    for (const offset of offsets) {
      this.nowMs += 200;
      this.work.output(Buffer.from(`${word} ${idOf(offset)}\n`), "stdout");
      this.work.read();
    }
  }

  produce(topic: string, offsets: number[], withIds = true): void {
    this.emit("produce-started", { topic });
    if (!this.work.spec.done?.topics.includes(topic)) return;
    const found = withIds ? offsets.map((offset) => span(offset, offset + 1)) : [];
    const batch = { ...span(0, offsets.length, topic), member: "w-0", sequence: ++this.#sequence, ids: found };
    // A restarted coordinator reports its last batch again.
    for (const _ of [1, 2]) this.check.produced(batch, this.nowMs);
  }

  kill(): void {
    this.emit("process-signalled", { signal: "SIGKILL", step: null });
    this.work.signalled("SIGKILL");
    this.work.exited(null);
  }

  end({ committed = 100, verified = null, verify = verified && "succeeded", uncommitted = [] } = {}) {
    if (committed > 0) this.emit("commit-accepted", { memberId: "id-0", generation: 0, partitions: [] });
    this.emit("offsets-final", { topic: "orders", committed: [committed], end: [100] });
    const endMs = this.nowMs;
    this.work.stopCounting();
    this.nowMs += 5_000;
    if (verified) this.check.verifiedLine(verified.map(idOf).join());
    for (const event of this.check.finalEvents(endMs, verify, () => false, uncommitted))
      this.log.push({ ...event, atMs: endMs });
    const run = readLog([...this.log, { type: "run-ended", atMs: endMs, reason: "completed", message: null }]);
    const summary = summarize(run, null);
    const text = summary.findings.map(({ message, advice }) => `${message} ${advice}`).join(" ");
    return { ...summary, ...summary.metrics.records, text, lists: Object.fromEntries(recordLists(run)) };
  }
}

describe("on a real cluster", () => {
  const openTransaction = [{ ids: [span(90, 100)] }];
  const runWithOutputUpTo90 = () => {
    const run = new Run({ topics: ["invoices"] });
    run.produce("invoices", upTo(90));
    run.kill();
    return run;
  };

  test("committed records whose output is in an open transaction are waited for, and then undecided", () => {
    const run = runWithOutputUpTo90();
    expect(run.end({ uncommitted: openTransaction })).toMatchObject({ skipped: 0, undecided: 10 });
    expect(run.check.awaitsTransaction(openTransaction)).toBe(true);
  });

  test("they are lost once it is aborted", () => {
    expect(runWithOutputUpTo90().end()).toMatchObject({ skipped: 10, undecided: 0 });
  });

  test("a transaction whose offsets are not committed either is not waited for", () => {
    const run = runWithOutputUpTo90();
    expect(run.end({ committed: 90, uncommitted: openTransaction })).toMatchObject({ skipped: 0, undecided: 0 });
    expect(run.check.awaitsTransaction(openTransaction)).toBe(false);
  });

  test("nothing is called lost if the done topic could not be read to its end", () => {
    expect(runWithOutputUpTo90().end({ uncommitted: null })).toMatchObject({ skipped: 0, undecided: 10 });
  });

  test("markers and aborted records in the input are not lost", () => {
    const run = runWithOutputUpTo90();
    run.check.unused(span(92, 100));
    expect(run.end()).toMatchObject({ skipped: 2, undecided: 0 });
  });

  test.each([
    ["retry", true],
    ["lab-repartition", false],
  ])("records may be waiting in %s although the lab has seen no grant of it", (topic, wasDelivered) => {
    const run = runWithOutputUpTo90();
    run.produce(topic, upTo(100));
    if (wasDelivered) run.emit("delivered", { startMs: 0, ranges: [span(0, 90, topic)] });
    expect(run.end()).toMatchObject({ skipped: 0, undecided: 10 });
  });

  test("a line is not matched until the keys from before it are known", () => {
    const run = new Run({ output: "sent" });
    run.check.keysKnownUntil(0);
    run.nowMs = 200;
    run.work.output(Buffer.from("sent order-1234\n"), "stdout");
    run.work.read();
    run.check.produced({ ...span(0, 1), member: "", sequence: 1, ids: [], keys: ["order-1234"] }, 250);
    run.check.keysKnownUntil(240);
    run.work.read();
    expect(run.log.filter(({ type }) => type === "processed")).toMatchObject([{ ...span(0, 1), startMs: 200 }]);
  });
});

describe("duplicates", () => {
  test("are counted for each destination, and a record in two destinations is none", () => {
    const run = new Run({ topics: ["invoices", "dlt"], output: "sent" });
    run.produce("invoices", [...upTo(100), 7, 8, 9]);
    run.produce("dlt", [3]);
    run.print([...upTo(100), 8, 9]);
    expect(run.end()).toMatchObject({
      duplicated: 3,
      skipped: 0,
      done: [3, 0, 2].map((duplicates) => ({ duplicates })),
    });
  });

  test("allow for perRecord", () => {
    const run = new Run({ topics: ["invoices"], perRecord: 2 });
    run.produce("invoices", [...upTo(100), ...upTo(100), 5, 5, 6]);
    expect(run.end()).toMatchObject({ duplicated: 2, skipped: 0 });
  });
});

describe("with only output as evidence", () => {
  test("what is missing just before a kill is undecided, and what the process had passed is lost", () => {
    const run = new Run({ output: "sent" });
    run.print(upTo(100), "received");
    run.print([...upTo(10), ...upTo(80, 11)]);
    run.kill();
    const { skipped, undecided, duplicated, lists } = run.end();
    expect([skipped, undecided, duplicated, JSON.parse(lists.lost).id]).toEqual([1, 20, null, idOf(10)]);
  });

  test("a process that works out of order must have passed a record long ago to have lost it", () => {
    const run = new Run({ output: "sent" });
    run.print([1, 0, ...upTo(100, 2).filter((offset) => offset !== 10 && offset !== 95)]);
    run.kill();
    expect(run.end()).toMatchObject({ skipped: 1, undecided: 1 });
  });

  test.each([
    ["is still running", () => {}, 0],
    ["dies of SIGTERM", (work) => work.exited(null), 0],
    ["exits silently with 143", (work) => work.exited(143), 0],
    ["exits with 0", (work) => work.exited(0), 20],
  ])("a process that %s", (_, finish, skipped) => {
    const run = new Run({ output: "sent" });
    run.print(upTo(80));
    run.work.signalled("SIGTERM");
    finish(run.work);
    expect(run.end()).toMatchObject({ skipped, undecided: 20 - skipped });
  });

  test("an id is found although standard error cuts into its line", () => {
    const run = new Run({ output: "^sent" });
    run.print(upTo(100, 1));
    const line = `\u001b[32msent\u001b[0m ${idOf(0)}\r\n`;
    run.work.output(Buffer.from(line.slice(0, 30)), "stdout");
    run.work.output(Buffer.from("warning\n"), "stderr");
    run.work.output(Buffer.from(line.slice(30)), "stdout");
    expect(run.end().skipped).toBe(0);
  });
});

test.each([
  ["repeats the topic, it hides no loss", upTo(80), 20],
  ["alone shows some records, it may hide others", upTo(80, 1), 0],
])("if the output %s", (_, invoiced, skipped) => {
  const run = new Run({ topics: ["invoices"], output: "sent" });
  run.produce("invoices", invoiced);
  run.print(upTo(80));
  run.kill();
  expect(run.end()).toMatchObject({ skipped, undecided: 20 - skipped });
});

test.each([
  ["no id shows up", (run) => run.print(upTo(100), "received"), "matches none of the 100 output lines with an id"],
  ["invoices hold no ids", (run) => run.produce("invoices", upTo(95), false), "invoices got 95 records with no id"],
  ["the topic is misspelt", (run) => run.produce("invoice", upTo(95)), "produced to invoice, which done.topics"],
])("the lab cannot tell if %s, even though dead letters show up", (_, work, message) => {
  const run = new Run({ topics: ["invoices", "dlt"], output: "sent" });
  run.produce("dlt", upTo(100, 95));
  work(run);
  run.kill();
  run.work.flushed = true;
  const { skipped, duplicated, verdict, text } = run.end();
  expect([skipped, duplicated, verdict, text]).toEqual([null, null, "pass", expect.stringContaining(message)]);
});

test("an unused dead-letter topic does not excuse a large loss", () => {
  const run = new Run({ topics: ["invoices", "dlt"] });
  run.produce("invoices", upTo(10));
  run.kill();
  expect(run.end()).toMatchObject({ skipped: 90, verdict: "fail" });
});

test.each([
  [{ verified: upTo(90) }, { processed: 90, skipped: 10, duplicated: null }],
  [{ verified: [] }, { skipped: null }],
  [{ verified: upTo(90), verify: "failed" }, { skipped: null }],
])("--verify, case %#", (ending, expected) => {
  const run = new Run();
  run.kill();
  expect(run.end(ending)).toMatchObject(expected);
});

test.each([
  [600, { skipped: 20, undecided: 0 }],
  [580, { skipped: 0, undecided: 20 }],
])("a repartition topic is not judged, and at offset %i of 600 it leaves %j", (committed, expected) => {
  const run = new Run({ topics: ["invoices"] });
  run.produce("app-repartition", []);
  run.deliver(span(0, 600, "app-repartition"));
  run.produce("invoices", upTo(80));
  run.kill();
  run.emit("offsets-final", { topic: "app-repartition", committed: [committed], end: [600] });
  expect(run.end()).toMatchObject(expected);
});

test.each([
  [20, { skipped: 20, undecided: 0 }],
  [0, { skipped: 0, undecided: 20 }],
])("a retry topic under subscribe is not judged, and at offset %i of 20 it leaves %j", (committed, expected) => {
  const run = new Run({ topics: ["invoices"] }, { topics: ["orders", "retry"] });
  run.produce("retry", []);
  run.deliver(span(0, 20, "retry"));
  run.produce("invoices", upTo(80));
  run.kill();
  run.emit("offsets-final", { topic: "retry", committed: [committed], end: [20] });
  const result = run.end();
  expect(result).toMatchObject(expected);
  expect(doubtAboutLoss(result)).toBe(committed ? null : "cannot tell whether 20 undecided records were lost");
  const compared = programLines({ cells: [{ variant: "eager", values: {}, runs: [{ summary: result }] }] });
  expect(compared.join().includes("eager, seed 1: the lab cannot tell")).toBe(committed === 0);
});

test("a key is found whole, and only if it identifies one record", () => {
  const keys = new FedKeys();
  const uuid = "123e4567-e89b-42d3-a456-426614174000";
  keys.add(span(0, 7), ["order-1", "order-12", "42", null, "twice-01", "twice-01", uuid]);
  const found = (text: string): number[] => keys.find(text).map(({ offset }) => offset);
  expect(found(`order-12 order-123 reorder-1 42 twice-01 H${uuid}x`)).toEqual([1, 6]);
  expect(found('{"id":"order-1","ref":"order-1"}')).toEqual([0]);
  expect(keys.unusable(upTo(7).map((offset) => ({ topic: "orders", partition: 0, offset })))).toEqual([span(2, 6)]);
});

const STRATEGY = "partition.assignment.strategy";

test.each([
  [{ [STRATEGY]: "roundrobin" }, { assignors: ["RoundRobinAssigner"] }, []],
  [{ [STRATEGY]: "range,cooperative-sticky" }, { assignors: ["range", "roundrobin"] }, []],
  [{ [STRATEGY]: "cooperative-sticky" }, { assignors: ["cooperative-sticky", "range"] }, [STRATEGY]],
  [{ [STRATEGY]: "cooperative-sticky" }, { assignors: ["sticky"] }, [STRATEGY]],
  [{ "group.protocol": "consumer" }, {}, ["group.protocol"]],
  [{ "group.instance.id": "$member" }, {}, ["group.instance.id"]],
  [{ "group.instance.id": "$member" }, { instanceId: "w-0-2" }, []],
  [{ "session.timeout.ms": 10_000 }, {}, ["session.timeout.ms"]],
  [{ "max.poll.interval.ms": 10_000 }, {}, []],
  [{}, { instanceId: "mine" }, []],
])("with %j, a program that joins with %j ignores %j", (config, join, ignored) => {
  const { observed, verdict } = new Run(undefined, { config, join }).end();
  expect(observed.w.ignored.map(({ setting }) => setting)).toEqual(ignored);
  expect(observed.w.unverified).toEqual("max.poll.interval.ms" in config ? ["max.poll.interval.ms"] : []);
  expect(verdict).toBe(ignored.length > 0 ? "fail" : "pass");
});

test.each([
  [true, "fail"],
  [false, "pass"],
])("a program that gets nothing done is the top finding; refused by the lab: %s", (byLab, expected) => {
  const run = new Run();
  const refusal = { api: "FindCoordinator", error: "INVALID_REQUEST", subject: "tx", message: "Do without.", byLab };
  for (const count of [1, 4]) run.emit("request-refused", { ...refusal, count });
  const { findings, verdict, refused } = run.end({ committed: 0 });
  expect([findings[0].kind, verdict]).toEqual(["no-progress", expected]);
  expect(refused).toMatchObject([{ api: "FindCoordinator", count: 5, advice: expect.stringContaining("Do without.") }]);
});

test.each([
  [true, ["no-progress"]],
  [false, ["no-progress", "unconfirmed-records"]],
])("done.topics is questioned only if the program was free to work; refused by the lab: %s", (byLab, kinds) => {
  const run = new Run({ topics: ["invoices"] });
  const refusal = { api: "FindCoordinator", error: "INVALID_REQUEST", subject: "tx", message: "Add --kafka.", byLab };
  run.emit("request-refused", { ...refusal, count: 1 });
  const { findings, metrics } = run.end({ committed: 0 });
  expect(findings.map(({ kind }) => kind)).toEqual(kinds);
  expect(metrics.records.skipped).toBeNull();
});

test("the consumers of one process have names of their own, and its kill is told once, by the observed timeout", () => {
  const run = new Run(undefined, { consumers: 3, config: { "session.timeout.ms": 30_000 } });
  run.nowMs = 1_000;
  run.kill();
  run.nowMs = 10_000;
  const removal = { reason: "session-timeout", lastContactMs: 900, lastContact: "heartbeat" };
  for (const slot of upTo(3)) run.emit("member-removed", { memberId: `id-${slot}`, ...removal });
  const reached = run.emit("generation-reached", { generation: 2, members: 0, absent: ["w-0", "w-0", "w-0"] });
  expect(reached.absentConsumers).toEqual(["w-0/0", "w-0/1", "w-0/2"]);
  const { findings, evictions } = run.end();
  expect(evictions.map(({ consumer }) => consumer)).toEqual(reached.absentConsumers);
  const crash = findings.find(({ kind }) => kind === "crash");
  expect([crash.count, crash.message]).toEqual([1, expect.stringContaining("session.timeout.ms (9 s)")]);
});

/** A consumer of w-0 joins, and the rebalance ends with a grant for each of `memberIds`. */
function join(run: Run, memberId: string, memberIds: string[]): void {
  run.nowMs += 100;
  const info = { protocol: "classic", instanceId: null, sessionTimeoutMs: 9_000, rebalanceTimeoutMs: 60_000 };
  run.emit("member-added", { memberId, ...info });
  rebalance(run, "member-joined", memberId, memberIds);
}

function rebalance(run: Run, cause: string, memberId: string, memberIds: string[]): void {
  run.emit("rebalance-triggered", { cause, memberId });
  run.nowMs += 100;
  const epoch = run.nowMs;
  run.emit("generation-reached", { generation: epoch, members: memberIds.length, absent: [] });
  run.emit("granted", { grants: memberIds.map((id) => ({ member: "w-0", memberId: id, epoch, partitions: [] })) });
  run.emit("group-state", { state: "Stable", protocol: "classic" });
}

test("a process's second consumer joins for the first time, and one that had left joins again", () => {
  const run = new Run();
  join(run, "id-1", ["id-0", "id-1"]);
  run.emit("member-removed", { memberId: "id-1", reason: "left", lastContactMs: 0, lastContact: "heartbeat" });
  join(run, "id-2", ["id-0", "id-2"]);
  expect(run.end().history.map(({ cause }) => cause)).toEqual(["member-joined", "member-rejoined"]);
});

test.each([
  ["reload", "That cost 2 rebalances"],
  ["heartbeat", "That cost no rebalance"],
])("a program leaves and returns after a coordinator's restart; last contact %s: %s", (lastContact, cost) => {
  const run = new Run(undefined, { consumers: 1 });
  run.nowMs = 1_000;
  run.emit("process-signalled", { member: "coordinator", signal: "SIGKILL", step: 0 });
  run.nowMs = 1_500;
  run.emit("coordinator-started", { incarnation: 1 });
  run.nowMs = 1_600;
  run.emit("member-removed", { memberId: "id-0", reason: "left", lastContactMs: 1_500, lastContact });
  rebalance(run, "member-left", "id-0", []);
  join(run, "id-1", ["id-1"]);
  expect(run.end().findings.find(({ kind }) => kind === "coordinator-outage").message).toContain(cost);
});

test("a refusal that created its topic is called harmless, another is not, and a look before a creation is left out", () => {
  const run = new Run();
  const refusal = { api: "Metadata", error: "UNKNOWN_TOPIC_OR_PARTITION", message: null, byLab: false, count: 1 };
  for (const subject of ["dlt", "typo", "made"]) run.emit("request-refused", { ...refusal, subject });
  run.emit("topic-created", { topic: "dlt", partitions: 1, automatic: true });
  run.emit("topic-created", { topic: "made", partitions: 1 });
  expect(run.end().refused.map(({ subjects, advice }) => [subjects, advice.includes("harmless")])).toEqual([
    [["dlt"], true],
    [["typo"], false],
  ]);
});

test("output that was never committed is not put down to a mistake in done.topics", () => {
  const run = new Run({ topics: ["invoices", "dlt"] });
  for (const topic of ["invoices", "lab-step-repartition"]) run.emit("produce-started", { topic });
  const finding = run.end().findings.find(({ kind }) => kind === "unconfirmed-records");
  expect(finding.message).toContain("produced to invoices, but no record was committed there");
  expect(JSON.stringify(finding)).not.toContain("done.topics");
});
