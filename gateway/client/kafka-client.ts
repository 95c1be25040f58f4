import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../../ipc/child.ts";
import { Code, type ErrorCode, errorName } from "../../protocol/errors.ts";
import type { KafkaApi, PartialRequest, WireReplyBody } from "../../protocol/wire/apis.ts";
import { groupBy } from "../../util/collections.ts";
import { LabFailure } from "../../util/failures.ts";
import { BrokerConnection, ConnectionLost, formatAddress, type SendOptions } from "./broker-connection.ts";

const REQUEST_TIMEOUT_MS = 15_000;
const RETRY_BACKOFF_MS = { first: 20, max: 500 };
/** Long enough for a cluster's only broker to restart. */
const RETRY_FOR_MS = 30_000;

/** The errors after which a request is sent again, to whichever broker is responsible by then. */
const RETRIABLE: ReadonlySet<ErrorCode> = new Set([
  Code.UNKNOWN_TOPIC_OR_PARTITION,
  Code.LEADER_NOT_AVAILABLE,
  Code.NOT_LEADER_OR_FOLLOWER,
  Code.REQUEST_TIMED_OUT,
  Code.REPLICA_NOT_AVAILABLE,
  Code.COORDINATOR_LOAD_IN_PROGRESS,
  Code.COORDINATOR_NOT_AVAILABLE,
  Code.NOT_COORDINATOR,
  Code.NOT_ENOUGH_REPLICAS,
  Code.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
  Code.NOT_CONTROLLER,
  Code.CONCURRENT_TRANSACTIONS,
  Code.KAFKA_STORAGE_ERROR,
  Code.FENCED_LEADER_EPOCH,
  Code.UNKNOWN_LEADER_EPOCH,
  Code.OFFSET_NOT_AVAILABLE,
]);

/**
 * From version 11 on, a broker that has lost a partition's leadership goes on answering fetches from its own replica,
 * which is behind. Up to version 10 it answers NOT_LEADER_OR_FOLLOWER.
 */
export const FROM_LEADER_ONLY: SendOptions = { maxVersion: 10 };

export type ClusterMetadata = WireReplyBody<"Metadata">;

export interface TopicPartition {
  topic: string;
  partition: number;
}

/** The cluster did not answer, or kept answering with a retriable error, for the whole time allowed. */
export class ClusterUnavailable extends LabFailure {}

/** Thrown inside `retrying` to try again. The message is the reason alone. */
export class TryAgain extends Error {}

export function isRetriable(code: ErrorCode): boolean {
  return RETRIABLE.has(code);
}

/** Throws `TryAgain` if one of the errors is retriable. */
export function retryOn(...codes: ErrorCode[]): void {
  const code = codes.find(isRetriable);
  if (code !== undefined) throw new TryAgain(`it answers ${errorName(code)}`);
}

/**
 * The lab's own Kafka client. It keeps one connection to each broker, and a broker handles a connection's requests one
 * at a time. So a request that the broker holds, such as a waiting Fetch, needs a client of its own.
 */
export class KafkaClient {
  readonly #connections = new Map<string, Promise<BrokerConnection>>();
  readonly #brokers = new Map<number, Address>();
  /** Each topic's leaders, by partition. -1 stands for a partition without a leader. */
  readonly #leaders = new Map<string, number[]>();
  readonly #coordinators = new Map<string, Address>();
  /** The broker that last answered a request that any broker can answer. */
  #lastUsed: Address | null = null;
  #isClosed = false;

  constructor(
    private readonly bootstrap: Address[],
    private readonly clientId: string,
    private readonly retryForMs = RETRY_FOR_MS,
  ) {}

  /** The brokers that the last Metadata reply listed, by node id. */
  get brokers(): ReadonlyMap<number, Address> {
    return this.#brokers;
  }

  /** The client's connection to this broker. One attempt: it rejects with `ConnectionLost`. */
  async connectionTo(address: Address): Promise<BrokerConnection> {
    if (this.#isClosed) throw new ConnectionLost("the lab closed the connection");
    const key = formatAddress(address);
    const opening = this.#connections.get(key) ?? BrokerConnection.open(address, this.clientId);
    this.#connections.set(key, opening);
    const forget = (): void => {
      if (this.#connections.get(key) === opening) this.#connections.delete(key);
    };
    const connection = await opening.catch((error) => {
      forget();
      throw error;
    });
    if (connection.isOpen) return connection;
    forget();
    return this.connectionTo(address);
  }

  /** A connection to the first broker that can be reached. One attempt: it rejects with `ConnectionLost`. */
  async anyConnection(): Promise<BrokerConnection> {
    const known = [...(this.#lastUsed ? [this.#lastUsed] : []), ...this.#brokers.values(), ...this.bootstrap];
    let lost: unknown;
    for (const address of new Map(known.map((each) => [formatAddress(each), each])).values()) {
      try {
        const connection = await this.connectionTo(address);
        this.#lastUsed = address;
        return connection;
      } catch (error) {
        lost = error;
      }
    }
    throw lost;
  }

  /**
   * Repeats `attempt` for as long as it throws `ConnectionLost` or `TryAgain`, and looks leaders and coordinators up
   * again each time. Rejects with `ClusterUnavailable` when the time for retries is over or the client is closed.
   */
  async retrying<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const giveUpAtMs = performance.now() + this.retryForMs;
    for (let backoffMs = RETRY_BACKOFF_MS.first; ; backoffMs = Math.min(2 * backoffMs, RETRY_BACKOFF_MS.max)) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof ConnectionLost || error instanceof TryAgain)) throw error;
        this.forgetRoutes();
        if (this.#isClosed || performance.now() + backoffMs > giveUpAtMs) {
          const cluster = this.bootstrap.map(formatAddress).join(",");
          throw new ClusterUnavailable(`The Kafka cluster at ${cluster} is not available (${error.message}).`);
        }
      }
      await sleep(backoffMs);
    }
  }

  forgetRoutes(): void {
    this.#leaders.clear();
    this.#coordinators.clear();
  }

  /** Asks for these topics, or for all if null, and never creates one. One attempt. */
  async metadata(topics: string[] | null): Promise<ClusterMetadata> {
    const request = { topics: topics?.map((name) => ({ name })) ?? null, allowAutoTopicCreation: false };
    const reply = await (await this.anyConnection()).send("Metadata", request, { timeoutMs: REQUEST_TIMEOUT_MS });
    if (reply.brokers.length === 0) throw new TryAgain("it lists no brokers");
    this.#brokers.clear();
    for (const { nodeId, host, port } of reply.brokers) this.#brokers.set(nodeId, { host, port });
    for (const { name, partitions } of reply.topics) {
      const leaders: number[] = [];
      for (const { partitionIndex, leaderId } of partitions) leaders[partitionIndex] = leaderId;
      this.#leaders.set(name ?? "", leaders);
    }
    return reply;
  }

  /** The coordinator of a group or of a transactional id. One attempt. */
  async coordinatorOf(key: string, kind: "group" | "transaction" = "group"): Promise<Address> {
    const known = this.#coordinators.get(`${kind} ${key}`);
    if (known) return known;
    const connection = await this.anyConnection();
    const options = { maxVersion: 3, timeoutMs: REQUEST_TIMEOUT_MS };
    const request = { key, keyType: kind === "group" ? 0 : 1 };
    const { errorCode, host, port } = await connection.send("FindCoordinator", request, options);
    retryOn(errorCode);
    if (errorCode !== Code.NONE)
      throw new LabFailure(`Kafka names no coordinator for the ${kind} ${key}: ${errorName(errorCode)}.`);
    this.#coordinators.set(`${kind} ${key}`, { host, port });
    return { host, port };
  }

  /** Groups the items by their partition's leader. One attempt: it throws `TryAgain` if a partition has no leader. */
  async byLeader<Item extends TopicPartition>(items: Item[]): Promise<[leader: Address, items: Item[]][]> {
    const leaderOf = ({ topic, partition }: Item): Address | undefined =>
      this.#brokers.get(this.#leaders.get(topic)?.[partition] ?? -1);
    if (!items.every(leaderOf)) await this.metadata([...new Set(items.map(({ topic }) => topic))]);
    const leaderless = items.find((item) => !leaderOf(item));
    if (leaderless) throw new TryAgain(`${leaderless.topic}-${leaderless.partition} has no leader`);
    return [...groupBy(items, (item) => leaderOf(item) as Address)];
  }

  /** One attempt. */
  async leaderOf(partition: TopicPartition): Promise<Address> {
    return ((await this.byLeader([partition]))[0] as [Address, unknown])[0];
  }

  /** One attempt. */
  async sendTo<A extends KafkaApi>(
    address: Address,
    api: A,
    body: PartialRequest<A>,
    options?: SendOptions,
  ): Promise<WireReplyBody<A>> {
    return (await this.connectionTo(address)).send(api, body, { timeoutMs: REQUEST_TIMEOUT_MS, ...options });
  }

  /** Sends a request that any broker can answer, with retries. `errorsOf` picks the reply's error codes. */
  sendToAny<A extends KafkaApi>(
    api: A,
    body: PartialRequest<A>,
    errorsOf: (reply: WireReplyBody<A>) => ErrorCode[] = () => [],
  ): Promise<WireReplyBody<A>> {
    return this.retrying(async () => {
      const reply = await this.sendTo((await this.anyConnection()).address, api, body);
      retryOn(...errorsOf(reply));
      return reply;
    });
  }

  /** Sends a request to the group's coordinator, with retries. `errorsOf` picks the reply's error codes. */
  sendToCoordinator<A extends KafkaApi>(
    groupId: string,
    api: A,
    body: PartialRequest<A>,
    errorsOf: (reply: WireReplyBody<A>) => ErrorCode[],
    options?: SendOptions,
  ): Promise<WireReplyBody<A>> {
    return this.retrying(async () => {
      const reply = await this.sendTo(await this.coordinatorOf(groupId), api, body, options);
      retryOn(...errorsOf(reply));
      return reply;
    });
  }

  /**
   * Calls `send` once for each leader of these partitions, with retries. `send` returns a result for each partition
   * that it was given. Only the partitions that got a retriable error, or no answer, are sent again.
   */
  async sendToLeaders<Item extends TopicPartition, Result extends TopicPartition & { errorCode: ErrorCode }>(
    items: Item[],
    send: (leader: Address, items: Item[]) => Promise<Result[]>,
  ): Promise<Result[]> {
    const keyOf = ({ topic, partition }: TopicPartition): string => `${partition} ${topic}`;
    const results = new Map<string, Result>();
    const sendShare = async ([leader, share]: [Address, Item[]]): Promise<void> => {
      const answers = await send(leader, share);
      for (const answer of answers) if (!isRetriable(answer.errorCode)) results.set(keyOf(answer), answer);
      retryOn(...answers.map(({ errorCode }) => errorCode));
    };
    await this.retrying(async () => {
      const shares = await this.byLeader(items.filter((item) => !results.has(keyOf(item))));
      for (const outcome of await Promise.allSettled(shares.map(sendShare)))
        if (outcome.status === "rejected") throw outcome.reason;
    });
    return [...results.values()];
  }

  close(): void {
    this.#isClosed = true;
    for (const opening of this.#connections.values()) opening.then((connection) => connection.close()).catch(() => {});
  }
}

/** Arranges partitions as most requests do: a list of topics, each with its partitions. */
export function byTopic<Item extends TopicPartition, Entry>(
  items: Item[],
  entryOf: (item: Item) => Entry,
): { name: string; partitions: Entry[] }[] {
  return [...groupBy(items, ({ topic }) => topic)].map(([name, own]) => ({ name, partitions: own.map(entryOf) }));
}
