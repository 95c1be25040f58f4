// The gateway's view of one group on a real broker: its members, their timers and its state.
import type {
  Contact,
  CoordinatorEvent,
  Grant,
  GroupMemberInfo,
  GroupState,
  RemovalReason,
} from "../../model/events.ts";
import type { Cause } from "../../model/metrics.ts";
import type { JoinProtocol } from "../../protocol/messages.ts";
import { sortPartitions, type TopicPartitions } from "../../protocol/partitions.ts";
import type { Description, GroupProtocol } from "./description.ts";

/**
 * How far the gateway's reckoning of a broker's timer may be off. Two timers that were due within this time of each
 * other cannot be told apart.
 */
const TIMER_TOLERANCE_MS = 100;

export type Timeout = Extract<RemovalReason, `${string}-timeout`>;

export interface GroupPorts {
  /** The broker's `group.consumer.session.timeout.ms`. */
  consumerSessionTimeoutMs: number;
  /** The time of the request, reply or description that is being applied. */
  nowMs(): number;
  emit(event: CoordinatorEvent): void;
  /** The scenario's name for a topic of the cluster. */
  scenarioName(topic: string): string;
  /** How many partitions a topic of the cluster has, if that is known. */
  partitionCount(topic: string): number | undefined;
}

export interface KnownMember {
  info: GroupMemberInfo;
  lastContactMs: number;
  lastContact: Contact;
  /** The latest time at which it was certainly still a member. */
  presentMs: number;
  /** Its generation or member epoch. Topics have the cluster's names. */
  epoch: number;
  assigned: TopicPartitions;
  revoking: TopicPartitions;
  /** Under KIP-848, since when it has had to revoke partitions or to join again. */
  askedMs: number | null;
  /** Under KIP-848, its topics and its regular expression. */
  subscription: { topics: string[]; regex: string };
  /** Under the classic protocol, what it last joined with and the bytes of its assignment. */
  protocols: JoinProtocol[];
  assignment: Uint8Array;
}

/** What both protocols do with the same observations. */
export interface Follower {
  /** When each of the member's timers runs out, for those that are running. */
  timersOf(member: KnownMember): Partial<Record<Timeout, number>>;
  /** Takes a member out, and starts the rebalance that follows. */
  remove(member: KnownMember, reason: Exclude<RemovalReason, "replaced" | "group-full">): void;
}

export const REMOVAL_CAUSES = {
  left: "member-left",
  "session-timeout": "session-timeout",
  "rebalance-timeout": "rebalance-timeout",
  "sync-timeout": "rebalance-timeout",
  unknown: "unknown",
} satisfies Partial<Record<RemovalReason, Cause>>;

/** The timer that ran out first. It is `unknown` if none had by then, or if two did at about the same time. */
export function reasonOfRemoval(timers: Partial<Record<Timeout, number>>, byMs: number): Timeout | "unknown" {
  const [first, second] = Object.entries(timers)
    .filter(([, dueMs]) => dueMs <= byMs + TIMER_TOLERANCE_MS)
    .sort(([, a], [, b]) => a - b);
  if (!first || (second && second[1] - first[1] < TIMER_TOLERANCE_MS)) return "unknown";
  return first[0] as Timeout;
}

export class GroupView {
  readonly members = new Map<string, KnownMember>();
  protocol: GroupProtocol = "classic";
  state: GroupState = "Empty";
  /** Under KIP-848 this is the epoch of the target assignment. */
  generation = 0;
  /**
   * The broker's answer to a question that was asked after the observation that is being applied. It is null if the
   * broker gave none.
   */
  later: Description | null = null;
  /** The cluster's names of the topics that descriptions have listed, by topic id. */
  readonly topicNames = new Map<string, string>();
  #reportedProtocol: GroupProtocol | null = null;

  constructor(
    readonly group: string,
    readonly ports: GroupPorts,
  ) {}

  withInstanceId(instanceId: string | null): KnownMember | undefined {
    return instanceId === null
      ? undefined
      : [...this.members.values()].find(({ info }) => info.instanceId === instanceId);
  }

  /** Adds a member, or reports its new timeouts. A static member takes over the assignment of the one that it replaces. */
  admit(info: GroupMemberInfo, replaced?: KnownMember): KnownMember {
    const known = this.members.get(info.memberId);
    const nowMs = this.ports.nowMs();
    const member = known ?? {
      epoch: 0,
      assigned: [],
      revoking: [],
      askedMs: null,
      subscription: { topics: [], regex: "" },
      protocols: [],
      assignment: new Uint8Array(0),
      ...replaced,
      info,
      lastContactMs: nowMs,
      lastContact: "join",
      presentMs: nowMs,
    };
    const { sessionTimeoutMs, rebalanceTimeoutMs } = member.info;
    if (known && sessionTimeoutMs === info.sessionTimeoutMs && rebalanceTimeoutMs === info.rebalanceTimeoutMs)
      return known;
    member.info = info;
    this.members.set(info.memberId, member);
    this.ports.emit({ type: "member-added", group: this.group, ...info });
    return member;
  }

  renew(member: KnownMember, contact: Contact, atMs = this.ports.nowMs()): void {
    if (atMs < member.lastContactMs) return;
    member.lastContactMs = atMs;
    member.lastContact = contact;
    member.presentMs = Math.max(member.presentMs, atMs);
  }

  remove(
    { info: { member, memberId }, lastContactMs, lastContact, presentMs }: KnownMember,
    reason: RemovalReason,
  ): void {
    this.members.delete(memberId);
    const event = {
      type: "member-removed",
      group: this.group,
      member,
      memberId,
      reason,
      lastContactMs,
      lastContact,
    } as const;
    const wasRequested = reason === "left" || reason === "replaced";
    this.ports.emit(wasRequested ? event : { ...event, withinMs: Math.ceil(this.ports.nowMs() - presentMs) });
  }

  trigger(cause: Cause, by: { member: string; memberId: string | null } | null): void {
    const { member = null, memberId = null } = by ?? {};
    this.ports.emit({ type: "rebalance-triggered", group: this.group, cause, member, memberId });
  }

  enter(state: GroupState): void {
    if (state === this.state && this.protocol === this.#reportedProtocol) return;
    this.state = state;
    this.#reportedProtocol = this.protocol;
    this.ports.emit({ type: "group-state", group: this.group, state, protocol: this.protocol });
  }

  grant(members: Iterable<KnownMember>): void {
    const named = (set: TopicPartitions): TopicPartitions =>
      sortPartitions(set.map(({ topic, partitions }) => ({ topic: this.ports.scenarioName(topic), partitions })));
    const grants = Array.from(members, ({ info: { member, memberId }, epoch, assigned, revoking }): Grant => {
      const grant = { member, memberId, epoch, partitions: named(assigned) };
      return revoking.length > 0 ? { ...grant, revoking: named(revoking) } : grant;
    });
    this.ports.emit({ type: "granted", group: this.group, grants });
  }

  /** Another broker, or the same one after a restart, has loaded the group with these members. Their sessions start anew. */
  load(members: KnownMember[]): void {
    this.members.clear();
    for (const member of members) {
      this.members.set(member.info.memberId, member);
      this.renew(member, "reload");
    }
    const { group, generation } = this;
    this.ports.emit({ type: "group-loaded", group, generation, members: members.map(({ info }) => info) });
    this.grant(members);
    this.#reportedProtocol = null;
  }
}
