import type { Drop } from "../../model/scenario.ts";
import type { Timer } from "../../ports/ports.ts";
import type { WireApi } from "../../protocol/wire/apis.ts";
import type { Handlers } from "../connection.ts";
import type { Coordinator } from "../coordinator.ts";
import { apiVersions, createTopics, findCoordinator, metadata } from "./cluster.ts";
import type { Deliveries } from "./deliveries.ts";
import { consumerGroupDescribe, describeGroups, listGroups } from "./describe.ts";
import { joinGroup, leaveGroup, offsetFetch, syncGroup } from "./group-requests.ts";
import { Producers } from "./producers.ts";
import { RecordReader } from "./record-reader.ts";
import type { ReplyOrAction, WirePorts, WireReply, WireRequest } from "./request.ts";

type AnyRequest = { [A in WireApi]: WireRequest<A> }[WireApi];

/** Passes Kafka requests of any version to the coordinator's handlers, and answers those that only real clients send. */
export class WireHandlers implements Handlers<WireRequest, WireReply> {
  readonly #producers: Producers;
  readonly #records: RecordReader;

  constructor(
    private readonly coordinator: Coordinator,
    private readonly ports: WirePorts,
    private readonly deliveries: Deliveries,
  ) {
    this.#producers = new Producers(coordinator.topics, coordinator.spec.incarnation);
    this.#records = new RecordReader(coordinator.topics, ports);
  }

  checkLimits(wireRequest: WireRequest): void {
    const request = wireRequest as AnyRequest;
    if (request.api === "Fetch") this.coordinator.topics.checkLimits(request.body.topics);
  }

  drops(member: string, api: string, lose: Drop["lose"]): boolean {
    return this.coordinator.drops(member, api, lose);
  }

  handle(wireRequest: WireRequest, respond: (reply: WireReply) => void): Timer | undefined {
    const request = wireRequest as AnyRequest;
    const { coordinator } = this;
    const answer = (body: ReplyOrAction<WireApi>): void => respond({ request, body });
    switch (request.api) {
      case "Heartbeat":
      case "ConsumerGroupHeartbeat":
      case "OffsetCommit":
        return coordinator.handle(request, answer);
      case "Fetch":
        this.deliveries.fetching(request.member, request.body.topics, coordinator.offsets);
        return coordinator.fetch(request.body, ({ responses }) =>
          respond({ request, ...this.#records.fetchReply(request.body, responses) }),
        );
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

  #answerAtOnce(
    request: Exclude<AnyRequest, { api: `${string}${"Heartbeat" | "Group"}` | "OffsetCommit" | "Fetch" }>,
  ): ReplyOrAction<WireApi> {
    const { topics, groups } = this.coordinator;
    switch (request.api) {
      case "ApiVersions":
        return apiVersions(request);
      case "Metadata":
        return metadata(topics, request);
      case "FindCoordinator":
        return findCoordinator(request);
      case "CreateTopics":
        return createTopics(topics, request.body, this.ports.report);
      case "InitProducerId":
        return this.#producers.initProducerId(request.body);
      case "Produce":
        return this.#producers.produce(request.body);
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
    }
  }
}
