// Makes up a group's requests. Its clients mostly do what a real one would do next, and sometimes get one thing wrong.
import { encodeAssignment, encodeSubscription, tryDecodeAssignment } from "../../protocol/consumer-protocol.ts";
import { Code } from "../../protocol/errors.ts";
import { MemberEpoch } from "../../protocol/messages.ts";
import { groupByTopic, type TopicPartitions } from "../../protocol/partitions.ts";
import { WIRE_APIS } from "../../protocol/wire/apis.ts";
import type { RandomChoices } from "../../search/random-choices.ts";
import { type Answer, type Call, type StepResult, TOPICS } from "./side.ts";

export const KINDS = ["classic", "consumer", "mixed"] as const;
export type Kind = (typeof KINDS)[number];

/** No timer fires within a sequence. */
export const LONG_MS = 1_800_000;

/** What one client believes. */
interface Client {
  protocol: "classic" | "consumer";
  memberId: string;
  instanceId: string | null;
  /** Or its member epoch. */
  generation: number;
  next: "join" | "sync" | "heartbeat" | "wait";
  topics: string[];
  assignors: string[];
  assignor: string | null;
  owned: TopicPartitions;
  /** If it leads. */
  followers: string[];
}

const SUBSCRIPTIONS = [["a"], ["a"], ["a", "b"], ["b"], ["a", "missing"], []];
const ASSIGNORS = [["range"], ["range"], ["range", "sticky"], ["sticky", "range"], ["sticky"]];
const GARBAGE = Uint8Array.of(0, 1, 2);

function partitionsOf(topics: string[]): { topic: string; partition: number }[] {
  return Object.entries(TOPICS)
    .filter(([topic]) => topics.includes(topic))
    .flatMap(([topic, length]) => Array.from({ length }, (_, partition) => ({ topic, partition })));
}

export class Script {
  readonly #clients: Client[] = [];
  readonly #senders: Client[] = [];
  readonly #seenIds = ["stranger"];
  readonly #size: number;
  readonly #mistakeRate: number;
  readonly #staticRate: number;
  #started = 0;

  constructor(
    private readonly groupId: string,
    private readonly kind: Kind,
    private readonly random: RandomChoices,
  ) {
    this.#size = random.int(2, 5);
    this.#mistakeRate = random.pick(0.05, 0.15, 0.35);
    this.#staticRate = random.pick(0, 0.5, 1);
  }

  next(): Call {
    const { random } = this;
    const ready = this.#clients.filter(({ next }) => next !== "wait" || random.chance(0.03));
    const grows = ready.length === 0 || (this.#clients.length < this.#size && random.chance(0.2));
    const client = grows ? this.#start() : random.pick(...ready);
    this.#senders.push(client);
    if (!random.chance(this.#mistakeRate)) return this.#proper(client);
    if (client.generation > 0 && random.chance(0.15))
      return this.#commit({ ...client, generation: client.generation + random.pick(-1, 1) });
    if (random.chance(0.3)) return this.#malform(this.#proper(client));
    return this.#proper({ ...client, ...this.#confusion(client) });
  }

  hear({ answers }: StepResult): void {
    for (const answer of answers) {
      const client = this.#senders[answer.step];
      if (client) Object.assign(client, this.#lesson(client, answer));
      if (client?.memberId && !this.#seenIds.includes(client.memberId)) this.#seenIds.push(client.memberId);
    }
  }

  #start(): Client {
    const { random, kind } = this;
    const protocol = kind === "mixed" ? random.pick<Client["protocol"]>("classic", "classic", "consumer") : kind;
    const client: Client = {
      protocol,
      memberId: protocol === "consumer" ? `client-${this.#started++}` : "",
      instanceId: random.chance(this.#staticRate) ? `pod-${random.int(0, this.#size)}` : null,
      generation: -1,
      next: "join",
      topics: random.chance(0.7) ? ["a"] : random.pick(...SUBSCRIPTIONS),
      assignors: random.pick(...ASSIGNORS),
      assignor: null,
      owned: [],
      followers: [],
    };
    this.#clients.push(client);
    return client;
  }

  #end(client: Client): void {
    const at = this.#clients.indexOf(client);
    if (at >= 0) this.#clients.splice(at, 1);
  }

  #confusion({ generation }: Client): Partial<Client> {
    const { random } = this;
    const protocol = this.kind === "mixed" ? random.pick<Client["protocol"]>("classic", "consumer") : this.kind;
    return random.pick<Partial<Client>>(
      { memberId: random.pick("", ...this.#seenIds) },
      { memberId: random.pick(...this.#seenIds), next: "heartbeat" },
      { instanceId: random.pick(null, "pod-0", "pod-1", "pod-9") },
      { generation: generation - 1 },
      { generation: random.pick(-1, 0, generation - 2, generation + 1) },
      { next: random.pick<Client["next"]>("join", "sync", "heartbeat") },
      { owned: groupByTopic(partitionsOf(["a", "b"]).filter(() => random.chance(0.3))) },
      { protocol },
    );
  }

  #proper(client: Client): Call {
    const { random } = this;
    const roll = random.int(0, 99);
    if (client.generation > 0 || roll % 4 === 0) {
      if (roll < 10) return this.#commit(client);
      if (roll < 13) return this.#fetchOffsets(client);
      if (roll < 20) return this.#leave(client);
    }
    if (roll >= 95) Object.assign(client, { topics: random.pick(...SUBSCRIPTIONS) });
    if (client.protocol === "consumer") return this.#consumerHeartbeat(client, roll >= 85);
    if (client.next === "sync") return this.#sync(client);
    if (client.next !== "heartbeat" || roll >= 92) return this.#join(client);
    return this.#call("Heartbeat", this.#identity(client));
  }

  #call<A extends Call["api"]>(api: A, body: Extract<Call, { api: A }>["body"]): Call {
    const [oldest, newest] = WIRE_APIS[api].versions;
    const version = this.random.chance(0.85) ? newest : this.random.int(oldest, newest);
    return { api, version, body: { groupId: this.groupId, ...body } } as Call;
  }

  #identity({ memberId, instanceId, generation }: Client) {
    return { memberId, groupInstanceId: instanceId, generationId: generation };
  }

  #join(client: Client): Call {
    const { topics, owned, generation } = client;
    const metadata = encodeSubscription({ topics, userData: null, owned, generation });
    client.next = "wait";
    return this.#call("JoinGroup", {
      ...this.#identity(client),
      sessionTimeoutMs: LONG_MS,
      rebalanceTimeoutMs: LONG_MS,
      protocolType: "consumer",
      protocols: client.assignors.map((name) => ({ name, metadata })),
    });
  }

  #sync(client: Client): Call {
    const { followers } = client;
    const assignments = followers.map((memberId, index) => {
      const share = partitionsOf(["a"]).filter(({ partition }) => partition % followers.length === index);
      return { memberId, assignment: encodeAssignment(groupByTopic(share)) };
    });
    client.next = "wait";
    const protocol = { protocolType: "consumer", protocolName: client.assignor };
    return this.#call("SyncGroup", { ...this.#identity(client), ...protocol, assignments });
  }

  #consumerHeartbeat(client: Client, full: boolean): Call {
    const { random } = this;
    const joins = client.next === "join";
    const owned = joins ? [] : client.owned.map(({ topic, partitions }) => ({ topicId: topic, partitions }));
    return this.#call("ConsumerGroupHeartbeat", {
      memberId: client.memberId,
      memberEpoch: joins ? MemberEpoch.JOIN : client.generation,
      instanceId: client.instanceId,
      topicPartitions: joins || full || random.chance(0.7) ? owned : null,
      ...((joins || full) && {
        rebalanceTimeoutMs: LONG_MS,
        subscribedTopicNames: client.topics,
        serverAssignor: random.pick(null, null, null, null, "uniform", "range"),
      }),
    });
  }

  #leave(client: Client): Call {
    const { random } = this;
    const { memberId, instanceId } = client;
    if (random.chance(0.8)) this.#end(client);
    if (client.protocol === "consumer") {
      const memberEpoch = instanceId !== null && random.chance(0.7) ? MemberEpoch.STATIC_LEAVE : MemberEpoch.LEAVE;
      return this.#call("ConsumerGroupHeartbeat", { memberId, instanceId, memberEpoch });
    }
    const members = [
      { memberId: instanceId !== null && random.chance(0.3) ? "" : memberId, groupInstanceId: instanceId },
    ];
    if (random.chance(0.15)) members.push({ memberId: random.pick(...this.#seenIds), groupInstanceId: null });
    return this.#call("LeaveGroup", { memberId, members });
  }

  #commit(client: Client): Call {
    const { random } = this;
    const anywhere = [{ topic: random.pick("a", "b", "missing"), partitions: [random.int(0, 6)] }];
    const topics = (client.owned.length > 0 && random.chance(0.8) ? client.owned : anywhere).map(
      ({ topic, partitions }) => ({
        name: topic,
        partitions: partitions.map((partitionIndex) => ({ partitionIndex, committedOffset: random.int(0, 999) })),
      }),
    );
    return this.#call("OffsetCommit", {
      ...this.#identity(client),
      generationIdOrMemberEpoch: client.generation,
      topics,
    });
  }

  #fetchOffsets({ protocol, memberId, generation }: Client): Call {
    const topics = [{ name: "a", partitionIndexes: [0, 1, 5] }];
    const group = {
      groupId: this.groupId,
      topics,
      ...(protocol === "consumer" && { memberId, memberEpoch: generation }),
    };
    return this.#call("OffsetFetch", { topics, groups: [group] });
  }

  #malform(call: Call): Call {
    const flaws: { [A in Call["api"]]?: Extract<Call, { api: A }>["body"][] } = {
      JoinGroup: [
        { sessionTimeoutMs: 1 },
        { protocolType: "connect" },
        { protocolType: "" },
        { protocols: [] },
        { protocols: [{ name: "range", metadata: GARBAGE }] },
      ],
      SyncGroup: [
        { protocolName: "other" },
        { protocolType: "connect" },
        { protocolType: null },
        { assignments: [] },
        { assignments: this.#seenIds.map((memberId) => ({ memberId, assignment: GARBAGE })) },
      ],
      LeaveGroup: [{ members: [{ memberId: "", groupInstanceId: null }] }],
      OffsetCommit: [
        { memberId: "", groupInstanceId: null, generationIdOrMemberEpoch: -1 },
        { topics: [{ name: "a", partitions: [{ committedMetadata: "x".repeat(4097) }] }] },
      ],
      ConsumerGroupHeartbeat: [
        { memberId: "" },
        { memberEpoch: -3 },
        { memberEpoch: MemberEpoch.STATIC_LEAVE },
        { instanceId: "" },
        { rackId: "" },
        { rebalanceTimeoutMs: -1 },
        { topicPartitions: null },
        { subscribedTopicNames: null },
        { subscribedTopicRegex: "(" },
        { serverAssignor: "other" },
      ],
    };
    // Kafka takes "" as a group's name in a commit, and the sequences would share that group.
    const nameless = call.api.startsWith("Offset") ? {} : { groupId: "" };
    return {
      ...call,
      body: { ...call.body, ...this.random.pick<object>(nameless, ...(flaws[call.api] ?? [])) },
    } as Call;
  }

  #lesson(client: Client, { api, reply }: Answer): Partial<Client> {
    if (api === "OffsetCommit" || api === "OffsetFetch" || api === "LeaveGroup") return {};
    switch (reply.errorCode) {
      case Code.NONE:
        break;
      case Code.MEMBER_ID_REQUIRED:
        return { next: "join", ...(api === "JoinGroup" && { memberId: reply.memberId }) };
      case Code.REBALANCE_IN_PROGRESS:
        return { next: "join" };
      default:
        // The refusal may be for a mistake, so the client does not always take it to heart.
        if (this.random.chance(0.4)) return client.next === "wait" ? { next: "join" } : {};
        if (reply.errorCode !== Code.ILLEGAL_GENERATION && this.random.chance(0.4)) this.#end(client);
        return {
          next: "join",
          owned: [],
          ...(reply.errorCode === Code.UNKNOWN_MEMBER_ID && client.protocol === "classic" && { memberId: "" }),
        };
    }
    switch (api) {
      case "JoinGroup": {
        const { memberId, generationId: generation, protocolName: assignor, members } = reply;
        return { next: "sync", memberId, generation, assignor, followers: members.map((each) => each.memberId) };
      }
      case "SyncGroup":
        return { next: "heartbeat", owned: tryDecodeAssignment(reply.assignment)?.partitions ?? [] };
      case "Heartbeat":
        return {};
      case "ConsumerGroupHeartbeat": {
        const assigned = reply.assignment?.topicPartitions;
        return {
          next: reply.memberEpoch < 0 ? "join" : "heartbeat",
          memberId: reply.memberId ?? client.memberId,
          generation: reply.memberEpoch,
          owned: assigned?.map(({ topicId, partitions }) => ({ topic: topicId, partitions })) ?? client.owned,
        };
      }
    }
  }
}
