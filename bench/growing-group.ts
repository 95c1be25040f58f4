import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { Address } from "../ipc/child.ts";
import { encodeAssignment, encodeSubscription } from "../protocol/consumer-protocol.ts";
import { Code } from "../protocol/errors.ts";
import { FrameSplitter } from "../protocol/wire/frame-splitter.ts";
import { decodeReply, encodeRequest, type Header } from "../protocol/wire/frames.ts";
import { MAX_REPLY_BYTES } from "../protocol/wire/limits.ts";
import { accepted } from "./heartbeat-load.ts";

const groupId = "growing";
const metadata = encodeSubscription({ topics: ["orders"], userData: null, owned: [], generation: -1 });
const JOIN_BODY = {
  groupId,
  sessionTimeoutMs: 300_000,
  rebalanceTimeoutMs: 300_000,
  protocolType: "consumer",
  protocols: [{ name: "range", metadata }],
};

const JOIN: Header<"JoinGroup"> = { api: "JoinGroup", apiVersion: 5, correlationId: 0, clientId: "member" };
const SYNC: Header<"SyncGroup"> = { ...JOIN, api: "SyncGroup", apiVersion: 3 };
const HEARTBEAT: Header<"Heartbeat"> = { ...JOIN, api: "Heartbeat", apiVersion: 3 };

const READ_BUFFER = Buffer.alloc(2 ** 16);

/** A connection with one request in flight, which costs the driver little more than its system calls. */
class Member {
  memberId = "";
  readonly socket: Socket;
  #answered: (frame: Buffer) => void = () => {};

  static async connect(address: Address): Promise<Member> {
    const member = new Member(address);
    await once(member.socket, "connect");
    return member;
  }

  private constructor(address: Address) {
    const splitter = new FrameSplitter(MAX_REPLY_BYTES);
    const callback = (length: number): boolean => {
      for (const frame of splitter.push(Buffer.from(READ_BUFFER.subarray(0, length)))) this.#answered(frame);
      return true;
    };
    this.socket = connect({ ...address, noDelay: true, onread: { buffer: READ_BUFFER, callback } });
    this.socket.on("end", () => this.socket.destroy(new Error("The server hung up.")));
  }

  send(request: Buffer, answered: (frame: Buffer) => void): void {
    this.#answered = answered;
    this.socket.write(request);
  }

  ask(request: Buffer): Promise<Buffer> {
    return new Promise((resolve) => this.send(request, resolve));
  }
}

interface Part {
  member: Member;
  share: Uint8Array;
  join: Buffer;
  sync: Buffer;
  replies: Buffer[];
}

/**
 * A classic group on any broker. Each member has a connection of its own, and is assigned one partition. Requests are
 * encoded before a round and replies are checked after it, so that the round times the broker and not the driver.
 */
export class GrowingGroup {
  readonly #members: Member[] = [];
  #generationId = 0;

  constructor(private readonly address: Address) {}

  /** Adds members, and has `timed` play the rebalance: from their JoinGroup to the last SyncGroup's reply. */
  async grow<Result>(count: number, timed: (rebalance: () => Promise<void>) => Promise<Result>): Promise<Result> {
    const settled = this.#members.length;
    while (this.#members.length < settled + count) await this.#invite();
    const parts = this.#rehearse();
    const result = await timed(() => this.#rebalance(parts.slice(0, settled), parts.slice(settled)));
    this.#generationId++;
    for (const { member, share, replies } of parts) {
      const { generationId } = accepted(decodeReply(JOIN, replies[0] as Buffer));
      const { assignment } = accepted(decodeReply(SYNC, replies[1] as Buffer));
      if (generationId !== this.#generationId || Buffer.compare(assignment, share) !== 0)
        throw new Error(`${member.memberId} did not get its share in this round.`);
    }
    return result;
  }

  close(): void {
    for (const { socket } of this.#members) socket.destroy();
  }

  /** It connects and gets its id, which starts no rebalance yet. */
  async #invite(): Promise<void> {
    const member = await Member.connect(this.address);
    member.memberId = decodeReply(JOIN, await member.ask(encodeRequest(JOIN, JOIN_BODY))).memberId;
    this.#members.push(member);
  }

  /** The first member is the leader of every generation. */
  #rehearse(): Part[] {
    const generationId = this.#generationId + 1;
    const assignments = this.#members.map(({ memberId }, partition) => ({
      memberId,
      assignment: encodeAssignment([{ topic: "orders", partitions: [partition] }]),
    }));
    return assignments.map(({ memberId, assignment }, index) => ({
      member: this.#members[index] as Member,
      share: assignment,
      join: encodeRequest(JOIN, { ...JOIN_BODY, memberId }),
      sync: encodeRequest(SYNC, { groupId, memberId, generationId, assignments: index === 0 ? assignments : [] }),
      replies: [],
    }));
  }

  /** The new members join. The existing members rejoin once a heartbeat reports the rebalance, and then all sync. */
  async #rebalance(veterans: Part[], newcomers: Part[]): Promise<void> {
    const joined = joinAndSync(newcomers);
    if (veterans[0]) await this.#hearOfRebalance(veterans[0].member);
    await Promise.all([joined, joinAndSync(veterans)]);
  }

  async #hearOfRebalance(member: Member): Promise<void> {
    const request = encodeRequest(HEARTBEAT, { groupId, memberId: member.memberId, generationId: this.#generationId });
    for (;;) {
      const reply = decodeReply(HEARTBEAT, await member.ask(request));
      if (reply.errorCode === Code.REBALANCE_IN_PROGRESS) return;
      accepted(reply);
    }
  }
}

function joinAndSync(parts: Omit<Part, "share">[]): Promise<void> {
  return new Promise((resolve) => {
    let left = parts.length;
    if (left === 0) resolve();
    for (const { member, join, sync, replies } of parts) {
      member.send(join, (joined) =>
        member.send(sync, (synced) => {
          replies.push(joined, synced);
          if (--left === 0) resolve();
        }),
      );
    }
  });
}
