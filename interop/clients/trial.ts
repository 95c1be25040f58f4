// A healthy member reads a backlog, and the member on trial joins it. Time 0 is the generation that has them both.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startLab } from "../../library/index.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { play } from "../../runner/testing.ts";
import type { Kafka } from "../kafka/broker.ts";
import { Jvm, loggedAtMs } from "../kafka/jvm.ts";
import { TrialGroup } from "../kafka/trial-group.ts";
import { exampleCommand, type RealClient } from "./examples.ts";

export const TOPIC = "backlog";
export const PARTITIONS = 4;
export const RECORDS = 4_000;
const HEALTHY_RECORD_MS = 100;
const COMMON = {
  "session.timeout.ms": 6_000,
  "heartbeat.interval.ms": 1_000,
  "auto.offset.reset": "earliest",
} as const;

export interface Case {
  client: RealClient;
  config?: Partial<ConsumerSettings>;
  /** Of the member on trial. */
  recordMs: number;
  /** When its coordinator link is cut. */
  cut?: { atMs: number; forMs: number };
  forMs: number;
}

interface Outcome {
  evictions: string[];
  /** The first eviction; 0 without one. */
  evictedMs: number;
  rebalances: number;
  /** When the member on trial last finished a record before its link healed, or else before the end. */
  stoppedMs: number;
  /** Whether it finished one after its link had healed. */
  resumed: boolean;
}

function outcomeOf(
  { cut, forMs }: Case,
  seen: { evictions: [kind: string, atMs: number][]; generationsMs: number[]; finishedMs: number[] },
): Outcome {
  const healedMs = cut ? cut.atMs + cut.forMs : forMs;
  const evictions = seen.evictions.filter(([, atMs]) => atMs < forMs);
  return {
    evictions: evictions.map(([kind]) => kind),
    evictedMs: evictions[0]?.[1] ?? 0,
    rebalances: seen.generationsMs.filter((atMs) => atMs > 0 && atMs < forMs).length,
    stoppedMs: Math.max(0, ...seen.finishedMs.filter((atMs) => atMs < healedMs)),
    resumed: seen.finishedMs.some((atMs) => atMs >= healedMs && atMs < forMs),
  };
}

export function playProfile(each: Case): Outcome {
  const pool = (recordMs: number, count: number): object => ({
    client: each.client,
    count,
    config: { ...COMMON, ...each.config },
    app: { record: `${recordMs}ms` },
  });
  const scenario = {
    duration: "40s",
    topics: { [TOPIC]: { partitions: PARTITIONS, backlog: RECORDS } },
    coordinator: { "group.initial.rebalance.delay.ms": 0 },
    members: { healthy: pool(HEALTHY_RECORD_MS, 1), trial: pool(each.recordMs, 0) },
    quietFor: 0,
    timeline: [{ at: "2500ms", do: "scale", target: "trial", to: 1 }],
  };
  const zeroMs = play(JSON.stringify(scenario)).of("generation-reached")[1]?.atMs ?? Number.NaN;
  const timeline = [each.cut ?? []].flat().map(({ atMs, forMs }) => ({
    at: `${Math.round(zeroMs + atMs)}ms`,
    do: "isolate",
    target: "trial",
    link: "coordinator",
    for: `${forMs}ms`,
  }));
  // The log merges a member's work, so a run that ends at the healing shows when that work stopped.
  const endsMs = [each.cut ? each.cut.atMs + each.cut.forMs - 1 : each.forMs - 1, each.forMs - 1];
  const runs = endsMs.map((endMs) =>
    play(
      JSON.stringify({
        ...scenario,
        timeline: [...scenario.timeline, ...timeline],
        duration: `${Math.floor(zeroMs + endMs)}ms`,
      }),
    ),
  );
  const whole = runs.at(-1);
  return outcomeOf(each, {
    evictions: whole?.observed.groups[0]?.evictions.map(({ kind, removal }) => [kind, removal.atMs - zeroMs]) ?? [],
    generationsMs: whole?.of("generation-reached").map(({ atMs }) => atMs - zeroMs) ?? [],
    finishedMs: runs
      .flatMap((run) => run.of("processed"))
      .flatMap(({ member, endMs }) => (member === "trial-0" ? endMs - zeroMs : [])),
  });
}

interface ExampleSpec {
  name: string;
  bootstrap: string;
  groupId: string;
  topics?: string[];
  config?: Partial<ConsumerSettings>;
  recordMs: number;
  acksFile: string;
}

export async function startExample(client: RealClient, spec: ExampleSpec): Promise<Jvm> {
  const config = Object.entries({ ...COMMON, ...spec.config }).map(([name, value]) => [name, String(value)]);
  writeFileSync(spec.acksFile, "");
  return new Jvm(`${client} ${spec.name}`, await exampleCommand(client), {
    KAFKA_BOOTSTRAP_SERVERS: spec.bootstrap,
    KAFKA_GROUP_ID: spec.groupId,
    KAFKA_TOPICS: spec.topics?.join(",") ?? TOPIC,
    KAFKA_CONSUMER_CONFIG: JSON.stringify(Object.fromEntries(config)),
    MEMBER_NAME: spec.name,
    REBALANCE_LAB_ACKS: spec.acksFile,
    WORK_MS: String(spec.recordMs),
  });
}

/** No member closes during a case, so one that leaves has missed its poll timer. */
const EVICTION_PHRASES = {
  sessionTimeout: "has failed, removing it from the group",
  maxPoll: "has left group through explicit",
  rebalanceTimeout: "removed dynamic members who haven't joined",
};

export async function playReal(each: Case, kafka: Kafka, groupId: string, folder: string): Promise<Outcome> {
  // The gateway lists the coordinator as a second node. KafkaJS runs an idle fetcher for that, which sends heartbeats
  // during a slow record, and the profiles are those of one broker. So only a case that cuts a link uses the gateway.
  const lab = each.cut && (await startLab({ kafka: kafka.bootstrap, network: "embedded" }));
  const group = new TrialGroup(kafka, groupId, { name: TOPIC, partitions: PARTITIONS });
  const members: Jvm[] = [];
  const acksOf = (name: string): string => join(folder, `${groupId}-${name}`);
  const start = async (name: string, recordMs: number): Promise<Jvm> => {
    const bootstrap = lab ? await lab.bootstrapFor(name) : kafka.bootstrap;
    const spec = { name, bootstrap, groupId, config: each.config, recordMs, acksFile: acksOf(name) };
    const member = await startExample(each.client, spec);
    members.push(member);
    return member;
  };
  try {
    const healthy = await start("healthy", HEALTHY_RECORD_MS);
    await healthy.until("its first record", () => readFileSync(acksOf("healthy")).length > 0);
    await start("trial", each.recordMs);
    const zeroMs = loggedAtMs(await group.brokerSays("with 2 members"));

    const finishedMs: number[] = [];
    let ackedBytes = 0;
    const watchUntil = async (untilMs: number): Promise<void> => {
      while (Date.now() - zeroMs < untilMs) {
        const bytes = readFileSync(acksOf("trial")).length;
        if (bytes > ackedBytes) finishedMs.push(Date.now() - zeroMs);
        ackedBytes = bytes;
        await sleep(50);
      }
    };
    if (each.cut && lab) {
      await watchUntil(each.cut.atMs);
      const cut = await lab.inject({ do: "isolate", target: "trial", link: "coordinator" });
      await watchUntil(each.cut.atMs + each.cut.forMs);
      await cut.heal();
    }
    await watchUntil(each.forMs);

    const timesOf = (phrase: string): number[] =>
      group.brokerLog().flatMap((line) => (line.includes(phrase) ? loggedAtMs(line) - zeroMs : []));
    const evictions = Object.entries(EVICTION_PHRASES).flatMap(([kind, phrase]) =>
      timesOf(phrase).map((atMs): [string, number] => [kind, atMs]),
    );
    return outcomeOf(each, { evictions, generationsMs: timesOf("Stabilized group"), finishedMs });
  } finally {
    await Promise.all(members.map((member) => member.kill()));
    await lab?.close();
  }
}
