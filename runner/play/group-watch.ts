import { CurrentRun } from "../../analysis/observations/current-run.ts";
import type { GroupState, LabEvent } from "../../model/events.ts";
import type { Step } from "../../model/scenario.ts";
import { append } from "../../util/collections.ts";

/** A value of a step's `when`. It names the states of both protocols. */
type Phase = NonNullable<Step["when"]>;

const PHASES: Record<GroupState, Phase | null> = {
  Empty: null,
  PreparingRebalance: "preparing-rebalance",
  Assigning: "preparing-rebalance",
  CompletingRebalance: "completing-rebalance",
  Reconciling: "completing-rebalance",
  Stable: "stable",
};

/** Lets the timeline's steps wait for a group's state or for a member's assignment, and find the groups' leaders. */
export class GroupWatch {
  readonly #run = new CurrentRun();
  readonly #awaitingPhase = new Set<{ groupIds: string[]; phase: Phase; then(): void }>();
  readonly #awaitingAssignment = new Map<string, (() => void)[]>();

  /** `defer` runs a callback after the code that emitted the event has finished. */
  constructor(private readonly defer: (then: () => void) => void) {}

  /** In the order in which their groups formed. */
  get leaders(): string[] {
    return [...this.#run.groups.values()]
      .sort((a, b) => (a.firstReachedMs ?? 0) - (b.firstReachedMs ?? 0))
      .flatMap(({ lastReached }) => lastReached?.leader ?? []);
  }

  whenIn(groupIds: string[], phase: Phase, then: () => void): void {
    if (groupIds.some((groupId) => this.#phaseOf(groupId) === phase)) then();
    else this.#awaitingPhase.add({ groupIds, phase, then });
  }

  whenAssigned(member: string, then: () => void): void {
    append(this.#awaitingAssignment, member, then);
  }

  see(event: LabEvent): void {
    if (event.type === "granted") {
      // No step asks who holds which partition, so grants are not applied. That saves a pass over every partition.
      for (const { member } of event.grants) {
        for (const then of this.#awaitingAssignment.get(member) ?? []) this.defer(then);
        this.#awaitingAssignment.delete(member);
      }
      return;
    }
    this.#run.apply(event);
    if (event.type !== "group-state") return;
    for (const waiter of this.#awaitingPhase) {
      if (waiter.phase !== this.#phaseOf(event.group) || !waiter.groupIds.includes(event.group)) continue;
      this.#awaitingPhase.delete(waiter);
      this.defer(waiter.then);
    }
  }

  #phaseOf(groupId: string): Phase | null {
    const group = this.#run.groups.get(groupId);
    return group && !group.awaitingCoordinator ? PHASES[group.state] : null;
  }
}
