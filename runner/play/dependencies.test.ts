import { expect, test } from "vitest";
import { recordSigma } from "../../model/scenario.ts";
import { seededRandom } from "../../ports/random.ts";
import { sum } from "../../util/collections.ts";
import { play } from "../testing.ts";

const FROM_MS = 8_000;
const TO_MS = 20_000;

/** Every member has a backlog that outlasts the run. */
function backlogged({ members, slots, record, client = "java", steps = "" }) {
  const played = play(`
duration: ${TO_MS}ms
dependencies: { db: { concurrency: ${slots} } }
topics: { t: { partitions: ${members}, backlog: 10000000, recordBytes: 10 } }
members: { w: { count: ${members}, client: ${client}, config: { auto.offset.reset: earliest }, app: { record: ${record}, uses: db } } }
timeline: [${steps}]`);
  const total = (type, key) => sum(played.of(type).flatMap((event) => (event.atMs > FROM_MS ? event[key] : [])));
  return {
    records: total("members-sampled", "processed"),
    waitMs: total("dependency-sampled", "waitMs") / total("dependency-sampled", "records"),
    busyShare: total("dependency-sampled", "busyMs") / (TO_MS - FROM_MS),
  };
}

/** Plays the queue one record at a time, with lists of the callers that wait and of the calls being served. */
function recordByRecord({ members, slots }, time, random) {
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const waitingSinceMs = Array(members).fill(0);
  const endsMs = [];
  let [nowMs, records, waitMs] = [0, 0, 0];
  for (; records < 20_000; records++) {
    while (endsMs.length < slots && waitingSinceMs.length > 0) {
      waitMs += nowMs - waitingSinceMs.shift();
      endsMs.push(nowMs + time.p50Ms * Math.exp(recordSigma(time) * normal()));
    }
    nowMs = endsMs.sort((a, b) => b - a).pop();
    waitingSinceMs.push(nowMs);
  }
  return { records: (records / nowMs) * (TO_MS - FROM_MS), waitMs: waitMs / records };
}

test.each([1, 2, 3, 4, 5, 6])("throughput and waits agree with a record-by-record queue, for seed %i", (seed) => {
  const random = seededRandom(seed, "dependency test");
  const between = (low, high) => low + Math.floor(random() * (high - low + 1));
  const slots = between(2, 5);
  const size = { slots, members: seed === 6 ? slots : slots + between(1, 9) };
  const p50Ms = [1, 4, 14][seed % 3];
  const time = { p50Ms, p99Ms: p50Ms * [1, 4][seed % 2] };
  const client = ["java", "java", "librdkafka", "kafkajs"][seed % 4];
  const lab = backlogged({ ...size, client, record: `{ p50: ${time.p50Ms}ms, p99: ${time.p99Ms}ms }` });
  const right = recordByRecord(size, time, random);
  expect(Math.abs(lab.records / right.records - 1)).toBeLessThan(0.03);
  expect(Math.abs(lab.waitMs - right.waitMs)).toBeLessThanOrEqual(0.05 * right.waitMs);
  expect(lab.busyShare).toBeCloseTo(1, 1);
});

test("once a slow step has filled the slots, more members add no throughput and each record takes longer", () => {
  const steps = "{ at: 5s, do: slow, target: w, record: 100ms }";
  const [few, enough, many] = [2, 4, 12].map((members) => backlogged({ members, slots: 4, record: "20ms", steps }));
  expect([few.records, enough.records, many.records]).toEqual([240, 480, 480]);
  expect([few.waitMs, enough.waitMs]).toEqual([0, 0]);
  expect(many.waitMs).toBeCloseTo(200, -1);
  expect(few.busyShare).toBeCloseTo(0.5);
});

test("a paused or killed member leaves its share of the slots to the others", () => {
  const steps = "{ at: 9s, do: pause, target: w-0, for: 5s }, { at: 10s, do: kill, target: w-1 }";
  const { records, busyShare } = backlogged({ members: 4, slots: 2, record: "50ms", steps });
  expect(Math.abs(records - 480)).toBeLessThanOrEqual(2);
  expect(busyShare).toBeCloseTo(1, 2);
});
