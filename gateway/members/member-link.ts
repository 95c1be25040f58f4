// Serves one link of one of the lab's members from a real cluster, on connections of its own.
import type { Handlers } from "../../coordinator/connection.ts";
import { errorReply } from "../../coordinator/error-replies.ts";
import type { RequestFaults } from "../../coordinator/request-faults.ts";
import type { Drop } from "../../model/scenario.ts";
import { Code, coordinatorMoved } from "../../protocol/errors.ts";
import type { Reply, ReplyBody, Request, RequestBody, RequestOf } from "../../protocol/messages.ts";
import { partitionName } from "../../protocol/partitions.ts";
import type { PartialRequest } from "../../protocol/wire/apis.ts";
import { LabFailure } from "../../util/failures.ts";
import { ConnectionLost } from "../client/broker-connection.ts";
import { byTopic, ClusterUnavailable, KafkaClient, TryAgain } from "../client/kafka-client.ts";
import type { RunNames } from "../client/run-names.ts";
import type { GatewayContext, GroupObserver } from "../context.ts";
import { type Exchange, errorOf } from "../groups/exchange.ts";
import { Fetches } from "./fetches.ts";
import type { GroupApi, Translation } from "./group-requests.ts";

const CONSUMER_REPLICA_ID = -1;
/** From version 5 on, a SyncGroup must name the group's protocol, which the lab's members need not do. */
const LAST_SYNC_VERSION_WITHOUT_PROTOCOL = 4;

/** What the links of all members share. */
export interface LinkPorts extends Pick<GatewayContext, "spec"> {
  names: RunNames;
  groups: GroupObserver;
  faults: RequestFaults;
  translations: { [A in GroupApi]: Translation<A> };
  /** A client for metadata. */
  directory: KafkaClient;
  /** Filler of this size if the member's link is throttled, and otherwise nothing. */
  payloadFor(member: string, bytes: number): { payload?: Uint8Array };
}

export class MemberLink implements Handlers<Request, Reply> {
  readonly #kafka: KafkaClient;
  readonly #fetches: Fetches;
  #isClosed = false;

  /** `hangUp` closes the member's link, which is how it learns that its connection to a broker has ended. */
  constructor(
    private readonly ports: LinkPorts,
    private readonly hangUp: () => void,
  ) {
    this.#kafka = new KafkaClient(ports.spec.kafka.bootstrap, "rebalance-lab-member");
    this.#fetches = new Fetches(this.#kafka, ports.directory, ports.names);
  }

  /** The broker applies its own limits. */
  checkLimits(): void {}

  drops(member: string, api: string, lose: Drop["lose"]): boolean {
    return this.ports.faults.drops(member, api, lose);
  }

  refusal(request: Request): Reply | null {
    const errorCode = this.ports.faults.refusal(request.member, request.api);
    return errorCode === null ? null : errorReply(request, errorCode);
  }

  handle(request: Request, respond: (reply: Reply) => void): undefined {
    this.#answer(request).then(respond, (error) => {
      if (!(error instanceof ConnectionLost || error instanceof TryAgain)) throw error;
      if (!this.#isClosed) this.hangUp();
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#kafka.close();
  }

  async #answer(request: Request): Promise<Reply> {
    switch (request.api) {
      case "FindCoordinator":
        return this.#findCoordinator(request.body.key);
      case "Metadata":
        return this.#metadata();
      case "ListOffsets":
        return this.#listOffsets(request.body);
      case "Fetch": {
        const { responses, bytes } = await this.#fetches.fetch(request.body, request.clientId);
        return { responses, ...this.ports.payloadFor(request.member, bytes) };
      }
      default:
        return this.#askCoordinator(request as RequestOf<GroupApi>);
    }
  }

  async #findCoordinator(groupId: string): Promise<ReplyBody<"FindCoordinator">> {
    const { spec, names } = this.ports;
    // The runner times its proxies with a look-up for a group that is not the run's. That must not reach the cluster.
    if (!spec.groups.some((group) => group.groupId === groupId)) return { errorCode: Code.NONE };
    this.#kafka.forgetRoutes();
    try {
      await this.#kafka.connectionTo(await this.#kafka.coordinatorOf(names.onKafka(groupId)));
      return { errorCode: Code.NONE };
    } catch (error) {
      if (!(error instanceof TryAgain)) throw error;
      return { errorCode: Code.COORDINATOR_NOT_AVAILABLE };
    }
  }

  /** The members ask for every topic, and are told of the scenario's alone. */
  async #metadata(): Promise<ReplyBody<"Metadata">> {
    const { spec, names, directory } = this.ports;
    const reply = await directory.metadata(spec.topics.map(({ name }) => names.onKafka(name)));
    const byName = new Map(reply.topics.map((topic) => [topic.name, topic]));
    const topics = spec.topics.flatMap(({ name }) => {
      const topic = byName.get(names.onKafka(name));
      if (!topic?.partitions.length) return [];
      const partitions = topic.partitions.map((_, partitionIndex) => ({ partitionIndex }));
      return { errorCode: Code.NONE, name, topicId: topic.topicId, partitions };
    });
    return { topics };
  }

  /** The reply lists the partitions as the request does. The member asks again for an offset of -1. */
  async #listOffsets({ topics }: RequestBody<"ListOffsets">): Promise<ReplyBody<"ListOffsets">> {
    const { names } = this.ports;
    const asked = topics.map(({ name, partitions }) =>
      partitions.map(({ partitionIndex: partition, timestamp }) => ({
        topic: names.onKafka(name),
        partition,
        timestamp,
      })),
    );
    const results = await this.#kafka
      .sendToLeaders(asked.flat(), async (leader, share) => {
        const request = byTopic(share, ({ partition, timestamp }) => ({ partitionIndex: partition, timestamp }));
        const reply = await this.#kafka.sendTo(leader, "ListOffsets", {
          replicaId: CONSUMER_REPLICA_ID,
          topics: request,
        });
        return reply.topics.flatMap(({ name: topic, partitions }) =>
          partitions.map((each) => ({ ...each, topic, partition: each.partitionIndex })),
        );
      })
      .catch((error) => {
        throw error instanceof ClusterUnavailable ? new ConnectionLost(error.message) : error;
      });
    const found = new Map(results.map((result) => [partitionName(result.topic, result.partition), result]));
    return {
      topics: topics.map(({ name, partitions }) => ({
        name,
        partitions: partitions.map(({ partitionIndex }) => {
          const result = found.get(partitionName(names.onKafka(name), partitionIndex));
          return { partitionIndex, errorCode: result?.errorCode ?? Code.NONE, offset: result?.offset ?? -1 };
        }),
      })),
    };
  }

  async #askCoordinator<A extends GroupApi>({ api, member, clientId, body: own }: RequestOf<A>): Promise<Reply> {
    const { names, groups, translations } = this.ports;
    const { toKafka, fromKafka } = translations[api];
    const broker = await this.#kafka.connectionTo(await this.#kafka.coordinatorOf(names.onKafka(own.groupId)));
    const apiVersion = broker.versionOf(api, api === "SyncGroup" ? LAST_SYNC_VERSION_WITHOUT_PROTOCOL : Infinity);
    if (apiVersion === null)
      throw new LabFailure(`The group's coordinator has no version of ${api} that the lab knows.`);
    const request = { api, apiVersion, correlationId: 0, clientId, member, body: toKafka(own) };
    const answered = groups.sent(request);
    const reply = await broker
      .sendVersion(api, apiVersion, request.body as PartialRequest<A>, { clientId })
      .catch((error) => {
        answered(null);
        throw error;
      });
    answered(reply);
    if (coordinatorMoved(errorOf({ ...request, reply } as unknown as Exchange) ?? Code.NONE))
      this.#kafka.forgetRoutes();
    return fromKafka(reply);
  }
}
