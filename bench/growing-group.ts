import { WireClient } from "../interop/wire/wire-client.ts";
import type { Address } from "../protocol/child.ts";
import { encodeAssignment, encodeSubscription } from "../protocol/consumer-protocol.ts";
import { Code } from "../protocol/errors.ts";
import { accepted } from "./heartbeat-load.ts";

const groupId = "growing";
const metadata = encodeSubscription({ topics: ["orders"], userData: null, owned: [], generation: -1 });
const JOIN = {
  groupId,
  sessionTimeoutMs: 300_000,
  rebalanceTimeoutMs: 300_000,
  protocolType: "consumer",
  protocols: [{ name: "range", metadata }],
};

interface Member {
  client: WireClient;
  memberId: string;
}

/** A classic group on any broker. Each member has a connection of its own, and is assigned one partition. */
export class GrowingGroup {
  readonly #members: Member[] = [];
  readonly #shares: Uint8Array[] = [];
  #settled = 0;
  #generationId = -1;

  constructor(private readonly address: Address) {}

  /** They connect and get their ids, which starts no rebalance yet. */
  async invite(count: number): Promise<void> {
    for (let index = 0; index < count; index++) {
      const client = await WireClient.connect(this.address, `member-${this.#members.length}`);
      const { memberId } = await client.send("JoinGroup", 5, { ...JOIN, memberId: "" });
      this.#shares.push(encodeAssignment([{ topic: "orders", partitions: [this.#members.length] }]));
      this.#members.push({ client, memberId });
    }
  }

  /** The invited join. Once a heartbeat tells of it the others rejoin, and all sync. */
  async rebalance(): Promise<void> {
    const veterans = this.#members.slice(0, this.#settled);
    const joins = this.#members.slice(this.#settled).map(this.#joinAndSync);
    if (veterans[0]) await this.#hearOfRebalance(veterans[0]);
    const generations = await Promise.all([...joins, ...veterans.map(this.#joinAndSync)]);
    if (new Set(generations).size !== 1) throw new Error("The members did not all join in one round.");
    this.#generationId = generations[0] as number;
    this.#settled = this.#members.length;
  }

  close(): void {
    for (const { client } of this.#members) client.close();
  }

  async #hearOfRebalance({ client, memberId }: Member): Promise<void> {
    for (;;) {
      const reply = await client.send("Heartbeat", 3, { groupId, memberId, generationId: this.#generationId });
      if (reply.errorCode === Code.REBALANCE_IN_PROGRESS) return;
      accepted(reply);
    }
  }

  readonly #joinAndSync = async ({ client, memberId }: Member): Promise<number> => {
    const { generationId, members } = accepted(await client.send("JoinGroup", 5, { ...JOIN, memberId }));
    const assignments = members.map((each, index) => ({ memberId: each.memberId, assignment: this.#shares[index] }));
    const { assignment } = accepted(
      await client.send("SyncGroup", 3, { groupId, memberId, generationId, assignments }),
    );
    if (assignment.length === 0) throw new Error(`${memberId} was assigned nothing.`);
    return generationId;
  };
}
