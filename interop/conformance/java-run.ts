// Plays a scenario with Java consumers as users' programs, through the gateway, on real Kafka.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { EventOf, LabEvent } from "../../model/events.ts";
import type { Pool, Scenario } from "../../model/scenario.ts";
import { playLive } from "../../runner/live/live-run.ts";
import { LocalAgent, type ProgramListener } from "../../runner/live/local-agent.ts";
import type { Command } from "../../runner/live/programs/launcher.ts";
import type { Signal } from "../../runner/play/cluster.ts";
import { LabFailure } from "../../util/failures.ts";
import type { Kafka } from "../kafka/broker.ts";
import { JavaConsumer } from "../kafka/consumer.ts";

export const REHEARSAL_TOPIC = "rehearsal";
const UNTIL_FURTHER_NOTICE_MS = 3_600_000;

interface JavaProcess {
  name: string;
  consumer: JavaConsumer;
}

/** An agent that launches a program by starting the consumer in a JVM that is up already, so that no boot is timed. */
export class JavaRun extends LocalAgent {
  /** In the order of their start. */
  readonly started: JavaProcess[] = [];
  /** Time 0 on the clock of `Date.now()`, which the Java processes use. */
  originMs = 0;
  readonly #waiting: JavaProcess[] = [];
  /** The stalled consumers, by the id of their fault. */
  readonly #stalls = new Map<number, JavaConsumer | undefined>();

  constructor(
    private readonly kafka: Kafka,
    private readonly scenario: Scenario,
  ) {
    super();
  }

  /** Boots a JVM for each process that the scenario will start. */
  async boot(processes: EventOf<"process-started">[]): Promise<void> {
    const { bootstrap } = this.kafka;
    for (const { member: name, pool: poolName, group: groupId, topics, settings } of processes) {
      const { given, config: own, app } = this.scenario.pools.find((each) => each.name === poolName) as Pool;
      const config = Object.fromEntries(given.map((key) => [key, settings[key] ?? own[key]]));
      const spec = { name, bootstrap, groupId, topics, config, app, rehearsalTopic: REHEARSAL_TOPIC };
      this.#waiting.push({ name, consumer: await JavaConsumer.boot(spec) });
    }
  }

  /** Resolves to the run's log. */
  async play(): Promise<LabEvent[]> {
    const events: LabEvent[] = [];
    const folder = mkdtempSync(join(tmpdir(), "rebalance-lab-test-"));
    const pools = this.scenario.pools.map((pool): Pool => ({ ...pool, client: "app" }));
    await playLive(
      { ...this.scenario, pools },
      {
        kind: "embedded",
        url: null,
        seed: 1,
        kafka: { bootstrap: [this.kafka.address], warn: console.warn },
        program: { command: ["java"], variables: [], folder },
        agent: this,
        event: (event) => {
          if (event.type === "run-started") this.originMs = Date.now();
          this.#stall(event);
          events.push(event);
        },
      },
    ).finally(() => rmSync(folder, { recursive: true, force: true }));
    return events;
  }

  override launch(_: Command, env: Record<string, string>, listener: ProgramListener): (signal: Signal) => void {
    const at = this.#waiting.findIndex(({ name }) => name === env.MEMBER_NAME);
    const [process] = at < 0 ? [] : this.#waiting.splice(at, 1);
    if (!process) throw new LabFailure(`${env.MEMBER_NAME} starts more often on real Kafka than in the lab.`);
    const { consumer } = process;
    this.started.push(process);
    consumer.start(env.KAFKA_BOOTSTRAP_SERVERS);
    consumer.exited.then((code) => listener.exited(code, code === null ? "SIGKILL" : null));
    return (signal) => consumer.signal(signal);
  }

  override async close(): Promise<void> {
    await Promise.all([...this.#waiting, ...this.started].map(({ consumer }) => consumer.kill()));
    await super.close();
  }

  /** The lab cannot block a program's thread, so the driver is told to do that itself. */
  #stall(event: LabEvent): void {
    if (event.type === "fault-ended") this.#stalls.get(event.id)?.stall(0);
    if (event.type !== "fault-started" || event.fault.do !== "stall") return;
    const consumer = this.started.findLast(({ name }) => name === event.member)?.consumer;
    this.#stalls.set(event.id, consumer);
    consumer?.stall(UNTIL_FURTHER_NOTICE_MS);
  }
}
