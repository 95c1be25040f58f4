import { clientSettings, rejoinedEmpty } from "../../coordinator/wire/client-settings.ts";
import type { Deliveries } from "../../coordinator/wire/deliveries.ts";
import { FirstProduces } from "../../coordinator/wire/first-produces.ts";
import { tryDecodeAssignment } from "../../protocol/consumer-protocol.ts";
import { Code } from "../../protocol/errors.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import type { GatewayContext, GroupObserver } from "../context.ts";
import type { Ownership } from "../guard/ownership.ts";
import type { AnyRequest, Exchange } from "./exchange.ts";
import type { KnownTopics } from "./known-topics.ts";

/** Reports what programs do, other than in their groups, with the events that the Kafka listener has for it. */
export class ClientEvents {
  readonly #firstProduces: FirstProduces;
  /** The run's topics that the log knows of. */
  readonly #announced: Set<string>;
  /** The topics that a client asked to create, rather than only asking for their metadata. */
  readonly #asked = new Set<string>();

  constructor(
    private readonly context: GatewayContext,
    private readonly topics: KnownTopics,
    private readonly ownership: Ownership,
    private readonly deliveries: Deliveries,
    private readonly groups: Pick<GroupObserver, "offsetsDeleted">,
  ) {
    const { spec, report } = context;
    this.#firstProduces = new FirstProduces(spec, report);
    this.#announced = new Set(spec.topics.map(({ name }) => spec.kafka.prefix + name));
  }

  /** The client has made this request, whether or not it goes on to the broker. */
  requested(request: AnyRequest): void {
    if (request.api !== "JoinGroup" && request.api !== "ConsumerGroupHeartbeat") return;
    const settings = clientSettings(request);
    if (settings) this.context.report(settings);
    const rejoined = request.api === "JoinGroup" && rejoinedEmpty(request);
    if (rejoined) this.context.report(rejoined);
  }

  /** The request is leaving for the broker. `newTopics` were claimed for it. */
  sent(request: AnyRequest, newTopics: string[]): void {
    if (request.api !== "Metadata") for (const topic of newTopics) this.#asked.add(topic);
    if (request.api !== "Produce") return;
    for (const data of request.body.topicData) {
      const topic = this.#nameOf(data);
      if (this.ownership.ownerOf("topic", topic) === "run") this.#firstProduces.note(request.member, topic);
    }
  }

  answered(exchange: Exchange): void {
    const { report } = this.context;
    switch (exchange.api) {
      case "Metadata":
        this.topics.learn(exchange.reply.topics);
        for (const { name, partitions } of exchange.reply.topics) this.#announce(name ?? "", partitions.length);
        break;
      case "CreateTopics":
        if (exchange.body.validateOnly) break;
        this.topics.learn(exchange.reply.topics);
        // Older versions do not give the number of partitions. The next Metadata reply does.
        for (const { name, numPartitions } of succeeded(exchange.reply.topics)) this.#announce(name, numPartitions);
        break;
      case "CreatePartitions":
        for (const { name: topic } of exchange.body.validateOnly ? [] : succeeded(exchange.reply.results)) {
          const partitions = exchange.body.topics.find(({ name }) => name === topic)?.count ?? 0;
          report({ type: "topic-changed", topic, partitions, rate: this.topics.rateOf(topic), byClient: true });
        }
        break;
      case "DeleteTopics":
        for (const response of succeeded(exchange.reply.responses)) {
          const topic = this.#nameOf(response);
          this.ownership.release("topic", topic);
          this.#asked.delete(topic);
          this.groups.offsetsDeleted((_, each) => each === topic);
          if (this.#announced.delete(topic)) report({ type: "topic-deleted", topic });
        }
        break;
      case "DeleteGroups":
        for (const { groupId } of succeeded(exchange.reply.results)) {
          this.groups.offsetsDeleted((group) => group === groupId);
          report({ type: "group-deleted", group: groupId });
        }
        break;
      case "OffsetDelete":
        for (const { name, partitions } of exchange.reply.topics) {
          const deleted = new Set(succeeded(partitions).map(({ partitionIndex }) => partitionIndex));
          this.groups.offsetsDeleted(
            (group, topic, partition) => group === exchange.body.groupId && topic === name && deleted.has(partition),
          );
        }
        break;
      case "Produce":
        this.#reportAppends(exchange);
        break;
      // The `granted` event comes only after the group has been described, and by then the client may have fetched.
      case "SyncGroup":
        if (exchange.reply.errorCode !== Code.NONE) break;
        this.#granted(
          exchange,
          exchange.body.memberId,
          tryDecodeAssignment(exchange.reply.assignment)?.partitions ?? [],
        );
        break;
      case "ConsumerGroupHeartbeat": {
        const { assignment, memberId } = exchange.reply;
        const partitions = assignment?.topicPartitions.map((each) => ({ ...each, topic: this.#nameOf(each) }));
        if (partitions) this.#granted(exchange, memberId ?? exchange.body.memberId, partitions);
      }
    }
  }

  #granted(
    request: { member: string; body: { groupId: string } },
    memberId: string,
    partitions: TopicPartitions,
  ): void {
    this.deliveries.granted(request.body.groupId, { member: request.member, memberId, partitions });
  }

  #announce(topic: string, partitions: number): void {
    if (partitions <= 0 || this.#announced.has(topic) || this.ownership.ownerOf("topic", topic) !== "run") return;
    this.#announced.add(topic);
    this.context.report({
      type: "topic-created",
      topic,
      partitions,
      ...(!this.#asked.has(topic) && { automatic: true }),
    });
  }

  #reportAppends({ member, reply }: Exchange & { api: "Produce" }): void {
    for (const response of reply.responses) {
      const topic = this.#nameOf(response);
      if (!this.context.spec.doneTopics?.includes(topic)) continue;
      for (const { index: partition, baseOffset } of succeeded(response.partitionResponses)) {
        this.context.report({ type: "batch-appended", member, topic, partition, baseOffset });
      }
    }
  }

  #nameOf({ name, topicId }: { name?: string | null; topicId: string }): string {
    return name || (this.topics.nameOf(topicId) ?? topicId);
  }
}

function succeeded<Result extends { errorCode: number }>(results: Result[]): Result[] {
  return results.filter(({ errorCode }) => errorCode === Code.NONE);
}
