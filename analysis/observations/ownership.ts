import { lacksHeartbeatThread } from "../../model/clients.ts";
import { COORDINATOR, type LabEvent } from "../../model/events.ts";
import { effectOn, FAULTS } from "../../model/faults.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { partitionName, type TopicPartitions } from "../../protocol/partitions.ts";
import { firstFrom } from "../../util/search.ts";
import { type Callback, longCallbacksOf } from "./callbacks.ts";
import type { Grants } from "./grants.ts";
import { during, type FaultSpan, isSignal, type MemberProcess, type ProcessIndex } from "./processes.ts";
import { isTopicEvent, type TopicEvent } from "./topics.ts";

export interface PartitionSpan {
  topic: string;
  partition: number;
  startMs: number;
  /** Infinity if it lasted to the end. */
  endMs: number;
}

/** A period in which a member believed that it owned a partition. */
export interface Holding extends PartitionSpan {
  proc: MemberProcess;
  /** Whether it ended in the revoke callback, where the member could still commit. */
  revoked: boolean;
}

/** A period in which nobody could consume a partition. */
export interface Outage extends PartitionSpan {
  /** Null if nobody had read it yet. */
  from: MemberProcess | null;
  to: MemberProcess | null;
}

/** A period in which several running members believed that they owned a partition. */
interface Overlap extends PartitionSpan {
  processes: MemberProcess[];
}

/** A holding that has not ended. */
interface Claim {
  holding: Holding;
  fetching: boolean;
}

interface PartitionState {
  topic: string;
  partition: number;
  claims: Claim[];
  /** The last process that was both granted the partition and able to fetch it. */
  owner: MemberProcess | null;
  outage: Outage | null;
  overlap: Overlap | null;
}

function emptyState(topic: string, partition: number): PartitionState {
  return { topic, partition, claims: [], owner: null, outage: null, overlap: null };
}

function stopsFetching(span: FaultSpan, { client }: MemberProcess): boolean {
  // The coordinator's process is the only broker, so no records can be fetched while it is down or paused.
  if (span.member === COORDINATOR && span.fault.do !== "failover") return true;
  // A signal's span never ends, and must not apply to the next process of that name. An exit ends the claims instead.
  if (isSignal(span)) return false;
  const waitsForHeartbeat = lacksHeartbeatThread(client) && effectOn("heartbeats", span.fault) === "stops";
  return waitsForHeartbeat || effectOn("fetching", span.fault) === "stops";
}

/** The history of one group's partitions as its members saw it: who held each, and when nobody or several did. */
export class Ownership {
  readonly holdings: Holding[] = [];
  readonly outages: Outage[] = [];
  readonly overlaps: Overlap[] = [];
  /** The time of each grant of a partition to another member than its previous one. */
  readonly movesMs: number[] = [];
  readonly #partitions = new PartitionTable<PartitionState>();
  readonly #held = new Map<MemberProcess, Set<PartitionState>>();
  readonly #callbacks = new Map<MemberProcess, Callback[]>();
  /** How many partitions each topic has now, if it was ever deleted. */
  readonly #sizesAfterDeletion = new Map<string, number>();

  constructor(
    private readonly grants: Grants,
    private readonly processes: ProcessIndex,
  ) {}

  /** Counts the partitions that a running member was granted and holds, and lists the members that hold too few. */
  atTheEnd(partitionCounts: Map<string, number>): { owned: number; unaware: MemberProcess[] } {
    // A user's assignor may name a partition twice, or one that does not exist.
    const owned = new Set<string>();
    const unaware = new Set<MemberProcess>();
    for (const { memberId, partitions } of this.grants.byMemberId.values()) {
      const proc = this.processes.admission(memberId, Infinity)?.proc;
      if (proc && proc.endMs < Infinity) continue;
      for (const { topic, partitions: indexes } of partitions) {
        const count = partitionCounts.get(topic) ?? 0;
        for (const index of indexes.filter((each) => each >= 0 && each < count)) {
          const claims = this.#partitions.get(topic, index)?.claims ?? [];
          if (!proc || claims.some(({ holding }) => holding.proc === proc)) owned.add(partitionName(topic, index));
          else unaware.add(proc);
        }
      }
    }
    return { owned: owned.size, unaware: [...unaware] };
  }

  /** The group should be reading this many partitions of the topic. The new ones are paused until somebody reads them. */
  expect(topic: string, count: number, atMs: number): void {
    for (let partition = 0; partition < count; partition++) {
      if (this.#partitions.get(topic, partition)) continue;
      const outage = { topic, partition, startMs: atMs, endMs: Infinity, from: null, to: null };
      this.#partitions.set(topic, partition, { ...emptyState(topic, partition), outage });
      this.outages.push(outage);
    }
  }

  /** Call it after the event has been applied to the grants. */
  apply(event: LabEvent): void {
    const { atMs } = event;
    if (isTopicEvent(event)) this.#applyTopicEvent(event);
    if (event.type === "granted") {
      // A member that never stopped reading has its partitions back the moment that they are granted.
      for (const { partitions } of event.grants) {
        for (const state of this.#partitions.select(partitions)) if (state.outage) this.#updateSpans(state, atMs);
      }
    }
    const member = event.type === "coordinator-started" ? COORDINATOR : "member" in event ? event.member : null;
    if (member === null) return;
    const proc = this.processes.at(member, atMs);
    switch (event.type) {
      case "assigned":
      case "positioned":
      case "fetching-stopped":
      case "revoked":
      case "lost":
        if (!proc || atMs > proc.endMs) break;
        this.#applyReport(proc, event.type, event.partitions, atMs);
        if (this.#isInCallback(proc, atMs))
          for (const state of this.#held.get(proc) ?? []) this.#updateSpans(state, atMs);
        break;
      case "callback-ended":
      case "coordinator-started":
      case "fault-started":
      case "fault-ended":
      case "process-signalled":
      case "process-exited": {
        const touched =
          member === COORDINATOR ? this.#partitions.values() : [...((proc && this.#held.get(proc)) ?? [])];
        for (const state of touched) {
          if (proc && atMs >= proc.endMs) this.#endClaim(state, proc, atMs);
          this.#updateSpans(state, atMs);
        }
      }
    }
  }

  #applyTopicEvent(event: TopicEvent): void {
    const { topic, atMs } = event;
    if (event.type !== "topic-deleted" && !this.#sizesAfterDeletion.has(topic)) return;
    this.#sizesAfterDeletion.set(topic, event.type === "topic-deleted" ? 0 : event.partitions);
    for (const state of this.#partitions.values()) if (state.topic === topic) this.#updateSpans(state, atMs);
  }

  #applyReport(proc: MemberProcess, change: LabEvent["type"], set: TopicPartitions, atMs: number): void {
    for (const state of this.#partitions.select(set, emptyState)) {
      const claim = state.claims.find(({ holding }) => holding.proc === proc);
      if (change === "revoked" || change === "lost") {
        if (claim) claim.holding.revoked = change === "revoked";
        this.#endClaim(state, proc, atMs);
      } else if (claim) {
        claim.fetching = change === "positioned";
      } else if (change === "assigned") {
        const { topic, partition } = state;
        const holding = { topic, partition, proc, startMs: atMs, endMs: Infinity, revoked: false };
        this.holdings.push(holding);
        state.claims.push({ holding, fetching: false });
        this.#held.set(proc, (this.#held.get(proc) ?? new Set<PartitionState>()).add(state));
      }
      this.#updateSpans(state, atMs);
    }
  }

  #endClaim(state: PartitionState, proc: MemberProcess, atMs: number): void {
    for (const { holding } of state.claims) if (holding.proc === proc) holding.endMs = atMs;
    state.claims = state.claims.filter(({ holding }) => holding.proc !== proc);
    this.#held.get(proc)?.delete(state);
  }

  /** A callback runs on the application thread, so it also stops the partitions that the member keeps. */
  #isInCallback(proc: MemberProcess, atMs: number): boolean {
    const callbacks = this.#callbacks.get(proc) ?? longCallbacksOf(proc);
    this.#callbacks.set(proc, callbacks);
    const next = callbacks[firstFrom(callbacks, ({ endMs }) => endMs > atMs)];
    return next !== undefined && next.startMs <= atMs;
  }

  #canFetch({ holding: { proc }, fetching }: Claim, atMs: number): boolean {
    const stopped = (span: FaultSpan): boolean => during(span, atMs) && stopsFetching(span, proc);
    return (
      fetching &&
      !this.#isInCallback(proc, atMs) &&
      !this.processes.faultsOn(proc.member).some(stopped) &&
      !this.processes.faultsOn(COORDINATOR).some(stopped)
    );
  }

  #updateSpans(state: PartitionState, atMs: number): void {
    const { topic, partition, claims } = state;
    const readers = claims.filter((claim) => this.#canFetch(claim, atMs)).map(({ holding }) => holding.proc);
    const grantee = this.processes.admission(this.grants.byPartition.get(topic, partition)?.memberId ?? "", atMs)?.proc;
    if (partition >= (this.#sizesAfterDeletion.get(topic) ?? Infinity)) {
      // Nobody waits for a partition that no longer exists.
      if (state.outage) state.outage.endMs = atMs;
      state.outage = state.owner = null;
    } else if (grantee && readers.includes(grantee)) {
      if (state.outage) Object.assign(state.outage, { endMs: atMs, to: grantee });
      state.outage = null;
      state.owner = grantee;
    } else if (state.owner && !state.outage && !readers.includes(state.owner)) {
      state.outage = { topic, partition, startMs: atMs, endMs: Infinity, from: state.owner, to: null };
      this.outages.push(state.outage);
    }

    if (claims.length < 2 && !state.overlap) return;
    // A frozen process does no work, so it does not overlap with the new owner until it resumes.
    const paused = (span: FaultSpan): boolean => FAULTS[span.fault.do].actsOn === "process" && during(span, atMs);
    const running = claims
      .map(({ holding }) => holding.proc)
      .filter(({ member }) => !this.processes.faultsOn(member).some(paused));
    if (running.length > 1 && !state.overlap) {
      state.overlap = { topic, partition, startMs: atMs, endMs: Infinity, processes: running };
      this.overlaps.push(state.overlap);
    } else if (running.length < 2 && state.overlap) {
      state.overlap.endMs = atMs;
      state.overlap = null;
    }
  }
}
