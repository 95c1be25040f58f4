import { lacksHeartbeatThread } from "../../model/clients.ts";
import { COORDINATOR, type LabEvent } from "../../model/events.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import { partitionName, type TopicPartitions } from "../../protocol/partitions.ts";
import { Grants } from "./grants.ts";
import { during, type FaultSpan, type MemberProcess, type ProcessIndex } from "./processes.ts";

export interface PartitionSpan {
  topic: string;
  partition: number;
  startMs: number;
  /** Infinity if it lasted to the end. */
  endMs: number;
}

/** A time in which a member believed that it owned a partition. */
export interface Holding extends PartitionSpan {
  proc: MemberProcess;
  /** Whether it ended in the revoke callback, where the member could still commit. */
  revoked: boolean;
}

/** A time in which nobody could consume a partition. */
export interface Outage extends PartitionSpan {
  from: MemberProcess;
  to: MemberProcess | null;
}

interface Overlap extends PartitionSpan {
  processes: MemberProcess[];
}

interface Claim {
  holding: Holding;
  fetching: boolean;
}

interface PartitionState {
  topic: string;
  partition: number;
  claims: Claim[];
  owner: MemberProcess | null;
  outage: Outage | null;
  overlap: Overlap | null;
}

function stopsFetching({ fault, member }: FaultSpan, { client }: MemberProcess): boolean {
  if (fault.do === "isolate" || fault.do === "reset")
    return fault.link !== "coordinator" || lacksHeartbeatThread(client);
  // The coordinator's process is the only broker, so all records go with it.
  return fault.do === "pause" || fault.do === "stall" || member === COORDINATOR;
}

/** The members' view of one group's partitions over time: who held each, and when nobody or two did. */
export class Ownership {
  readonly holdings: Holding[] = [];
  readonly outages: Outage[] = [];
  readonly overlaps: Overlap[] = [];
  /** When a partition was granted to another than its previous holder. */
  readonly movesMs: number[] = [];
  readonly grants = new Grants();
  readonly #partitions = new PartitionTable<PartitionState>();
  readonly #held = new Map<MemberProcess, Set<PartitionState>>();

  /** Takes the group's events and those of no group. */
  constructor(
    events: LabEvent[],
    private readonly processes: ProcessIndex,
  ) {
    for (const event of events) this.#see(event);
  }

  /** How many partitions of these topics are both granted to a running member and held by it, and who holds less. */
  atTheEnd(partitionCounts: Map<string, number>): { owned: number; unaware: MemberProcess[] } {
    // A real client's assignor may name a partition twice, or one that does not exist.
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

  #see(event: LabEvent): void {
    const { atMs } = event;
    this.grants.see(event, ({ holder }, to) => {
      if (holder !== null && holder !== to.member) this.movesMs.push(atMs);
    });
    if (event.type === "granted") {
      // A member that never stopped reading has its partitions back the moment that they are granted.
      for (const { partitions } of event.grants) {
        for (const state of this.#partitions.select(partitions)) if (state.outage) this.#review(state, atMs);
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
        if (proc && atMs <= proc.endMs) this.#change(proc, event.type, event.partitions, atMs);
        break;
      case "coordinator-started":
      case "fault-started":
      case "fault-ended":
      case "process-signalled":
      case "process-exited": {
        const touched =
          member === COORDINATOR ? this.#partitions.values() : [...((proc && this.#held.get(proc)) ?? [])];
        for (const state of touched) {
          if (proc && atMs >= proc.endMs) this.#drop(state, proc, atMs);
          this.#review(state, atMs);
        }
      }
    }
  }

  #change(proc: MemberProcess, change: LabEvent["type"], set: TopicPartitions, atMs: number): void {
    const create = (topic: string, partition: number): PartitionState => ({
      topic,
      partition,
      claims: [],
      owner: null,
      outage: null,
      overlap: null,
    });
    for (const state of this.#partitions.select(set, create)) {
      const claim = state.claims.find(({ holding }) => holding.proc === proc);
      if (change === "revoked" || change === "lost") {
        if (claim) claim.holding.revoked = change === "revoked";
        this.#drop(state, proc, atMs);
      } else if (claim) {
        claim.fetching = change === "positioned";
      } else if (change === "assigned") {
        const { topic, partition } = state;
        const holding = { topic, partition, proc, startMs: atMs, endMs: Infinity, revoked: false };
        this.holdings.push(holding);
        state.claims.push({ holding, fetching: false });
        this.#held.set(proc, (this.#held.get(proc) ?? new Set<PartitionState>()).add(state));
      }
      this.#review(state, atMs);
    }
  }

  #drop(state: PartitionState, proc: MemberProcess, atMs: number): void {
    for (const { holding } of state.claims) if (holding.proc === proc) holding.endMs = atMs;
    state.claims = state.claims.filter(({ holding }) => holding.proc !== proc);
    this.#held.get(proc)?.delete(state);
  }

  #canFetch({ holding: { proc }, fetching }: Claim, atMs: number): boolean {
    const stopped = (span: FaultSpan): boolean => during(span, atMs) && stopsFetching(span, proc);
    return (
      fetching &&
      !this.processes.faultsOn(proc.member).some(stopped) &&
      !this.processes.faultsOn(COORDINATOR).some(stopped)
    );
  }

  #review(state: PartitionState, atMs: number): void {
    const { topic, partition, claims } = state;
    const readers = claims.filter((claim) => this.#canFetch(claim, atMs)).map(({ holding }) => holding.proc);
    const grantee = this.processes.admission(this.grants.byPartition.get(topic, partition)?.memberId ?? "", atMs)?.proc;
    if (grantee && readers.includes(grantee)) {
      if (state.outage) Object.assign(state.outage, { endMs: atMs, to: grantee });
      state.outage = null;
      state.owner = grantee;
    } else if (state.owner && !state.outage && !readers.includes(state.owner)) {
      state.outage = { topic, partition, startMs: atMs, endMs: Infinity, from: state.owner, to: null };
      this.outages.push(state.outage);
    }

    if (claims.length < 2 && !state.overlap) return;
    const paused = (span: FaultSpan): boolean => span.fault.do === "pause" && during(span, atMs);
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
