// The runner's part of a run on a real cluster: all that the lab's coordinator does for topics, and the gateway does not.
import { setTimeout as sleep } from "node:timers/promises";
import { formatAddress } from "../../gateway/client/broker-connection.ts";
import { ClusterUnavailable, KafkaClient } from "../../gateway/client/kafka-client.ts";
import type { Address } from "../../ipc/child.ts";
import type { BatchAppended, KafkaRunSpec, NameClaim } from "../../model/control.ts";
import type { KafkaDescription, LabEvent } from "../../model/events.ts";
import type { Scenario } from "../../model/scenario.ts";
import type { Clock } from "../../ports/ports.ts";
import { loadDecompressors } from "../../protocol/wire/compression.ts";
import { LabFailure } from "../../util/failures.ts";
import type { LossCheck } from "../live/programs/loss-check.ts";
import type { Emit, RealKafka } from "../play/cluster.ts";
import { CLIENT_ID, type ClusterFacts, readClusterFacts } from "./cluster-facts.ts";
import { Feeder } from "./feeder.ts";
import { adaptToCluster } from "./playable.ts";
import { ProgramTopics } from "./program-topics.ts";
import { RunResources } from "./run-resources.ts";

const CHECK_EVERY_MS = 500;
/** A cluster of which no broker has answered for this long has vanished. */
const VANISHED_AFTER_MS = 10_000;
/** How long a run that ends early waits for the cluster, for its last records and again for the removal of its names. */
const HURRIED_MS = 3_000;

export interface KafkaOptions {
  bootstrap: Address[];
  /** Says that the run's topics and groups could not be removed. The run's results stand. */
  warn(message: string): void;
}

interface KafkaRunContext {
  clock: Clock;
  seed: number;
  runId: string;
  failed(failure: LabFailure): void;
}

export class KafkaRun implements RealKafka {
  /** With the cluster's settings in place of its `coordinator` block. */
  readonly scenario: Scenario;
  readonly spec: KafkaRunSpec;
  readonly description: KafkaDescription;
  readonly #clients: KafkaClient[] = [];
  readonly #watcher: KafkaClient;
  readonly #resources: RunResources;
  readonly #feeder: Feeder;
  readonly #closed = new AbortController();
  #programTopics: ProgramTopics | null = null;
  #creating: Promise<void> | null = null;
  #failure: LabFailure | null = null;
  /** The run has ended for another reason, so its results do not tell of `#failure`. */
  #isFailureUnreported = false;

  /** Reads the cluster's settings, and refuses a scenario that it cannot play. It changes nothing there. */
  static async open(scenario: Scenario, options: KafkaOptions, context: KafkaRunContext): Promise<KafkaRun> {
    return new KafkaRun(scenario, await readClusterFacts(options.bootstrap), options, context);
  }

  private constructor(
    written: Scenario,
    facts: ClusterFacts,
    private readonly options: KafkaOptions,
    private readonly context: KafkaRunContext,
  ) {
    this.scenario = adaptToCluster(written, facts).scenario;
    this.#watcher = this.#newClient(VANISHED_AFTER_MS);
    this.#resources = new RunResources(this.#newClient(), this.scenario, facts.clusterId);
    const { names } = this.#resources;
    this.#feeder = new Feeder(written.topics, { ...context, kafka: this.#newClient(), names, failed: this.#fail });
    this.spec = { bootstrap: options.bootstrap, prefix: names.prefix };
    const { version, clusterId, settings } = facts;
    this.description = { version, clusterId, brokers: settings.size, prefix: names.prefix };
  }

  /** Reads for the loss check what the users' programs write. */
  readFor(lossCheck: LossCheck): ProgramTopics {
    const context = { ...this.context, kafka: this.#newClient(), lossCheck, failed: this.#fail };
    this.#programTopics = new ProgramTopics(this.scenario, context);
    return this.#programTopics;
  }

  /** Creates the topics and groups as they are at time 0. */
  async prepare(): Promise<void> {
    process.once("exit", this.#exitedEarly);
    this.#creating = this.#resources.create();
    await Promise.all([this.#creating, this.#programTopics && loadDecompressors()]);
    await this.#feeder.writeBacklog();
  }

  begin(emit: Emit): void {
    this.#feeder.start(emit);
    this.#programTopics?.start();
    this.#repeat(() => this.#checkReachable());
    this.#repeat(() => this.#resources.recordNames());
  }

  see(event: LabEvent): void {
    const resources = this.#resources;
    this.#feeder.see(event);
    if (event.type === "process-started") resources.claimGroup(event.group);
    if (event.type === "topic-changed" && !event.byClient)
      resources.addPartitions(event.topic, event.partitions).catch(this.#fail);
    if (event.type !== "delivered") return;
    for (const { topic } of event.ranges)
      if (resources.ownsTopic(topic) && !this.#feeder.feeds(topic)) this.#programTopics?.follow(topic);
  }

  report(report: NameClaim | BatchAppended): void {
    if (report.type === "batch-appended") this.#programTopics?.appended(report);
    else this.#resources.claim(report);
  }

  catchUp(isHurried: boolean, done: (failure: string | null) => void): void {
    this.#feeder.stop();
    const hadFailed = this.#failure !== null;
    const work = Promise.all([this.#checkReachable(), this.#feeder.flush(), this.#programTopics?.catchUp()]);
    const givenUp = isHurried && sleep(this.#failure ? 0 : HURRIED_MS, "timed out", { ref: false });
    Promise.race([work.catch(this.#fail), ...(givenUp ? [givenUp] : [])]).then((outcome) => {
      // The loss check must not wait for the same cluster again.
      if (this.#failure || outcome === "timed out") this.#programTopics?.stop();
      this.#isFailureUnreported = !hadFailed && (isHurried || !this.#failure);
      done(this.#failure?.message ?? null);
    });
  }

  /** Removes the run's topics and groups. Call it once the run's processes have ended. */
  async close(): Promise<void> {
    this.#closed.abort();
    this.#feeder.stop();
    this.#programTopics?.stop();
    // A request that creates a topic must have been answered, or the topic could appear after the removal.
    await this.#creating?.catch(() => {});
    for (const client of this.#clients) client.close();
    const hasVanished = this.#failure instanceof ClusterUnavailable;
    const kafka = this.#newClient(hasVanished ? 0 : VANISHED_AFTER_MS);
    try {
      const kept = await this.#resources.remove(kafka);
      if (kept.length > 0)
        this.options.warn(
          `The run has not removed the ${kept.join(", the ")}: somebody else may have created that anew.`,
        );
    } catch (error) {
      if (!(error instanceof LabFailure)) throw error;
      // A failure that ended the run has already said this.
      if (!hasVanished || this.#isFailureUnreported) this.options.warn(`${error.message} ${this.#howToRemove()}`);
    } finally {
      process.off("exit", this.#exitedEarly);
      kafka.close();
    }
  }

  /** A second Ctrl-C ends the process without waiting for `close`. */
  readonly #exitedEarly = (): void => this.options.warn(`The run was cut short. ${this.#howToRemove()}`);

  #howToRemove(): string {
    const cluster = this.options.bootstrap.map(formatAddress).join(",");
    return `To remove the run's topics and groups later: rebalance-lab clean --kafka ${cluster} ${this.#resources.runName}`;
  }

  #newClient(retryForMs?: number): KafkaClient {
    const client = new KafkaClient(this.options.bootstrap, CLIENT_ID, retryForMs);
    this.#clients.push(client);
    return client;
  }

  async #checkReachable(): Promise<void> {
    const { clusterId } = await this.#watcher.retrying(() => this.#watcher.metadata([]));
    if (clusterId !== this.description.clusterId)
      throw new LabFailure("Another Kafka cluster has taken the address of the one on which the run began.");
  }

  async #repeat(work: () => Promise<void>): Promise<void> {
    try {
      for (;;) {
        await sleep(CHECK_EVERY_MS, null, { signal: this.#closed.signal });
        await work();
      }
    } catch (error) {
      this.#fail(error);
    }
  }

  readonly #fail = (error: unknown): void => {
    if (this.#closed.signal.aborted || this.#failure) return;
    const { message } = error as Error;
    this.#failure =
      error instanceof ClusterUnavailable
        ? new ClusterUnavailable(`${message} ${this.#howToRemove()}`)
        : new LabFailure(message);
    this.context.failed(this.#failure);
  };
}
