// The reducer: it turns events into the present state of a group, its members and its partitions. It keeps no history
// and reads no fault events. A caller that wants the history replays a log through it and listens for changes.
import { COORDINATOR, type EventOf, type Grant, type GroupState, type LabEvent } from "../../model/events.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { Grants, type PartitionGrant } from "./grants.ts";
import { type Source, sourceOf } from "./sources.ts";

/** One name in one group. It carries on from one process of that name to the next. */
export interface CurrentMember {
  name: string;
  /** Null if no process was seen to start. Such a member counts as running while it has a member id. */
  source: Source | null;
  running: boolean;
  /** Whether it is waiting for an assignment. */
  joining: boolean;
  /** How many partitions it believes that it holds or, if it does not report that, how many it was granted. */
  heldCount: number;
  /** Whether its poll timer has expired since the coordinator last admitted it. */
  pollExpired: boolean;
  /** It has several if it joined again before its old member id expired. */
  memberIds: Set<string>;
}

interface Listener {
  /** Called before the partition's entry changes. */
  partitionGranted?(entry: PartitionGrant, to: Grant, atMs: number): void;
  /** Called after each event that may have changed the member. */
  memberUpdated?(member: CurrentMember, atMs: number): void;
}

export class CurrentGroup {
  state: GroupState = "Empty";
  protocol: "classic" | "consumer" = "classic";
  /** Under KIP-848 this is the group epoch. */
  generation = 0;
  firstReachedMs: number | null = null;
  lastReached: EventOf<"generation-reached"> | null = null;
  /** When the first rebalance since the group was last Stable was triggered. */
  unstableSinceMs: number | null = null;
  /** True from the coordinator's stop until the next coordinator reports a state. `state` is out of date meanwhile. */
  awaitingCoordinator = false;
  lag = 0;
  grants = new Grants();
  readonly members = new Map<string, CurrentMember>();

  constructor(private readonly listener: Listener = {}) {}

  /** Takes this group's events, and the signals and exits of all processes. */
  apply(event: LabEvent): void {
    this.grants.apply(event, this.listener.partitionGranted);
    switch (event.type) {
      case "group-state":
        this.state = event.state;
        this.protocol = event.protocol;
        this.awaitingCoordinator = false;
        if (event.state === "Stable") this.unstableSinceMs = null;
        break;
      case "rebalance-triggered":
        this.unstableSinceMs ??= event.atMs;
        break;
      case "generation-reached":
        this.generation = event.generation;
        this.firstReachedMs ??= event.atMs;
        this.lastReached = event;
        break;
      case "group-loaded":
        this.generation = event.generation;
        this.#dropUnstoredMemberIds(event.atMs);
        break;
      case "group-deleted":
        this.generation = 0;
        break;
      case "offsets-sampled":
        this.lag = event.lag;
        break;
      case "granted":
        for (const grant of event.grants) this.#applyGrant(grant, event.atMs);
        break;
      case "process-signalled":
      case "process-exited":
        this.#applySignalOrExit(event);
        break;
      case "process-started":
      case "member-added":
      case "member-removed":
      case "joining":
      case "assigned":
      case "revoked":
      case "lost":
      case "poll-expired": {
        const member = this.#member(event.member);
        applyToMember(member, event);
        this.listener.memberUpdated?.(member, event.atMs);
      }
    }
  }

  #member(name: string): CurrentMember {
    const member = this.members.get(name) ?? {
      name,
      source: null,
      running: false,
      joining: false,
      heldCount: 0,
      pollExpired: false,
      memberIds: new Set(),
    };
    this.members.set(name, member);
    return member;
  }

  #applyGrant({ member: name, consumer, partitions }: Grant, atMs: number): void {
    const member = this.#member(name);
    if (!member.source?.seesMemberState) {
      member.joining = false;
      // A process may run several consumers.
      const held = consumer
        ? [...member.memberIds].flatMap((id) => this.grants.byMemberId.get(id)?.partitions ?? [])
        : partitions;
      member.heldCount = countPartitions(held);
    } else if (member.heldCount === 0 && partitions.length === 0) {
      // A member that is granted nothing may run no callback, and so report no assignment.
      member.joining = false;
    }
    this.listener.memberUpdated?.(member, atMs);
  }

  #applySignalOrExit(event: EventOf<"process-signalled" | "process-exited">): void {
    if (event.type === "process-signalled" && event.member === COORDINATOR) this.awaitingCoordinator = true;
    const member = this.members.get(event.member);
    if (!member?.source || (event.type === "process-signalled" && event.signal !== "SIGKILL")) return;
    member.running = false;
    this.listener.memberUpdated?.(member, event.atMs);
  }

  /** A restarted coordinator reports no removal for the members that it had not yet stored. */
  #dropUnstoredMemberIds(atMs: number): void {
    for (const member of this.members.values()) {
      for (const memberId of member.memberIds) {
        if (!this.grants.memberIds.has(memberId)) removeMemberId(member, memberId);
      }
      this.listener.memberUpdated?.(member, atMs);
    }
  }
}

function removeMemberId(member: CurrentMember, memberId: string): void {
  member.memberIds.delete(memberId);
  if (member.memberIds.size > 0) return;
  if (!member.source) member.running = false;
  if (!member.source?.seesMemberState) member.heldCount = 0;
}

function applyToMember(member: CurrentMember, event: LabEvent): void {
  const reportsItself = member.source?.seesMemberState;
  if (event.type === "process-started") {
    member.source = sourceOf(event);
    member.running = true;
    if (member.source.seesMemberState) Object.assign(member, { joining: true, heldCount: 0 });
  } else if (event.type === "member-added") {
    if (!member.source) member.running = true;
    if (!reportsItself && member.memberIds.size === 0) member.joining = true;
    member.memberIds.add(event.memberId);
    member.pollExpired = false;
  } else if (event.type === "member-removed") {
    removeMemberId(member, event.memberId);
  } else if (event.type === "poll-expired") {
    member.pollExpired = true;
  } else if (reportsItself) {
    if (event.type === "joining" || event.type === "assigned") member.joining = event.type === "joining";
    if (event.type === "assigned") member.heldCount += countPartitions(event.partitions);
    if (event.type === "revoked" || event.type === "lost") member.heldCount -= countPartitions(event.partitions);
  }
}
