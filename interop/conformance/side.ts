// One group on one broker, seen through the Kafka wire in terms that both brokers share.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { BrokerConnection } from "../../gateway/client/broker-connection.ts";
import type { Address } from "../../ipc/child.ts";
import { encodeAssignment, tryDecodeAssignment } from "../../protocol/consumer-protocol.ts";
import { Code } from "../../protocol/errors.ts";
import { compareStrings, sortPartitions } from "../../protocol/partitions.ts";
import type { PartialRequest, WireReplyBody } from "../../protocol/wire/apis.ts";

export const TOPICS = { a: 6, b: 3 };

type CallApi = `${"Join" | "Sync" | "Leave"}Group` | `${"" | "ConsumerGroup"}Heartbeat` | `Offset${"Commit" | "Fetch"}`;
/** A topic's id is its name here, and a member id that a broker made up is `id@` and the step that made it. */
export type Call = { [A in CallApi]: { api: A; version: number; body: PartialRequest<A> } }[CallApi];
export type Answer = { [A in CallApi]: { step: number; api: A; reply: WireReplyBody<A> } }[CallApi];

export interface StepResult {
  /** To this step's request, and to earlier ones that it released. */
  answers: Answer[];
  /** The steps whose requests are still unanswered. */
  parked: number[];
  classic: WireReplyBody<"DescribeGroups">["groups"][number];
  consumer: WireReplyBody<"ConsumerGroupDescribe">["groups"][number];
}

const ID_FIELDS = ["memberId", "leader", "topicId"];
/** Prose, and the field in which the lab shows its own name for a member. */
const UNCOMPARED_FIELDS = ["errorMessage", "clientHost"];
const MAX_LOOKS = 200;

/** A broker with the topics, and the connections to it that are idle. */
export class Endpoint {
  readonly topicIds = new Map<string, string>();
  readonly #idle: BrokerConnection[] = [];

  static async open(address: Address): Promise<Endpoint> {
    const endpoint = new Endpoint(address);
    const client = await endpoint.take();
    const topics = Object.entries(TOPICS).map(([name, numPartitions]) => ({
      name,
      numPartitions,
      replicationFactor: 1,
    }));
    const created = await client.sendVersion("CreateTopics", 7, { topics });
    for (const { name, topicId } of created.topics) endpoint.topicIds.set(name, topicId);
    // Kafka creates its offsets topic for the first who asks, and then has to load it.
    await client.sendVersion("FindCoordinator", 3, { key: "any" });
    while (!(await commitElsewhere(client))) await sleep(100);
    endpoint.give(client);
    return endpoint;
  }

  private constructor(private readonly address: Address) {}

  async take(): Promise<BrokerConnection> {
    const idle = this.#idle.pop();
    if (idle) return idle;
    const client = await BrokerConnection.connect(this.address);
    // Only now is the broker sure to be reading from it.
    await client.sendVersion("ApiVersions", 0, {});
    return client;
  }

  give(client: BrokerConnection): void {
    this.#idle.push(client);
  }

  close(): void {
    for (const client of this.#idle) client.close();
  }
}

/** A write to another group, which is answered only after all earlier writes. */
async function commitElsewhere(client: BrokerConnection): Promise<boolean> {
  const topics = [{ name: "a", partitions: [{ partitionIndex: 0 }] }];
  const reply = await client.sendVersion("OffsetCommit", 8, { groupId: "elsewhere", topics });
  return reply.topics[0]?.partitions[0]?.errorCode === Code.NONE;
}

/** Rebuilds a message, passing each field through `change`, innermost first. */
function rewrite(value: unknown, change: (value: unknown, field: string) => unknown, field = ""): unknown {
  if (Array.isArray(value)) {
    return change(
      value.map((each) => rewrite(each, change)),
      field,
    );
  }
  if (value === null || typeof value !== "object" || value instanceof Uint8Array) return change(value, field);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, rewrite(each, change, key)]));
}

export class Side {
  readonly #ids: Map<string, string>;
  readonly #parked = new Map<number, BrokerConnection>();
  readonly #answers: Answer[] = [];
  #step = -1;
  #populated = false;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly groupId: string,
  ) {
    this.#ids = new Map(endpoint.topicIds);
  }

  idOf(name: string): string {
    return this.#ids.get(name) ?? name;
  }

  /** A request makes the broker invent one id at most, and every such id is longer than any that a client picks. */
  nameOf(id: string): string {
    if (id.length < 20) return id;
    for (const [name, known] of this.#ids) if (known === id) return name;
    this.#ids.set(`id@${this.#step}`, id);
    return `id@${this.#step}`;
  }

  async play({ api, version, body }: Call): Promise<StepResult> {
    const step = ++this.#step;
    const [client, observer] = [await this.endpoint.take(), await this.endpoint.take()];
    const request = rewrite(body, (value, field) =>
      ID_FIELDS.includes(field) && typeof value === "string" ? this.idOf(value) : value,
    );
    this.#parked.set(step, client);
    const answered = client.sendVersion(api, version, request as typeof body).then((reply) => {
      this.#parked.delete(step);
      this.endpoint.give(client);
      this.#answers.push({ step, api, reply: this.#shared(reply) } as Answer);
    });
    // One that stays parked ends with its connection.
    if (api === "JoinGroup" || api === "SyncGroup") answered.catch(() => {});
    else await answered;

    let described = await this.#look(observer);
    for (let looks = 0; looks < MAX_LOOKS && this.#awaitsTimer(described.classic); looks++) {
      await sleep(5);
      described = await this.#look(observer);
    }
    // The timer may have fired in the middle of a look.
    if (!this.#populated && this.#parked.has(step)) described = await this.#look(observer);
    this.#populated = described.classic.members.length + described.consumer.members.length > 0;
    this.endpoint.give(observer);
    const answers = this.#answers.splice(0).sort((a, b) => a.step - b.step);
    return { answers, parked: [...this.#parked.keys()], ...described };
  }

  close(): void {
    for (const client of this.#parked.values()) client.close();
  }

  /** A timer of 0 ms closes the barrier of a group that was empty, or that has nobody left to wait for. */
  #awaitsTimer({ groupState, members }: StepResult["classic"]): boolean {
    return groupState === "PreparingRebalance" && (!this.#populated || members.length === 0);
  }

  /**
   * Tells a parked request from a slow one without a timeout. The broker has one thread for each stage, so once a
   * first round trip is over it has read the request, after a second it has handled it, and after a third it has sent
   * every reply that was due.
   */
  async #look(observer: BrokerConnection): Promise<Pick<StepResult, "classic" | "consumer">> {
    if (this.#parked.size > 0)
      await Promise.all([observer.sendVersion("ApiVersions", 0, {}), commitElsewhere(observer)]);
    const [classic, consumer] = await Promise.all([
      observer.sendVersion("DescribeGroups", 6, { groups: [this.groupId] }),
      observer.sendVersion("ConsumerGroupDescribe", 1, { groupIds: [this.groupId] }),
    ]);
    await nextTurn();
    return this.#shared({ classic: classic.groups[0], consumer: consumer.groups[0] }) as StepResult;
  }

  /** Every list in these replies is a set, which Kafka sends in hash order. */
  #shared(reply: object): unknown {
    return rewrite(reply, (value, field) => {
      if (UNCOMPARED_FIELDS.includes(field)) return undefined;
      if (ID_FIELDS.includes(field) && typeof value === "string") return this.nameOf(value);
      if (Array.isArray(value)) return value.sort((a, b) => compareStrings(JSON.stringify(a), JSON.stringify(b)));
      if (!(value instanceof Uint8Array)) return value;
      const assigned = /assignment$/i.test(field) && value.length > 0 && tryDecodeAssignment(value);
      return Uint8Array.from(assigned ? encodeAssignment(sortPartitions(assigned.partitions)) : value);
    });
  }
}
