import type { Contact, GroupMemberInfo } from "../../model/events.ts";
import type { Deadline } from "../../ports/deadline.ts";
import type { JoinProtocol } from "../../protocol/messages.ts";
import type { Respond } from "../group.ts";
import { MemberRegistry } from "../member-registry.ts";
import { NameCounts } from "../name-counts.ts";

/** What is stored of a member. */
export interface MemberRecord extends Omit<GroupMemberInfo, "protocol"> {
  clientId: string;
  protocols: JoinProtocol[];
  assignment: Uint8Array;
}

export interface ClassicMember {
  /** Replace this rather than change it, because the store holds the same object. */
  record: MemberRecord;
  /** True until the member's first barrier closes. */
  isNew: boolean;
  session: Deadline;
  lastContactMs: number;
  lastContact: Contact;
}

export function metadataFor({ protocols }: Pick<MemberRecord, "protocols">, protocolName: string | null): Uint8Array {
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

/** A classic group's members, their parked requests, and the assignors that they all support. */
export class ClassicMemberRegistry extends MemberRegistry<ClassicMember> {
  /** In the order of arrival. */
  readonly awaitingJoin = new Map<ClassicMember, Respond<"JoinGroup">>();
  readonly awaitingSync = new Map<ClassicMember, Respond<"SyncGroup">>();
  readonly #supporters = new NameCounts();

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
    const votes = new NameCounts();
    for (const { protocols } of this.records()) {
      const name = this.firstShared(protocols);
      if (name !== undefined) votes.add(name, 1);
    }
    return votes.mostCommon();
  }

  #countSupport({ protocols }: MemberRecord, by: number): void {
    for (const name of new Set(protocols.map((protocol) => protocol.name))) this.#supporters.add(name, by);
  }
}
