import type { Contact, GroupMemberInfo } from "../../model/events.ts";
import type { Deadline } from "../../ports/deadline.ts";
import type { JoinProtocol } from "../../protocol/messages.ts";
import type { Respond } from "../group.ts";
import { Members } from "../members.ts";
import { Tally } from "../tally.ts";

/** What is stored of a member. */
export interface MemberRecord extends Omit<GroupMemberInfo, "protocol"> {
  clientId: string;
  protocols: JoinProtocol[];
  assignment: Uint8Array;
}

export interface ClassicMember {
  /** Replaced, never changed, since the store shares it. */
  record: MemberRecord;
  /** Until its first barrier closes. */
  isNew: boolean;
  session: Deadline;
  lastContactMs: number;
  lastContact: Contact;
}

export function metadataFor({ protocols }: MemberRecord, protocolName: string | null): Uint8Array {
  return protocols.find(({ name }) => name === protocolName)?.metadata ?? new Uint8Array(0);
}

function sameNames(a: JoinProtocol[], b: JoinProtocol[]): boolean {
  return a.length === b.length && a.every(({ name }, index) => b[index]?.name === name);
}

export function sameProtocols(a: JoinProtocol[], b: JoinProtocol[]): boolean {
  return (
    sameNames(a, b) &&
    a.every(({ metadata }, index) => Buffer.compare(metadata, (b[index] as JoinProtocol).metadata) === 0)
  );
}

/** Who is in a classic group, who waits for an answer, and which assignors they share. */
export class Roster extends Members<ClassicMember> {
  /** In the order of arrival. */
  readonly awaitingJoin = new Map<ClassicMember, Respond<"JoinGroup">>();
  readonly awaitingSync = new Map<ClassicMember, Respond<"SyncGroup">>();
  readonly #supporters = new Tally();

  add(member: ClassicMember): void {
    const { memberId, instanceId } = member.record;
    this.members.set(memberId, member);
    if (instanceId !== null) this.byInstanceId.set(instanceId, member);
    this.#countSupport(member.record, 1);
  }

  delete(member: ClassicMember): void {
    const { memberId, instanceId } = member.record;
    this.members.delete(memberId);
    if (instanceId !== null) this.byInstanceId.delete(instanceId);
    this.#countSupport(member.record, -1);
    this.awaitingJoin.delete(member);
    this.awaitingSync.delete(member);
    member.session.cancel();
  }

  update(member: ClassicMember, record: MemberRecord): void {
    const before = member.record;
    member.record = record;
    if (sameNames(before.protocols, record.protocols)) return;
    this.#countSupport(before, -1);
    this.#countSupport(record, 1);
  }

  rebalanceTimeoutMs(): number {
    return this.records().reduce((longest, record) => Math.max(longest, record.rebalanceTimeoutMs), 0);
  }

  /** The first of these that every member lists. */
  firstShared(protocols: JoinProtocol[]): string | undefined {
    return protocols.find(({ name }) => this.#supporters.of(name) === this.members.size)?.name;
  }

  vote(): string | null {
    const votes = new Tally();
    for (const { protocols } of this.records()) {
      const name = this.firstShared(protocols);
      if (name !== undefined) votes.add(name, 1);
    }
    return votes.mostNamed();
  }

  #countSupport({ protocols }: MemberRecord, by: number): void {
    for (const name of new Set(protocols.map((protocol) => protocol.name))) this.#supporters.add(name, by);
  }
}
