// A cluster of Java consumers on real Kafka. The lab's own `ScenarioPlayer` plays the timeline on it.
import { Kafka as KafkaJs, logLevel, Partitioners } from "kafkajs";
import type {
  CoordinatorCommand,
  CoordinatorReport,
  CoordinatorSpec,
  MemberCommand,
  MemberReport,
  MemberSpec,
} from "../../model/control.ts";
import type { EventOf, LabEvent } from "../../model/events.ts";
import type { Pool, Scenario, TopicSpec } from "../../model/scenario.ts";
import { EmbeddedNetwork } from "../../netsim/embedded-network.ts";
import { hostTimeMs, LiveClock } from "../../ports/live-clock.ts";
import { subtract, type TopicPartitions } from "../../protocol/partitions.ts";
import type { Cluster, ProcessHandle, ProcessListener } from "../../runner/play/cluster.ts";
import { ScenarioPlayer } from "../../runner/play/scenario-player.ts";
import { LabFailure } from "../../util/failures.ts";
import type { Kafka } from "../kafka/broker.ts";
import { JavaConsumer } from "../kafka/consumer.ts";
import { loggedAtMs } from "../kafka/jvm.ts";
import { type MemberLinks, openLinks } from "../kafka/links.ts";

const POSITIONED = /(?:Setting|Resetting) offset for partition (\S+)-(\d+) to /;
const UNTIL_FURTHER_NOTICE_MS = 3_600_000;

export class KafkaCluster implements Cluster {
  readonly mode = "live";
  readonly clock = new LiveClock();
  readonly network = new EmbeddedNetwork(1);
  /** In the order of their start. */
  readonly started: { name: string; consumer: JavaConsumer }[] = [];
  /** Time 0 on the clock of `Date.now()`, which the Java processes use. */
  originMs = 0;
  readonly #waiting: { name: string; consumer: JavaConsumer }[] = [];
  readonly #links = new Map<string, MemberLinks>();
  readonly #untold = new Set<() => void>();
  readonly #producer;
  #coordinator: ProcessListener<CoordinatorReport> | null = null;

  constructor(
    private readonly broker: Kafka,
    private readonly scenario: Scenario,
  ) {
    const client = new KafkaJs({ brokers: [broker.bootstrap], logLevel: logLevel.NOTHING });
    this.#producer = client.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  }

  /** Boots a JVM for each process that the scenario will start, so that booting is no part of its times. */
  async prepare(processes: EventOf<"process-started">[]): Promise<void> {
    await this.#producer.connect();
    for (const { member: name, pool: poolName, group: groupId, topics, settings } of processes) {
      const pool = this.scenario.pools.find((each) => each.name === poolName) as Pool;
      const links = this.#links.get(name) ?? (await openLinks(this.network, this.broker.address, name));
      this.#links.set(name, links);
      const config = Object.fromEntries(pool.given.map((key) => [key, settings[key] ?? pool.config[key]]));
      const spec = { name, bootstrap: links.bootstrap, groupId, topics, config, app: pool.app, rehearse: true };
      this.#waiting.push({ name, consumer: await JavaConsumer.boot(spec) });
    }
  }

  /** Resolves to the run's log, which has little of the coordinator's side. */
  play(): Promise<LabEvent[]> {
    return new Promise((resolve) => {
      const events: LabEvent[] = [];
      const audience = { event: (event: LabEvent) => void events.push(event), ended: () => resolve(events) };
      [this.clock.originMs, this.originMs] = [hostTimeMs(), Date.now()];
      new ScenarioPlayer(this.scenario, 1, this, audience).begin();
    });
  }

  async close(): Promise<void> {
    this.clock.stop();
    await Promise.all([...this.#waiting, ...this.started].map(({ consumer }) => consumer.kill()));
    await Promise.all([this.network.close(), this.#producer.disconnect()]);
    for (const links of this.#links.values()) links.close();
  }

  /** The broker is up already, and serves other scenarios too. */
  startCoordinator(
    spec: CoordinatorSpec,
    listener: ProcessListener<CoordinatorReport>,
  ): ProcessHandle<CoordinatorCommand> {
    this.#coordinator = listener;
    for (const topic of spec.topics) if (topic.rate > 0) this.#produce(topic, 1);
    const refuse = (what: string): never => {
      throw new LabFailure(`A scenario on real Kafka cannot do this to the broker: ${what}.`);
    };
    const finish = (): void => {
      for (const tell of this.#untold) tell();
      listener.report({ type: "sampled" }, this.clock.nowMs());
    };
    return {
      signal: refuse,
      command: (command) => (command.do === "sample" ? queueMicrotask(finish) : refuse(command.do)),
    };
  }

  startMember(spec: MemberSpec, listener: ProcessListener<MemberReport>): ProcessHandle<MemberCommand> {
    const { name, startAtMs } = spec;
    const at = this.#waiting.findIndex((each) => each.name === name);
    const [process] = at < 0 ? [] : this.#waiting.splice(at, 1);
    if (!process) throw new LabFailure(`${name} starts more often on real Kafka than in the lab.`);
    const { consumer } = process;
    this.started.push(process);
    this.clock.at(startAtMs, () => consumer.start());

    const tell = (): void => {
      if (this.#untold.delete(tell)) this.#report(spec, consumer, listener);
    };
    this.#untold.add(tell);
    consumer.exited.then((code) => {
      tell();
      if (code === null) listener.exited("killed");
      else listener.exited(code === 0 ? "closed" : "failed");
    });
    return {
      signal: (signal) => consumer.signal(signal),
      command: (command) => {
        if (command.do !== "stall") throw new LabFailure(`The Java driver has no step ${command.do}.`);
        consumer.stall(command.stalled ? UNTIL_FURTHER_NOTICE_MS : 0);
      },
    };
  }

  /** What a process has printed, as the lab's members would have reported it. */
  #report(spec: MemberSpec, consumer: JavaConsumer, listener: ProcessListener<MemberReport>): void {
    let owned: TopicPartitions = [];
    for (const event of consumer.events()) {
      if (!("partitions" in event)) continue;
      const partitions = Object.entries(event.partitions).map(([topic, partitions]) => ({ topic, partitions }));
      const atMs = event.atMs - this.originMs;
      owned = subtract(owned, partitions);
      if (event.type === "assigned") {
        owned = [...owned, ...partitions];
        this.#grant(spec, event, owned, atMs);
      }
      listener.report({ type: event.type, partitions }, atMs);
    }
    for (const line of consumer.log) {
      const [, topic, partition] = POSITIONED.exec(line) ?? [];
      const atMs = loggedAtMs(line) - this.originMs;
      if (!topic || atMs < 0) continue;
      // The log counts in whole milliseconds, and a position follows its callback.
      listener.report(
        { type: "positioned", partitions: [{ topic, partitions: [Number(partition)] }], reset: [] },
        atMs + 0.5,
      );
    }
  }

  /** The analysis ends an outage only for a member that was granted the partition. Here its callback is the proof. */
  #grant(
    { name: member, settings }: MemberSpec,
    { memberId, generation: epoch }: { memberId: string; generation: number },
    partitions: TopicPartitions,
    atMs: number,
  ): void {
    const group = settings["group.id"];
    const info = {
      instanceId: settings["group.instance.id"],
      protocol: settings["group.protocol"],
      sessionTimeoutMs: settings["session.timeout.ms"],
      rebalanceTimeoutMs: settings["max.poll.interval.ms"],
    };
    this.#coordinator?.report({ type: "member-added", group, member, memberId, ...info }, atMs);
    this.#coordinator?.report({ type: "granted", group, grants: [{ member, memberId, epoch, partitions }] }, atMs);
  }

  #produce(topic: TopicSpec, batch: number): void {
    const { name, rate, partitions, batchEveryMs } = topic;
    this.clock.at(batch * batchEveryMs, () => {
      const length = Math.round((rate * batchEveryMs) / 1000);
      const messages = Array.from({ length }, (_, index) => ({
        partition: (batch * length + index) % partitions,
        value: "",
      }));
      if (this.clock.nowMs() > this.scenario.durationMs - 2 * batchEveryMs) return;
      this.#producer.send({ topic: name, messages }).then(() => this.#produce(topic, batch + 1));
    });
  }
}
