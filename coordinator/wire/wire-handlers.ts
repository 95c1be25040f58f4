import { RecordIds } from "../../model/record-ids.ts";
import type { Drop } from "../../model/scenario.ts";
import type { Timer } from "../../ports/ports.ts";
import type { PartialReply, WireApi } from "../../protocol/wire/apis.ts";
import type { ConnectionState, Handlers } from "../connection.ts";
import type { Coordinator } from "../coordinator.ts";
import { isGroupRequest, wireErrorReply } from "../error-replies.ts";
import { BatchInspector } from "./batch-inspector.ts";
import { clientSettings, rejoinedEmpty } from "./client-settings.ts";
import { apiVersions, describeCluster, findCoordinator, metadata } from "./cluster.ts";
import { describeConfigs } from "./configs.ts";
import type { Deliveries } from "./deliveries.ts";
import { consumerGroupDescribe, describeGroups, listGroups } from "./describe.ts";
import { FirstProduces } from "./first-produces.ts";
import { GeneratedRecords } from "./generated-records.ts";
import { GroupAdmin } from "./group-admin.ts";
import { joinGroup, leaveGroup, offsetFetch, syncGroup } from "./group-requests.ts";
import { refuse } from "./lab-refusals.ts";
import { Producers } from "./producers.ts";
import { RecordReader } from "./record-reader.ts";
import type { RefusalLog } from "./refusal-log.ts";
import type { WirePorts, WireReply, WireRequest } from "./request.ts";
import { TopicAdmin } from "./topic-admin.ts";

type RequestOfAny<Apis extends WireApi> = { [A in Apis]: WireRequest<A> }[Apis];
type AnyRequest = RequestOfAny<WireApi>;
/** The APIs that `handle` answers itself, mostly because their replies may have to wait. */
type CallbackApi =
  | "Heartbeat"
  | "ConsumerGroupHeartbeat"
  | "OffsetCommit"
  | "Fetch"
  | "JoinGroup"
  | "SyncGroup"
  | "LeaveGroup"
  | "Produce";

/** Passes Kafka requests of any version to the coordinator's handlers, and answers those that only real clients send. */
export class WireHandlers implements Handlers<WireRequest, WireReply> {
  readonly #producers: Producers;
  readonly #records: RecordReader;
  readonly #groupAdmin: GroupAdmin;
  readonly #topicAdmin: TopicAdmin;
  readonly #firstProduces: FirstProduces;

  constructor(
    private readonly coordinator: Coordinator,
    private readonly ports: WirePorts,
    private readonly deliveries: Deliveries,
    private readonly refusals: RefusalLog,
  ) {
    const { topics, spec } = coordinator;
    const topicsWithIds = spec.topics.filter(({ records }) => records).map(({ name }) => name);
    const ids = new RecordIds(spec.runId ?? "", topicsWithIds);
    this.#producers = new Producers(topics, spec.incarnation, new BatchInspector(spec, ids), ports.report);
    this.#records = new RecordReader(topics, new GeneratedRecords(ids), ports);
    this.#firstProduces = new FirstProduces(spec, ports.report);
    this.#groupAdmin = new GroupAdmin(coordinator, ports.report);
    this.#topicAdmin = new TopicAdmin(topics, this.#groupAdmin, ports.report);
  }

  checkLimits(wireRequest: WireRequest): void {
    const request = wireRequest as AnyRequest;
    if (request.api === "Fetch") this.coordinator.topics.checkLimits(request.body.topics);
  }

  drops(member: string, api: string, lose: Drop["lose"], connection: ConnectionState): boolean {
    return this.coordinator.drops(member, api, lose, connection);
  }

  refusal(request: WireRequest, connection: ConnectionState): WireReply | null {
    const errorCode = isGroupRequest(request)
      ? this.coordinator.errorFor(request.member, request.api, connection)
      : null;
    return errorCode === null ? null : { request, body: wireErrorReply(request, errorCode) };
  }

  handle(wireRequest: WireRequest, respond: (reply: WireReply) => void): Timer | undefined {
    const request = wireRequest as AnyRequest;
    const { coordinator } = this;
    const answer = (body: PartialReply<WireApi>, delivered?: WireReply["delivered"]): void => {
      this.refusals.replied(request, body);
      respond({ request, body, delivered });
    };
    const isJoin = request.api === "JoinGroup" || request.api === "ConsumerGroupHeartbeat";
    const settings = isJoin && clientSettings(request);
    if (settings) this.ports.report(settings);
    const rejoined = request.api === "JoinGroup" && rejoinedEmpty(request);
    if (rejoined) this.ports.report(rejoined);
    switch (request.api) {
      case "Heartbeat":
      case "ConsumerGroupHeartbeat":
      case "OffsetCommit":
        return coordinator.handle(request, answer);
      case "Fetch":
        this.deliveries.fetching(
          request.member,
          request.body.topics,
          (group, topic, partition) => coordinator.offsets.committed(group, topic)(partition).committedOffset,
        );
        return coordinator.fetch(request.body, ({ responses }) => {
          const { body, delivered } = this.#records.fetchReply(request.body, responses);
          answer(body, delivered);
        });
      case "Produce": {
        for (const { name } of request.body.topicData) {
          if (coordinator.topics.named(name)) this.#firstProduces.note(request.member, name);
        }
        const body = this.#producers.produce(request);
        if (request.body.acks !== 0) answer(body);
        else respond({ request, body: this.refusals.replied(request, body) ? "disconnect" : "no-reply" });
        break;
      }
      case "JoinGroup":
        joinGroup(coordinator, request, answer);
        break;
      case "SyncGroup":
        syncGroup(coordinator, request, answer);
        break;
      case "LeaveGroup":
        leaveGroup(coordinator, request, answer);
        break;
      default:
        answer(this.#answerAtOnce(request));
    }
  }

  #answerAtOnce(request: RequestOfAny<Exclude<WireApi, CallbackApi>>): PartialReply<WireApi> {
    const { topics, groups } = this.coordinator;
    switch (request.api) {
      case "ApiVersions":
        return apiVersions(request);
      case "Metadata": {
        // As with Kafka, the reply to the request that creates a topic still says that the topic is unknown.
        const reply = metadata(topics, request);
        this.#topicAdmin.createAutomatically(request.body);
        return reply;
      }
      case "DescribeCluster":
        return describeCluster(request);
      case "DescribeConfigs":
        return describeConfigs(this.coordinator, request.body);
      case "FindCoordinator":
        return findCoordinator(request);
      case "CreateTopics":
        return this.#topicAdmin.createTopics(request.body);
      case "CreatePartitions":
        return this.#topicAdmin.createPartitions(request.body);
      case "DeleteTopics":
        return this.#topicAdmin.deleteTopics(request.body, request.apiVersion);
      case "DeleteGroups":
        return this.#groupAdmin.deleteGroups(request.body);
      case "OffsetDelete":
        return this.#groupAdmin.offsetDelete(request.body);
      case "InitProducerId":
        return this.#producers.initProducerId(request.body);
      case "ListOffsets":
        return this.#records.listOffsets(request.body);
      case "OffsetFetch":
        return offsetFetch(this.coordinator, request);
      case "ListGroups":
        return listGroups(groups, request.body);
      case "DescribeGroups":
        return describeGroups(groups, request);
      case "ConsumerGroupDescribe":
        return consumerGroupDescribe(groups, request.body);
      default:
        return refuse(request);
    }
  }
}
