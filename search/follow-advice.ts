// Plays a random group with one fault, applies what the findings advise, and plays it again.
import { stringify } from "yaml";
import type { Finding } from "../analysis/findings/finding.ts";
import { CLIENTS } from "../model/clients.ts";
import type { ClientName } from "../model/scenario.ts";
import { seededRandom } from "../ports/random.ts";
import { type Playthrough, play } from "../runner/testing.ts";
import { RandomChoices } from "./random-choices.ts";

type Fields = Record<string, unknown>;

interface Trouble {
  step?: Fields;
  app?: Fields;
  /** Whether it ends a process without a close. No setting need then prevent that member's eviction. */
  kills?: boolean;
}

/** Leaves time after the longest fault for a longer session to run out, if the advice was wrong. */
const DURATION_MS = 150_000;

function randomConfig(random: RandomChoices, client: ClientName, isClassic: boolean, sessionMs: number): Fields {
  const { assignors, unsupported, allowsMaxPollBelowSession } = CLIENTS[client];
  const config = {
    ...(isClassic
      ? {
          "partition.assignment.strategy": [random.pick(...assignors)],
          "session.timeout.ms": sessionMs,
          "heartbeat.interval.ms": random.int(700, sessionMs / 3),
        }
      : { "group.protocol": "consumer" }),
    "max.poll.interval.ms": random.int(allowsMaxPollBelowSession ? 5_000 : sessionMs, 25_000),
    "rebalance.timeout.ms": random.int(9_000, 25_000),
    "max.poll.records": random.pick(7, 30, 120, 500),
    "fetch.max.wait.ms": random.int(1_500, 4_000),
    "auto.offset.reset": "earliest",
    ...(random.chance(0.3) && { "group.instance.id": "$member" }),
  };
  return Object.fromEntries(Object.entries(config).filter(([key]) => !unsupported.some((name) => name === key)));
}

function randomTrouble(random: RandomChoices, count: number, isStatic: boolean): Trouble {
  const target = `w-${random.int(0, count - 1)}`;
  const length = random.duration(4_000, 40_000);
  const lasting = { target, for: length };
  const link = random.pick("all", "coordinator", "data");
  const direction = random.pick("both", "to-broker", "from-broker");
  // A static member that is scaled away is always evicted, since it does not leave.
  const scale = { do: "scale", target: "w", to: count + random.pick(1, isStatic ? 1 : -1) };
  const slowMs = random.int(100, 2_500);
  const record = random.pick<unknown>(`${slowMs}ms`, { p50: `${slowMs}ms`, p99: `${slowMs * random.int(2, 5)}ms` });
  return random.pick<Trouble>(
    { step: { do: "pause", ...lasting } },
    { step: { do: "stall", ...lasting } },
    { step: { do: "slow", ...lasting, target: random.pick(target, "w"), record } },
    { step: { do: "isolate", ...lasting, link, direction } },
    { step: { do: "reset", ...lasting, link } },
    { step: { do: "latency", ...lasting, link, direction, delay: random.duration(300, 7_000) } },
    { step: { do: "pause", ...lasting, target: "coordinator" } },
    { step: { do: "restart", target: "coordinator", down: length } },
    { step: { do: "restart", target, down: length } },
    { step: { do: "restart", target, down: length, signal: "kill" }, kills: true },
    { step: { do: "kill", target }, kills: true },
    { step: { ...scale, grace: "100s" }, app: { onRevoke: random.duration(2_000, 25_000) } },
    { step: scale, app: { onAssign: random.duration(2_000, 20_000) } },
    { step: scale, app: { record: random.duration(30, 300) } },
    { app: { slowRecords: [{ topic: "t", partition: 0, offset: random.int(20, 60), takes: length }] } },
  );
}

function randomCase(seed: number) {
  const random = new RandomChoices(seededRandom(seed, "advice"));
  const client = random.pick<ClientName>("java", "java", "librdkafka", "kafkajs");
  const isClassic = client === "kafkajs" || random.chance(0.6);
  const count = random.int(2, 3);
  const sessionMs = random.int(6_000, 15_000);
  const config = randomConfig(random, client, isClassic, sessionMs);
  const { step, app, kills = false } = randomTrouble(random, count, "group.instance.id" in config);
  const medianMs = random.int(2, 25);
  const pool = {
    client,
    count,
    app: {
      record: random.pick<unknown>(`${medianMs}ms`, { p50: `${medianMs}ms`, p99: `${medianMs * random.int(5, 30)}ms` }),
      commit: random.pick("auto", "sync", "async", "per-record"),
      commitOnRevoke: random.chance(0.3),
      ...app,
    },
  };
  const broker = {
    "group.consumer.min.session.timeout.ms": 6_000,
    "group.consumer.session.timeout.ms": sessionMs,
    "group.consumer.min.heartbeat.interval.ms": 700,
    "group.consumer.heartbeat.interval.ms": random.int(700, sessionMs / 3),
  };
  const topic = { partitions: random.int(2, 6), rate: random.int(4, 9), backlog: random.pick(0, 0, 600) };
  const timeline = step ? [{ at: random.duration(8_000, 30_000), ...step }] : [];
  const scenarioWith = (findings: Finding[]): string =>
    stringify({
      duration: `${DURATION_MS}ms`,
      warmup: 0,
      topics: { t: topic },
      coordinator: Object.assign({}, broker, ...findings.map((each) => each.brokerChanges)),
      members: { w: { ...pool, config: Object.assign({}, config, ...findings.map((each) => each.changes)) } },
      timeline,
    });
  return { scenarioWith, kills };
}

function conflictsOf(findings: Finding[]): string[] {
  const given = findings.flatMap(({ changes, brokerChanges }) => Object.entries({ ...changes, ...brokerChanges }));
  return given
    .filter(([key, value]) =>
      given.some(([other, otherValue]) => other === key && String(otherValue) !== String(value)),
    )
    .map(([key, value]) => `conflicting advice: ${key}=${value}`);
}

function problemsAfter(replay: Playthrough, kills: boolean): string[] {
  const errors = [...replay.of("fatal"), ...replay.of("join-refused")];
  // Under KIP-848 the successor of a killed static member is refused whatever the settings are.
  const refusals = errors.filter(({ error }) => !(kills && error === "UNRELEASED_INSTANCE_ID"));
  const evictions = replay.summary.evictions.filter(({ fault }) => fault?.kind !== "kill");
  return [
    ...refusals.map(({ member, error }) => `${member} got ${error}`),
    ...evictions.map(({ member, kind, atMs }) => `${member} was still evicted by ${kind} at ${Math.round(atMs)} ms`),
  ];
}

interface AdviceTrial {
  /** Whether the first run evicted a member that had not been killed. */
  evicted: boolean;
  /** What went wrong, with the scenario, or null. */
  failure: string | null;
}

export function followAdvice(seed: number): AdviceTrial {
  const { scenarioWith, kills } = randomCase(seed);
  const scenario = scenarioWith([]);
  const first = play(scenario, { seed });
  const { findings, evictions } = first.summary;
  const advised = scenarioWith(findings);
  const problems = conflictsOf(findings);
  try {
    problems.push(...problemsAfter(advised === scenario ? first : play(advised, { seed }), kills));
  } catch (error) {
    problems.push(`the advised settings were refused: ${error}`);
  }
  const told = findings.map(({ kind, message, advice }) => `${kind}: ${message} ${advice}`);
  const comments = [`seed ${seed}`, ...problems, ...told].map((line) => `# ${line}\n`).join("");
  return {
    evicted: evictions.some(({ fault }) => fault?.kind !== "kill"),
    failure: problems.length > 0 ? comments + scenario : null,
  };
}
