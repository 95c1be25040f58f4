import type { EventOf, LabEvent } from "../../model/events.ts";
import type { Cause } from "../../model/metrics.ts";
import { type Admission, type MemberProcess, ofType, type ProcessIndex } from "../observations/processes.ts";
import { countUpTo } from "../sorted.ts";
import type { Eviction } from "./evictions.ts";

/** One rebalance, from its trigger until the group is Stable or another trigger interrupts it. */
export interface Rebalance {
  group: string;
  startMs: number;
  /** Null if the run ended first. */
  endMs: number | null;
  cause: Cause;
  member: string | null;
  /** The process that triggered it. */
  proc: MemberProcess | null;
  /** The eviction that triggered it. */
  eviction: Eviction | null;
  /** Null if the join barrier never closed or, under KIP-848, no target assignment was computed. */
  reached: EventOf<"generation-reached"> | null;
  /** Set on a rebalance that ends in Stable: when the first of the consecutive rebalances that led there began. */
  unstableSinceMs: number | null;
}

const EVICTION_CAUSES = {
  sessionTimeout: "session-timeout",
  maxPoll: "max-poll",
  rebalanceTimeout: "rebalance-timeout",
} as const;

/** The names of the consumers in processes that run several, by member id. */
function consumerNames(events: LabEvent[]): Map<string, string> {
  const names = new Map<string, string>();
  for (const { grants } of ofType(events, "granted")) {
    for (const { memberId, consumer } of grants) if (consumer) names.set(memberId, consumer);
  }
  return names;
}

/** Whether this consumer has been in the group before. Another consumer of its process does not count. */
function isReturning(admission: Admission, names: Map<string, string>): boolean {
  const name = names.get(admission.info.memberId);
  return (admission.proc?.admissions ?? []).some(
    ({ atMs, info }) => atMs < admission.atMs && (name === undefined || names.get(info.memberId) === name),
  );
}

/** A coordinator loads the group after a restart and after a failover. */
interface GroupLoad {
  atMs: number;
  inRebalance: boolean;
}

/** Corrects the coordinator's view of a join: it cannot know that a new member id belongs to a returning process. */
function causeOf(
  { cause, atMs }: EventOf<"rebalance-triggered">,
  admission: Admission | null,
  names: Map<string, string>,
  loads: GroupLoad[],
  lastStableMs: number,
): Cause {
  const proc = admission?.proc;
  const returns = admission !== null && isReturning(admission, names);
  if (cause !== "member-rejoined" && !(cause === "member-joined" && returns)) return cause;
  const sinceStable = (timeMs: number): boolean => timeMs >= lastStableMs && timeMs <= atMs;
  // A restarted coordinator has forgotten any unfinished rebalance, so its members have to join again.
  // Otherwise a member that joins again because of the restart does so at its first contact, which is within a session.
  const sessionMs = admission?.info.sessionTimeoutMs ?? Infinity;
  const explains = (load: GroupLoad): boolean =>
    sinceStable(load.atMs) && (load.inRebalance || atMs - load.atMs <= sessionMs);
  const restarted = loads.some(explains) && (proc?.startMs ?? 0) < lastStableMs;
  const pollExpired = proc?.events.some((event) => event.type === "poll-expired" && sinceStable(event.atMs));
  return restarted && !pollExpired ? "coordinator-restarted" : "member-rejoined";
}

/**
 * Finds the member that a KIP-848 rebalance waited for, since it has no join barrier to tell. That is the last member
 * to release partitions or, if nobody had to, the last to receive its assignment.
 */
class SlowestReconciler {
  /** Names by member id, in the order in which they were told to revoke. */
  readonly #revoking = new Map<string, string>();
  #lastToRelease: string | null = null;
  #lastToReceive: string | null = null;

  get member(): string | null {
    return this.#revoking.values().next().value ?? this.#lastToRelease ?? this.#lastToReceive;
  }

  see(event: LabEvent): void {
    if (event.type === "generation-reached") {
      this.#lastToRelease = this.#lastToReceive = null;
    } else if (event.type === "member-removed") {
      if (this.#revoking.delete(event.memberId)) this.#lastToRelease = event.member;
    } else if (event.type === "granted") {
      for (const { member, memberId, revoking } of event.grants) {
        if (revoking?.length) this.#revoking.set(memberId, member);
        else if (this.#revoking.delete(memberId)) this.#lastToRelease = member;
        this.#lastToReceive = member;
      }
    }
  }
}

/** Takes one group's events. */
export function findRebalances(events: LabEvent[], processes: ProcessIndex, evictions: Eviction[]): Rebalance[] {
  const rebalances: Rebalance[] = [];
  const byRemoval = new Map(evictions.map((eviction) => [eviction.removal, eviction]));
  const lastRemoval = new Map<string | null, EventOf<"member-removed">>();
  const loads: GroupLoad[] = [];
  const names = consumerNames(events);
  const slowest = new SlowestReconciler();
  let open: Rebalance | null = null;
  let unstableSinceMs: number | null = null;
  let lastStableMs = 0;
  let loading = false;
  for (const event of events) {
    const { atMs } = event;
    slowest.see(event);
    // A generation without a leader is one of KIP-848.
    if (event.type === "granted" && open?.reached?.leader === null) {
      open.reached = { ...open.reached, waitedFor: slowest.member };
    }
    if (event.type === "group-loaded") loads.push({ atMs, inRebalance: open !== null });
    if (event.type === "member-removed") {
      lastRemoval.set(event.memberId, event);
    } else if (event.type === "member-added") {
      lastRemoval.delete(event.memberId);
    } else if (event.type === "rebalance-triggered" && (!open || open.reached)) {
      if (open) open.endMs = atMs;
      const { group, member, memberId } = event;
      const removal = lastRemoval.get(memberId);
      const eviction = (removal && byRemoval.get(removal)) ?? null;
      const admission = processes.admission(memberId ?? "", atMs);
      const proc = admission?.proc ?? null;
      const cause = eviction ? EVICTION_CAUSES[eviction.kind] : causeOf(event, admission, names, loads, lastStableMs);
      open = { group, startMs: atMs, endMs: null, cause, member, proc, eviction, reached: null, unstableSinceMs: null };
      rebalances.push(open);
      unstableSinceMs ??= atMs;
    } else if (event.type === "generation-reached" && open) {
      open.reached = event;
    } else if (event.type === "group-state" && (event.state === "Stable" || event.state === "Empty") && open) {
      open.endMs = atMs;
      // A restarted coordinator reports the state that it had stored. That does not mean that this rebalance succeeded.
      if (open.reached && !loading) {
        if (event.state === "Stable") open.unstableSinceMs = unstableSinceMs;
        lastStableMs = atMs;
      }
      open = unstableSinceMs = null;
    }
    if (event.type === "group-loaded" || event.type === "group-state") loading = event.type === "group-loaded";
  }
  return rebalances;
}

/** The last of these rebalances that had begun by then. */
export function rebalanceAt<Item extends Rebalance>(rebalances: Item[], atMs: number): Item | undefined {
  return rebalances[countUpTo(rebalances, atMs, ({ startMs }) => startMs) - 1];
}
