// Each scenario is played twice: by Java consumers on real Kafka through the gateway, and by the lab's members on the lab's coordinator.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ofType } from "../../analysis/observations/processes.ts";
import { type ObservedRun, readLog } from "../../analysis/observations/run.ts";
import { BrokerConnection } from "../../gateway/client/broker-connection.ts";
import { play } from "../../runner/testing.ts";
import { type Kafka, linesAbout, startKafka } from "../kafka/broker.ts";
import { loggedRemovals } from "../kafka/removals.ts";
import { type Account, kafkaAccount, labAccount } from "./account.ts";
import { BROKER, CASES, type Case, HEARTBEAT_MS, ROUTE_A, scenarioText } from "./cases.ts";
import { JavaRun, REHEARSAL_TOPIC } from "./java-run.ts";

/** Scenarios that run at once. More would disturb each other's times on two cores. */
const WAVE = 7;
/** So that their steps do not all want the processor at one moment. */
const STAGGER_MS = HEARTBEAT_MS / WAVE;
/** The broker and the gateway read different clocks, and each can be held up on a busy machine. */
const CLOCKS_DIFFER_MS = 250;
const ROUTINE = /MEMBER_ID_REQUIRED|REBALANCE_IN_PROGRESS/;

interface Twice {
  lab: Account;
  real: Account;
  /** What the gateway made of the run on Kafka. */
  observed: ObservedRun;
  java: JavaRun;
}

const results = new Map<string, Twice>();
let kafka: Kafka;

beforeAll(async () => {
  kafka = await startKafka(BROKER);
  const client = await BrokerConnection.connect(kafka.address);
  const topics = [{ name: REHEARSAL_TOPIC, numPartitions: 1, replicationFactor: 1 }];
  await client.sendVersion("CreateTopics", 7, { topics });
  client.close();
});

afterAll(async () => {
  await kafka?.stop();
  const rows = Array.from(results, ([scenario, { lab, real }]) => ({
    scenario,
    "rebalances: Kafka": real.rebalances,
    "rebalances: lab": lab.rebalances,
    "recovery ms: Kafka": real.recoveryMs.join(" "),
    "recovery ms: lab": lab.recoveryMs.join(" "),
  }));
  console.table(rows);
});

async function playTwice(cases: Case[]): Promise<void> {
  const runs = cases.map((each) => {
    const lab = play(scenarioText(each));
    return { name: each.name, lab, java: new JavaRun(kafka, lab.observed.start.scenario) };
  });
  try {
    await Promise.all(runs.map(({ lab, java }) => java.boot(lab.of("process-started"))));
    await Promise.all(
      runs.map(async ({ name, lab, java }, index) => {
        await sleep(index * STAGGER_MS);
        const observed = readLog(await java.play());
        const real = kafkaAccount(observed, java, linesAbout(kafka, name));
        results.set(name, { lab: labAccount(lab.observed), real, observed, java });
      }),
    );
  } finally {
    await Promise.all(runs.map(({ java }) => java.close()));
  }
}

const waves = Array.from({ length: Math.ceil(CASES.length / WAVE) }, (_, index) => ({
  number: index + 1,
  cases: CASES.slice(index * WAVE, (index + 1) * WAVE),
}));

describe.for(waves)("wave $number", ({ cases }) => {
  beforeAll(() => playTwice(cases));

  test.for(cases)("$name", ({ name, known }) => {
    const { lab, real } = results.get(name) as Twice;
    expect.soft(real.rebalances, "Kafka's rebalances").toBe(known.rebalances);
    if (known.brokerSays) expect.soft(linesAbout(kafka, name).join("\n")).toContain(known.brokerSays);
    if (known.member) {
      const { callbacks, errors = [] } = real.members[known.member.name] ?? {};
      expect.soft(known.member).toMatchObject({ callbacks, refusals: errors.filter((error) => !ROUTINE.test(error)) });
    }

    expect.soft(lab.rebalances, "the lab's rebalances").toBe(real.rebalances);
    expect.soft(lab.members, "the lab's members").toEqual(real.members);
    expect.soft(Math.max(...real.recoveryMs), "an outage on Kafka").toBeGreaterThan(0);
    real.recoveryMs.forEach((realMs, index) => {
      const gapMs = Math.abs(realMs - Number(lab.recoveryMs[index]));
      expect.soft(realMs, "recovery on Kafka").toBeLessThan(Infinity);
      expect.soft(gapMs, `the gap in recovery ${index}`).toBeLessThanOrEqual(HEARTBEAT_MS + 0.05 * realMs);
    });
  });

  test.for(cases)("$name: the gateway infers the rebalances and removals that the broker logs", ({ name }) => {
    const { real, observed, java } = results.get(name) as Twice;
    const { events, broker, start } = observed;
    const inRun = ({ atMs }) => atMs <= start.scenario.durationMs;
    const named = (removals) => removals.map(({ memberId, reason }) => `${memberId} ${reason}`);
    const inferred = ofType(events, "member-removed").filter(inRun);
    const logged = loggedRemovals(kafka, name)
      .map((removal) => ({ ...removal, atMs: removal.atMs - java.originMs }))
      .filter(inRun);
    expect.soft(labAccount(observed).rebalances).toBe(real.rebalances);
    expect(named(inferred)).toEqual(named(logged));
    for (const [index, { atMs }] of inferred.entries())
      expect.soft(Math.abs(atMs - logged[index].atMs)).toBeLessThan(broker.resolutionMs + CLOCKS_DIFFER_MS);
  });

  test.for(cases.filter(({ name }) => name === ROUTE_A))("$name: the member reads on, and keeps its id", ({ name }) => {
    const { java } = results.get(name) as Twice;
    const consumer = java.started.find((each) => each.name === "cut-0")?.consumer;
    const events = consumer?.events() ?? [];
    const [before, , after] = events.filter((event) => "partitions" in event);
    expect(after).toMatchObject({ memberId: before?.memberId, generation: Number(before?.generation) + 1 });
    // The driver commits only after a batch, so each of these stands for records that it read while cut off.
    expect(consumer?.errorReplies().filter(({ api }) => api === "OFFSET_COMMIT").length).toBeGreaterThan(3);
    // The second, if the reply finds the member already rejoining after a refused heartbeat.
    const error = expect.toBeOneOf(["CommitFailedException", "RebalanceInProgressException"]);
    expect(events.find(({ type }) => type === "commit-error")).toMatchObject({ error });
  });
});
