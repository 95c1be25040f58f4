import type { MemberReport, MemberSpec } from "../../model/control.ts";
import { PartitionTable } from "../../protocol/partition-table.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import { getOrAdd } from "../../util/collections.ts";
import { applicationOf } from "../play/shared-group-ids.ts";
import type { DeferredMember } from "./deferred-member.ts";

const MAX_SAMPLE_WAIT_MS = 10_000;

/** Keeps the members that are deferred, and brings them back on time before anything happens that could affect them. */
export class Deferrals {
  /** Rises before anything happens that could make the coordinator refuse a commit. */
  groupChanges = 0;
  mixesProtocols = false;
  #firstProtocol: string | null = null;
  #allCaughtUpMs = 0;
  readonly #deferred = new Set<DeferredMember>();
  readonly #committing = new Set<DeferredMember>();
  /** The members that a command to the present coordinator has named, such as a `drop`. They are never deferred. */
  readonly #singledOut = new Set<string>();
  /** By application, the members that hold each partition. */
  readonly #holders = new Map<string, PartitionTable<DeferredMember[]>>();
  readonly #held = new Map<DeferredMember, Set<DeferredMember[]>>();

  constructor(
    private readonly sharedIds: string[][],
    private readonly coordinatorRuns: () => boolean,
  ) {}

  allows({ spec }: DeferredMember): boolean {
    return this.coordinatorRuns() && (this.#singledOut.size === 0 || !this.#singledOut.has(spec.name));
  }

  add(member: DeferredMember): void {
    this.#deferred.add(member);
    if (member.mergesCommits) this.#committing.add(member);
  }

  delete(member: DeferredMember): void {
    this.#deferred.delete(member);
    this.#committing.delete(member);
  }

  catchUp(): void {
    for (const member of this.#deferred) member.catchUp();
  }

  /**
   * A sample needs the commits, but can wait for the work. A member is played several times faster in long stretches,
   * during which it stays in the processor's cache. Returns whether all members have caught up.
   */
  catchUpForSample(nowMs: number): boolean {
    const isForAll = nowMs >= this.#allCaughtUpMs + MAX_SAMPLE_WAIT_MS || this.#committing.size === this.#deferred.size;
    for (const member of isForAll ? this.#deferred : this.#committing) member.catchUp();
    if (isForAll) this.#allCaughtUpMs = nowMs;
    return isForAll;
  }

  /** Call this before a request or a timer can change a group. */
  readonly beforeGroupChange = (): void => {
    for (const member of this.#committing) member.stopDeferring();
    this.groupChanges++;
  };

  /** Call this before a link's faults change, and before the coordinator gets a signal or a command. */
  beforeDisturbance(member?: string): void {
    for (const each of this.#deferred) each.stopDeferring();
    this.groupChanges++;
    if (member !== undefined) this.#singledOut.add(member);
  }

  started({ settings }: MemberSpec): void {
    this.#firstProtocol ??= settings["group.protocol"];
    this.mixesProtocols ||= settings["group.protocol"] !== this.#firstProtocol;
  }

  coordinatorStarted(): void {
    this.#singledOut.clear();
  }

  /**
   * Call this with each of a member's reports. A record's delay counts for the member that finishes it first, so members
   * that hold the same partition must report their work on time.
   */
  see(member: DeferredMember, report: MemberReport): void {
    const { type } = report;
    if (type === "assigned")
      for (const holders of this.#holdersOf(member, report.partitions)) this.#hold(member, holders);
    else if (type === "revoked" || type === "lost")
      for (const holders of this.#holdersOf(member, report.partitions)) this.#release(member, holders);
    else if (type === "positioned") member.commits?.forgetAccepted();
  }

  exited(member: DeferredMember): void {
    for (const holders of this.#held.get(member) ?? []) this.#release(member, holders);
    this.#held.delete(member);
  }

  #holdersOf({ spec }: DeferredMember, partitions: TopicPartitions): DeferredMember[][] {
    const application = applicationOf(this.sharedIds, spec.settings["group.id"]);
    return getOrAdd(this.#holders, application, () => new PartitionTable()).select(partitions, () => []);
  }

  #hold(member: DeferredMember, holders: DeferredMember[]): void {
    if (holders.includes(member)) return;
    for (const other of holders) {
      other.stopDeferring();
      other.overlaps++;
      member.overlaps++;
    }
    holders.push(member);
    getOrAdd(this.#held, member, () => new Set()).add(holders);
  }

  #release(member: DeferredMember, holders: DeferredMember[]): void {
    if (!this.#held.get(member)?.delete(holders)) return;
    holders.splice(holders.indexOf(member), 1);
    for (const other of holders) {
      other.overlaps--;
      member.overlaps--;
    }
  }
}
