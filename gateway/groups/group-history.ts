// Turns one group's traffic and descriptions into the coordinator's events.
//
// A request alone does not show what the broker did with it, and a reply does not show who was evicted. So each request
// and reply waits here until a description has come that was asked for after it. It is then applied with that
// hindsight, and its events carry the time at which it passed the gateway.
import type { CoordinatorEvent } from "../../model/events.ts";
import { Code } from "../../protocol/errors.ts";
import { MemberEpoch } from "../../protocol/messages.ts";
import { ClassicFollower } from "./classic-follower.ts";
import { ConsumerFollower, heartbeatingId } from "./consumer-follower.ts";
import type { Description, GroupProtocol } from "./description.ts";
import { type Exchange, errorOf, isRoutine, leaversOf, mayChangeGroup, senderOf } from "./exchange.ts";
import { type GroupPorts, GroupView, type KnownMember, reasonOfRemoval } from "./group-view.ts";

export interface HistoryPorts extends Omit<GroupPorts, "nowMs" | "emit"> {
  emit(event: CoordinatorEvent, atMs: number): void;
  /** Logs a reply, after the events that it showed. */
  log(exchange: Exchange, atMs: number): void;
}

interface Observation {
  kind: "sent" | "answered";
  exchange: Exchange;
  atMs: number;
}

/** One question to the broker, and its answer. */
export interface Inquiry {
  askedMs: number;
  answeredMs: number;
  description: Description | null;
  /** Whether the group's coordinator has moved or restarted since the last description. */
  reloaded: boolean;
}

export class GroupHistory {
  readonly #view: GroupView;
  #follower: ClassicFollower | ConsumerFollower;
  #waiting: Observation[] = [];
  /** The requests that may change the group, until their reply has been applied. */
  readonly #open = new Set<Exchange>();
  /** When the description came that is being applied. */
  #describedMs = 0;
  #nowMs = 0;

  constructor(
    group: string,
    private readonly ports: HistoryPorts,
  ) {
    const emit = (event: CoordinatorEvent): void => ports.emit(event, this.#nowMs);
    this.#view = new GroupView(group, { ...ports, emit, nowMs: () => this.#nowMs });
    this.#follower = new ClassicFollower(this.#view);
  }

  get protocol(): GroupProtocol {
    return this.#view.protocol;
  }

  /** Whether a description can show anything new. */
  get isActive(): boolean {
    return this.#waiting.length > 0 || this.#open.size > 0 || this.#view.state !== "Empty";
  }

  /** Whether observations are waiting that somebody may want to hear of at once. */
  get hasNews(): boolean {
    return this.#waiting.some(({ exchange }) => !isRoutine(exchange));
  }

  /** Returns whether the observation is news. */
  add(kind: Observation["kind"], exchange: Exchange, atMs: number): boolean {
    if (kind === "sent" && !mayChangeGroup(exchange)) return false;
    if (kind === "sent") this.#open.add(exchange);
    this.#waiting.push({ kind, exchange, atMs });
    return !isRoutine(exchange);
  }

  /** Applies the observations that came before the question, and then the answer itself. */
  described({ askedMs, answeredMs, description, reloaded }: Inquiry): void {
    const view = this.#view;
    const due = this.#waiting.filter(({ atMs }) => atMs <= askedMs);
    this.#waiting = this.#waiting.slice(due.length);
    this.#describedMs = answeredMs;
    view.later = description;
    for (const [topicId, name] of description?.topicNames ?? []) view.topicNames.set(topicId, name);
    if (reloaded && description) {
      this.#advanceTo(due.find(({ exchange }) => errorOf(exchange) === Code.NONE)?.atMs ?? askedMs);
      this.#follower.load();
    }
    for (const observation of due) this.#apply(observation);

    // The observations that still wait must not come out later than they happened.
    this.#advanceTo(Math.min(answeredMs, this.#waiting[0]?.atMs ?? Infinity));
    if (!description) return;
    for (const exchange of this.#open) if (exchange.sentMs <= askedMs) this.#applyLeave(exchange);
    this.#removeMissing();
    const quiet = !this.hasNews && [...this.#open].every(({ api }) => api === "JoinGroup" || api === "SyncGroup");
    if (quiet && description.members.size > 0) this.#use(description.protocol);
    if (description.protocol === view.protocol) this.#follower.described(quiet);
    for (const [memberId, member] of view.members)
      if (description.members.has(memberId)) member.presentMs = Math.max(member.presentMs, askedMs);
  }

  #advanceTo(timeMs: number): void {
    this.#nowMs = Math.max(this.#nowMs, timeMs);
  }

  #apply({ kind, exchange, atMs }: Observation): void {
    this.#advanceTo(atMs);
    if (!isRoutine(exchange)) this.#removeMissing();
    this.#applyLeave(exchange);
    this.#chooseProtocol(exchange);
    if (kind === "sent") {
      this.#follower.sent(exchange);
      return;
    }
    this.#open.delete(exchange);
    this.#applyContact(exchange);
    this.#follower.answered(exchange);
    this.ports.log(exchange, this.#nowMs);
  }

  /** A reply shows that its member's session was renewed, or that the member is gone. */
  #applyContact(exchange: Exchange): void {
    const view = this.#view;
    const member = view.members.get(senderOf(exchange));
    const errorCode = errorOf(exchange);
    if (!member) return;
    if (errorCode === Code.UNKNOWN_MEMBER_ID && !this.#isLeaving(member)) {
      this.#follower.remove(member, reasonOfRemoval(this.#follower.timersOf(member), this.#nowMs));
    } else if (exchange.api === "Heartbeat" && (errorCode === Code.NONE || errorCode === Code.REBALANCE_IN_PROGRESS)) {
      view.renew(member, "heartbeat", exchange.sentMs);
    } else if (exchange.api === "OffsetCommit" && errorCode === Code.NONE && view.protocol === "classic") {
      view.renew(member, "commit", exchange.sentMs);
    }
  }

  /** The members that this request takes out of the group if it succeeds, each with its error if there is a reply. */
  #leaversOf(exchange: Exchange): { member: KnownMember | undefined; errorCode: number | null }[] {
    const { members } = this.#view;
    if (exchange.api === "ConsumerGroupHeartbeat" && exchange.body.memberEpoch === MemberEpoch.LEAVE)
      return [{ member: members.get(exchange.body.memberId), errorCode: errorOf(exchange) }];
    if (exchange.api !== "LeaveGroup") return [];
    return leaversOf(exchange).map(({ memberId, instanceId, errorCode }) => ({
      member: memberId === "" ? this.#view.withInstanceId(instanceId) : members.get(memberId),
      errorCode,
    }));
  }

  #applyLeave(exchange: Exchange): void {
    const { later } = this.#view;
    for (const { member, errorCode } of this.#leaversOf(exchange)) {
      if (!member) continue;
      const hasLeft = errorCode === null ? later && !later.members.has(member.info.memberId) : errorCode === Code.NONE;
      if (hasLeft) this.#follower.remove(member, "left");
    }
  }

  /** Whether a request that is not applied yet may be what takes this member out. */
  #isLeaving(member: KnownMember): boolean {
    const { memberId, instanceId } = member.info;
    const takesItsPlace = (exchange: Exchange): boolean => {
      if (instanceId === null || senderOf(exchange) === memberId || (errorOf(exchange) ?? Code.NONE) !== Code.NONE)
        return false;
      // A member whose timer had run out was gone before its successor came.
      if (this.#firstTimerMs(member) < exchange.sentMs) return false;
      if (exchange.api === "JoinGroup") return exchange.body.groupInstanceId === instanceId;
      return exchange.api === "ConsumerGroupHeartbeat" && exchange.body.instanceId === instanceId;
    };
    const leaves = (exchange: Exchange): boolean =>
      this.#leaversOf(exchange).some((each) => each.member === member && (each.errorCode ?? Code.NONE) === Code.NONE);
    return [...this.#open].some((exchange) => leaves(exchange) || takesItsPlace(exchange));
  }

  /** Removes the members that the description no longer lists, in the order in which their timers ran out. */
  #removeMissing(): void {
    const { members, later } = this.#view;
    if (!later) return;
    // A member that was admitted on its reply may have joined after the description was made.
    const isMissing = (member: KnownMember): boolean =>
      !later.members.has(member.info.memberId) && !this.#isAnsweredLater(member) && !this.#isLeaving(member);
    const missing = [...members.values()]
      .filter(isMissing)
      .sort((a, b) => this.#firstTimerMs(a) - this.#firstTimerMs(b) || 0);
    // The first removal starts a rebalance, which would change the timers of the others.
    const reasons = missing.map((member) => reasonOfRemoval(this.#follower.timersOf(member), this.#describedMs));
    for (const [index, member] of missing.entries()) this.#follower.remove(member, reasons[index] ?? "unknown");
  }

  #firstTimerMs(member: KnownMember): number {
    return Math.min(...Object.values(this.#follower.timersOf(member)));
  }

  /** Whether the broker accepted a request of this member whose reply came after the description was asked for. */
  #isAnsweredLater({ info }: KnownMember): boolean {
    return this.#waiting.some(
      ({ kind, exchange }) =>
        kind === "answered" &&
        exchange.member === info.member &&
        [info.memberId, ""].includes(senderOf(exchange)) &&
        errorOf(exchange) === Code.NONE,
    );
  }

  /** The first KIP-848 member upgrades a classic group, and a classic member starts an empty group anew. */
  #chooseProtocol(exchange: Exchange): void {
    const view = this.#view;
    if (exchange.api === "ConsumerGroupHeartbeat" && exchange.body.memberEpoch === MemberEpoch.JOIN) {
      if (heartbeatingId(exchange, view) !== null) this.#use("consumer");
    } else if (exchange.api === "JoinGroup" && view.members.size === 0) {
      this.#use("classic");
    }
  }

  #use(protocol: GroupProtocol): void {
    const view = this.#view;
    if (protocol === view.protocol) return;
    view.protocol = protocol;
    if (view.members.size === 0) view.generation = 0;
    for (const member of view.members.values()) view.renew(member, "migration");
    if (protocol === "classic") {
      this.#follower = new ClassicFollower(view);
    } else {
      this.#follower = new ConsumerFollower(view, (cause, by) => {
        this.#use("classic");
        (this.#follower as ClassicFollower).prepare(cause, by);
      });
    }
    if (view.members.size === 0) view.enter("Empty");
  }
}
