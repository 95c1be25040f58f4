import { COORDINATOR, type EventOf, type LabEvent } from "../model/events.ts";
import type { Cause } from "../model/metrics.ts";
import type { Eviction } from "./evictions.ts";
import type { MemberProcess, ProcessIndex } from "./observations/processes.ts";

/** One round: from its trigger to Stable, or to the trigger that cut it short. */
export interface Rebalance {
  group: string;
  startMs: number;
  /** Null if the run ended first. */
  endMs: number | null;
  cause: Cause;
  member: string | null;
  /** The process behind the trigger. */
  proc: MemberProcess | null;
  eviction: Eviction | null;
  /** Null if the barrier never closed or, under KIP-848, no target was computed. */
  reached: EventOf<"generation-reached"> | null;
  /** Set on the round that ends in Stable: when the first of the rounds that led there began. */
  unstableSinceMs: number | null;
}

const EVICTION_CAUSES = {
  sessionTimeout: "session-timeout",
  maxPoll: "max-poll",
  rebalanceTimeout: "rebalance-timeout",
} as const;

function rootCause(
  trigger: EventOf<"rebalance-triggered">,
  proc: MemberProcess | null,
  processes: ProcessIndex,
  lastStableMs: number,
): Cause {
  const { cause, atMs } = trigger;
  const returns =
    (proc?.admissions[0]?.atMs ?? Infinity) < (processes.admission(trigger.memberId ?? "", atMs)?.atMs ?? 0);
  if (cause !== "member-rejoined" && !(cause === "member-joined" && returns)) return cause;
  // A coordinator that forgot a round, or cut one short, sends its members back to join.
  const restarted = processes
    .faultsOn(COORDINATOR)
    .some(({ fault, endMs }) => fault.do !== "pause" && endMs >= lastStableMs && endMs <= atMs);
  const ownFault = proc?.events.some(
    (event) => event.type === "poll-expired" && event.atMs >= lastStableMs && event.atMs <= atMs,
  );
  return restarted && !ownFault && (proc?.startMs ?? 0) < lastStableMs ? "coordinator-restarted" : "member-rejoined";
}

/** Under KIP-848 there is no barrier. A round waits for whoever gives up partitions last or, if nobody must, hears of it last. */
class Laggards {
  /** Names by member id, the longest at it first. */
  readonly #revoking = new Map<string, string>();
  #lastToRelease: string | null = null;
  #lastToHear: string | null = null;

  get waitedFor(): string | null {
    return this.#revoking.values().next().value ?? this.#lastToRelease ?? this.#lastToHear;
  }

  see(event: LabEvent): void {
    if (event.type === "generation-reached") {
      this.#lastToRelease = this.#lastToHear = null;
    } else if (event.type === "member-removed") {
      if (this.#revoking.delete(event.memberId)) this.#lastToRelease = event.member;
    } else if (event.type === "granted") {
      for (const { member, memberId, revoking } of event.grants) {
        if (revoking?.length) this.#revoking.set(memberId, member);
        else if (this.#revoking.delete(memberId)) this.#lastToRelease = member;
        this.#lastToHear = member;
      }
    }
  }
}

/** Takes one group's events. */
export function findRebalances(events: LabEvent[], processes: ProcessIndex, evictions: Eviction[]): Rebalance[] {
  const rebalances: Rebalance[] = [];
  const byRemoval = new Map(evictions.map((eviction) => [eviction.removal, eviction]));
  const lastRemoval = new Map<string | null, EventOf<"member-removed">>();
  let open: Rebalance | null = null;
  let unstableSinceMs: number | null = null;
  let lastStableMs = 0;
  let loading = false;
  const laggards = new Laggards();
  for (const event of events) {
    const { atMs } = event;
    laggards.see(event);
    // Only a classic round has a leader.
    if (event.type === "granted" && open?.reached?.leader === null) {
      open.reached = { ...open.reached, waitedFor: laggards.waitedFor };
    }
    if (event.type === "member-removed") {
      lastRemoval.set(event.memberId, event);
    } else if (event.type === "member-added") {
      lastRemoval.delete(event.memberId);
    } else if (event.type === "rebalance-triggered" && (!open || open.reached)) {
      if (open) open.endMs = atMs;
      const { group, member, memberId } = event;
      const removal = lastRemoval.get(memberId);
      const eviction = (removal && byRemoval.get(removal)) ?? null;
      const proc = processes.admission(memberId ?? "", atMs)?.proc ?? null;
      const cause = eviction ? EVICTION_CAUSES[eviction.kind] : rootCause(event, proc, processes, lastStableMs);
      open = { group, startMs: atMs, endMs: null, cause, member, proc, eviction, reached: null, unstableSinceMs: null };
      rebalances.push(open);
      unstableSinceMs ??= atMs;
    } else if (event.type === "generation-reached" && open) {
      open.reached = event;
    } else if (event.type === "group-state" && (event.state === "Stable" || event.state === "Empty") && open) {
      open.endMs = atMs;
      // A restarted coordinator goes back to what it had stored, which is not the end of this round.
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
