// Reports the coordinator's events for the groups of a real cluster.
import { Code, type ErrorCode } from "../../protocol/errors.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { WireReplyBody } from "../../protocol/wire/apis.ts";
import { groupBy, sum } from "../../util/collections.ts";
import { ClusterUnavailable, KafkaClient, type TopicPartition } from "../client/kafka-client.ts";
import { RunNames } from "../client/run-names.ts";
import type { GatewayContext, GroupObserver, MemberRequest, ObservedApi } from "../context.ts";
import { describeGroup } from "./description.ts";
import { type Exchange, type ExchangeOf, errorOf, type GroupExchange, groupOf } from "./exchange.ts";
import { ExchangeLog } from "./exchange-log.ts";
import { GroupHistory } from "./group-history.ts";
import { GroupWatch } from "./group-watch.ts";
import { type OffsetSample, sampleOffsets } from "./offset-sampler.ts";

/** A periodic sample that the cluster does not give within this time is left out. */
const SAMPLE_RETRY_MS = 1_500;

type TxnCommit = ExchangeOf<"TxnOffsetCommit">;

/** All names here are the cluster's. They become the scenario's when they are reported. */
export class KafkaGroups implements GroupObserver {
  readonly #names: RunNames;
  readonly #log: ExchangeLog;
  /** Descriptions have their own connections, so that they never wait behind a sample. */
  readonly #describer: KafkaClient;
  readonly #sampler: KafkaClient;
  readonly #watches = new Map<string, GroupWatch>();
  /** The groups that are sampled, each with the topics that it was set up to read. */
  readonly #firstTopics = new Map<string, string[]>();
  readonly #committed = new Map<string, PartitionTable<TopicPartition & { committed: number }>>();
  /** By transactional id, the offsets in its open transaction. */
  readonly #transactions = new Map<string, TxnCommit[]>();
  readonly #partitionCounts = new Map<string, number>();
  /** The groups whose protocol has shown, in their traffic or in the broker's list. */
  readonly #identified = new Set<string>();

  constructor(private readonly context: Pick<GatewayContext, "spec" | "clock" | "report">) {
    const { spec, report } = context;
    const names = new RunNames(spec.kafka.prefix);
    this.#names = names;
    this.#log = new ExchangeLog(names, report);
    this.#describer = new KafkaClient(spec.kafka.bootstrap, "rebalance-lab-describer");
    this.#sampler = new KafkaClient(spec.kafka.bootstrap, "rebalance-lab-sampler", SAMPLE_RETRY_MS);
    for (const { name, partitions } of spec.topics) this.topicChanged(name, partitions);
    for (const { groupId, topics } of spec.groups)
      this.#firstTopics.set(
        names.onKafka(groupId),
        topics.map((topic) => names.onKafka(topic)),
      );
    this.#sampleLater();
  }

  sent<A extends ObservedApi>(request: MemberRequest<A>): (reply: WireReplyBody<A> | null) => void {
    const sent: ExchangeOf<A> = { ...request, sentMs: this.context.clock.nowMs() };
    const exchange = sent as GroupExchange | ExchangeOf<"EndTxn">;
    const joins = exchange.api === "JoinGroup" || exchange.api === "ConsumerGroupHeartbeat";
    if (exchange.api !== "EndTxn") {
      if (joins) this.#identified.add(exchange.body.groupId);
      (joins ? this.#watch(exchange.body.groupId) : this.#watches.get(groupOf(exchange)))?.add("sent", exchange);
    }
    return (reply) => {
      sent.reply = reply;
      if (exchange.api === "EndTxn") this.#transactionEnded(exchange);
      else this.#answered(exchange);
    };
  }

  committed(group: string, topic: string, partition: number): number {
    return this.#committed.get(group)?.get(topic, partition)?.committed ?? -1;
  }

  offsetsDeleted(wasDeleted: (group: string, topic: string, partition: number) => boolean): void {
    for (const [group, table] of this.#committed) {
      const deleted = table
        .values()
        .filter((each) => each.committed >= 0 && wasDeleted(group, each.topic, each.partition));
      for (const [topic, own] of groupBy(deleted, ({ topic }) => topic)) {
        for (const { partition } of own) table.delete(topic, partition);
        const offsets = own.map(({ partition, committed }) => ({ partition, committed }));
        this.context.report({ type: "offsets-deleted", group, topic, offsets });
      }
    }
  }

  /** `topic` is the scenario's name. */
  topicChanged(topic: string, partitions: number): void {
    this.#partitionCounts.set(this.#names.onKafka(topic), partitions);
  }

  /** Reports all that has happened so far, and the final offsets. Resolves to the time at which those held. */
  async finish(): Promise<number> {
    await Promise.all(Array.from(this.#watches.values(), (watch) => new Promise<void>((done) => watch.flush(done))));
    return this.#sample(true);
  }

  #watch(groupId: string): GroupWatch {
    const known = this.#watches.get(groupId);
    if (known) return known;
    const { clock, spec } = this.context;
    const history = new GroupHistory(this.#names.inScenario(groupId), {
      consumerSessionTimeoutMs: spec.settings["group.consumer.session.timeout.ms"],
      scenarioName: (topic) => this.#names.inScenario(topic),
      partitionCount: (topic) => this.#partitionCounts.get(topic),
      emit: (event, atMs) => this.#log.emit(event, atMs),
      log: (exchange, atMs) => this.#log.log(exchange, atMs),
    });
    const watch = new GroupWatch(history, clock, (expected, done) =>
      describeGroup(this.#describer, groupId, expected).then(done),
    );
    this.#watches.set(groupId, watch);
    this.#startSampling(groupId);
    return watch;
  }

  #startSampling(groupId: string): void {
    if (!this.#firstTopics.has(groupId)) this.#firstTopics.set(groupId, []);
  }

  #answered(exchange: GroupExchange): void {
    if (exchange.reply && errorOf(exchange) === Code.NONE) {
      if (exchange.api === "OffsetCommit") this.#store(exchange.body.groupId, exchange.body.topics);
      if (exchange.api === "TxnOffsetCommit") {
        const { transactionalId } = exchange.body;
        this.#transactions.set(transactionalId, [...(this.#transactions.get(transactionalId) ?? []), exchange]);
      }
      if (exchange.api === "OffsetFetch") {
        const topics = exchange.reply.groups[0]?.topics ?? exchange.reply.topics;
        if (this.#firstTopics.has(groupOf(exchange))) this.#store(groupOf(exchange), topics);
      }
    }
    this.#pass(groupOf(exchange), exchange);
  }

  #transactionEnded(end: ExchangeOf<"EndTxn">): void {
    const { transactionalId, producerId, producerEpoch, committed } = end.body;
    // Without a reply, or after an error, the client may send the request again.
    if (end.reply?.errorCode !== Code.NONE) return;
    // The offsets of an earlier producer were aborted when this one took over the id.
    const commits = (this.#transactions.get(transactionalId) ?? []).filter(
      ({ body }) => body.producerId === producerId && body.producerEpoch === producerEpoch,
    );
    this.#transactions.delete(transactionalId);
    for (const [groupId, own] of groupBy(commits, ({ body }) => body.groupId)) {
      if (committed) for (const { body } of own) this.#store(groupId, body.topics);
      this.#pass(groupId, { ...end, commits: own });
    }
  }

  /** A reply is logged after the changes that it shows, so in a watched group it waits for a description. */
  #pass(groupId: string, exchange: Exchange): void {
    const watch = this.#watches.get(groupId);
    if (watch) watch.add("answered", exchange);
    else this.#log.log(exchange, this.context.clock.nowMs());
  }

  #store(
    groupId: string,
    topics: {
      name: string;
      partitions: { partitionIndex: number; committedOffset: number; errorCode?: ErrorCode }[];
    }[],
  ): void {
    this.#startSampling(groupId);
    const table = this.#committed.get(groupId) ?? new PartitionTable();
    this.#committed.set(groupId, table);
    for (const { name: topic, partitions } of topics) {
      // With an error, such as UNSTABLE_OFFSET_COMMIT, the offset is -1 although the group has one.
      for (const { partitionIndex: partition, committedOffset: committed, errorCode } of partitions)
        if (!errorCode) table.set(topic, partition, { topic, partition, committed });
    }
  }

  #sampleLater(): void {
    const { clock, spec } = this.context;
    clock.at((Math.floor(clock.nowMs() / spec.sampleEveryMs) + 1) * spec.sampleEveryMs, () => {
      this.#sample(false).then(() => this.#sampleLater());
    });
  }

  async #sample(final: boolean): Promise<number> {
    const { clock } = this.context;
    let sample: OffsetSample | undefined;
    try {
      sample = await sampleOffsets(this.#sampler, this.#firstTopics, () => clock.nowMs());
      this.#report(sample, final);
      await this.#findStreamsGroups(sample.atMs);
      return sample.atMs;
    } catch (error) {
      if (!(error instanceof ClusterUnavailable)) throw error;
      // The loss check needs the final offsets, so they are asked for until the runner stops waiting.
      return sample?.atMs ?? (final ? this.#sample(true) : clock.nowMs());
    }
  }

  #report({ atMs, groups }: OffsetSample, final: boolean): void {
    const { report } = this.context;
    for (const { groupId, topics } of groups) {
      const group = this.#names.inScenario(groupId);
      let lag = 0;
      for (const { topic, committed, end } of topics) {
        this.#partitionCounts.set(topic, Math.max(end.length, this.#partitionCounts.get(topic) ?? 0));
        lag += sum(end.map((offset, partition) => Math.max(0, offset - Math.max(0, committed[partition] ?? 0))));
        if (final) report({ type: "offsets-final", group, topic: this.#names.inScenario(topic), committed, end }, atMs);
      }
      report({ type: "offsets-sampled", group, lag, commits: this.#log.takeCommitCount(group) }, atMs);
    }
  }

  /** The gateway does not read the Streams protocol's requests, so only the broker's list shows such a group. */
  async #findStreamsGroups(atMs: number): Promise<void> {
    // The lab's own members never form one.
    if (this.#names.prefix !== "") return;
    for (const groupId of this.#firstTopics.keys()) {
      if (this.#identified.has(groupId)) continue;
      const request = { typesFilter: ["streams"] };
      const { groups } = await this.#sampler.sendToCoordinator(groupId, "ListGroups", request, () => []);
      if (!groups.some((each) => each.groupId === groupId && each.groupType.toLowerCase() === "streams")) continue;
      this.#identified.add(groupId);
      this.context.report({ type: "group-unobserved", group: groupId, protocol: "streams" }, atMs);
    }
  }
}
