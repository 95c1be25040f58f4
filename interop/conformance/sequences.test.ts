// Random request sequences go to real Kafka and to the lab. After each request, all that a client can see must agree.
// CONFORMANCE_SEQUENCES sets how many there are, and CONFORMANCE_FIRST the first seed.
import { isDeepStrictEqual } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Coordinator } from "../../coordinator/coordinator.ts";
import { NameCounts } from "../../coordinator/name-counts.ts";
import { Store } from "../../coordinator/store.ts";
import { testSpec } from "../../coordinator/testing.ts";
import { KafkaListeners } from "../../coordinator/wire/listeners.ts";
import type { CoordinatorReport } from "../../model/control.ts";
import { LOOPBACK } from "../../netsim/network.ts";
import { LiveClock } from "../../ports/live-clock.ts";
import { seededRandom } from "../../ports/random.ts";
import { type ErrorCode, errorName } from "../../protocol/errors.ts";
import { RandomChoices } from "../../search/random-choices.ts";
import { LabFailure } from "../../util/failures.ts";
import { type Kafka, startKafka } from "../kafka/broker.ts";
import { LabSide } from "./lab-side.ts";
import { KINDS, type Kind, LONG_MS, Script } from "./script.ts";
import { Endpoint, Side, type StepResult } from "./side.ts";

const SEQUENCES = Number(process.env.CONFORMANCE_SEQUENCES ?? 90);
const FIRST_SEED = Number(process.env.CONFORMANCE_FIRST ?? 0);
const STEPS = 60;
const AT_ONCE = 32;

const SETTINGS = {
  "group.initial.rebalance.delay.ms": 0,
  "group.consumer.assignment.interval.ms": 0,
  "group.consumer.session.timeout.ms": LONG_MS,
  "group.consumer.max.session.timeout.ms": LONG_MS,
  "group.max.size": 4,
  "group.consumer.max.size": 4,
};
/** Kafka then handles requests in the order in which it reads them. */
const IN_ORDER = { "num.network.threads": 1, "num.io.threads": 1, "group.coordinator.threads": 1 };

const MUST_REACH = [
  ...["Empty", "PreparingRebalance", "CompletingRebalance", "Stable"].map((state) => `classic ${state}`),
  ...["Empty", "Assigning", "Reconciling", "Stable"].map((state) => `consumer ${state}`),
  ...["upgrade", "downgrade", "JoinGroup parked", "SyncGroup parked"],
  ...Object.entries({
    JoinGroup: "MEMBER_ID_REQUIRED UNKNOWN_MEMBER_ID FENCED_INSTANCE_ID INCONSISTENT_GROUP_PROTOCOL",
    SyncGroup: "REBALANCE_IN_PROGRESS UNKNOWN_MEMBER_ID ILLEGAL_GENERATION",
    Heartbeat: "REBALANCE_IN_PROGRESS UNKNOWN_MEMBER_ID ILLEGAL_GENERATION FENCED_INSTANCE_ID",
    LeaveGroup: "UNKNOWN_MEMBER_ID",
    OffsetCommit: "REBALANCE_IN_PROGRESS UNKNOWN_MEMBER_ID ILLEGAL_GENERATION STALE_MEMBER_EPOCH",
    ConsumerGroupHeartbeat: "UNKNOWN_MEMBER_ID FENCED_MEMBER_EPOCH UNRELEASED_INSTANCE_ID INVALID_REQUEST",
  }).flatMap(([api, errors]) => ["NONE", ...errors.split(" ")].map((error) => `${api} ${error}`)),
];

const labSides = new Map<string, LabSide>();
const reached = new NameCounts();
let kafka: Kafka;
let coordinator: Coordinator;
let endpoints: Record<"kafka" | "lab", Endpoint>;

beforeAll(async () => {
  kafka = await startKafka({ ...SETTINGS, ...IN_ORDER, "group.coordinator.append.linger.ms": 0 });
  const clock = new LiveClock();
  const report = (event: CoordinatorReport): void => {
    if (event.type === "generation-reached") labSides.get(event.group)?.followKafka();
  };
  coordinator = new Coordinator({ ...testSpec(SETTINGS), topics: [] }, { clock, store: new Store(), report });
  const listeners = new KafkaListeners({ clock, report, wallTimeMs: Date.now });
  listeners.serve(coordinator);
  const listening = await listeners.listen({ do: "listen-kafka", id: "lab", host: LOOPBACK, port: 0, member: null });
  if ("error" in listening) throw new LabFailure(listening.error);
  const lab = await Endpoint.open({ host: LOOPBACK, port: listening.port });
  endpoints = { lab, kafka: await Endpoint.open(kafka.address) };
});

afterAll(async () => {
  for (const endpoint of Object.values(endpoints ?? {})) endpoint.close();
  await kafka?.stop();
});

function oneLine(value: unknown): string {
  const text = JSON.stringify(value, (_, each) =>
    each instanceof Uint8Array ? Buffer.from(each).toString("hex") : each,
  );
  return text?.replaceAll('"', "").slice(0, 600);
}

function differences(kafka: unknown, lab: unknown, path = ""): string[] {
  if (isDeepStrictEqual(kafka, lab)) return [];
  const nested = (value: unknown): value is Record<string, unknown> =>
    value instanceof Object && !(value instanceof Uint8Array);
  if (!nested(kafka) || !nested(lab)) return [`${path}: Kafka ${oneLine(kafka)}, lab ${oneLine(lab)}`];
  return Object.keys({ ...kafka, ...lab }).flatMap((key) => differences(kafka[key], lab[key], `${path}.${key}`));
}

/** A reply without an error of its own counts by those of its parts. */
function errorIn(reply: object): string {
  const codes = Array.from(JSON.stringify(reply).matchAll(/"errorCode":(-?\d+)/g), ([, code]) => Number(code));
  return errorName((codes.find((code) => code !== 0) ?? 0) as ErrorCode);
}

function stateOf({ classic, consumer }: StepResult): string {
  return consumer.errorCode === 0 ? `consumer ${consumer.groupState}` : `classic ${classic.groupState}`;
}

/** Resolves to null, or to a description of the first disagreement. */
async function playSequence(seed: number): Promise<string | null> {
  const groupId = `sequence-${seed}`;
  const script = new Script(
    groupId,
    KINDS[seed % KINDS.length] as Kind,
    new RandomChoices(seededRandom("sequence", seed)),
  );
  const [real, lab] = [new Side(endpoints.kafka, groupId), new LabSide(endpoints.lab, coordinator, groupId)];
  labSides.set(groupId, lab);
  const observed: string[] = [];
  let before: StepResult | null = null;
  try {
    for (let step = 0; step < STEPS; step++) {
      const call = script.next();
      const expected = await real.play(call);
      const actual = await lab.play(call, expected);
      const replies = expected.answers.map(({ api, reply }) => `${api} ${errorIn(reply)}`);
      observed.push(`${step} ${call.api} v${call.version} ${oneLine(call.body)} => ${replies}; ${stateOf(expected)}`);
      const found = [...differences(expected, actual), ...lab.faults];
      if (found.length > 0)
        return [`Seed ${seed}:`, ...observed, `Before: ${oneLine(before)}`, ...found.map((line) => `! ${line}`)].join(
          "\n",
        );

      for (const each of [...replies, stateOf(expected)]) reached.add(each, 1);
      if (expected.parked.includes(step)) reached.add(`${call.api} parked`, 1);
      if (before?.classic.members.length && expected.consumer.members.length) reached.add("upgrade", 1);
      if (before?.consumer.members.length && expected.classic.members.length) reached.add("downgrade", 1);
      script.hear(expected);
      before = expected;
    }
    return null;
  } finally {
    reached.add("targets that hash order decided otherwise", lab.ties);
    real.close();
    lab.close();
  }
}

test(`${SEQUENCES} request sequences get the same answers from Kafka and the lab`, { timeout: LONG_MS }, async () => {
  const seeds = Array.from({ length: SEQUENCES }, (_, index) => FIRST_SEED + index).values();
  const disagreements: string[] = [];
  const worker = async (): Promise<void> => {
    for (const seed of seeds) disagreements.push(...[await playSequence(seed)].filter((observed) => observed !== null));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));

  const counts = [...reached.keys()].sort().map((name) => `${String(reached.of(name)).padStart(7)}  ${name}`);
  console.log(
    [...disagreements, ...counts, `${SEQUENCES} sequences, ${disagreements.length} disagreements`].join("\n"),
  );
  expect(disagreements.length, "disagreements, printed above").toBe(0);
  expect(
    MUST_REACH.filter((name) => reached.of(name) === 0),
    "never reached",
  ).toEqual([]);
});
