import { COORDINATOR, type GroupState, type LabEvent } from "../../model/events.ts";
import type { Step } from "../../model/scenario.ts";

type Moment = NonNullable<Step["when"]>;

const MOMENTS: Record<GroupState, Moment | null> = {
  Empty: null,
  PreparingRebalance: "preparing-rebalance",
  Assigning: "preparing-rebalance",
  CompletingRebalance: "completing-rebalance",
  Reconciling: "completing-rebalance",
  Stable: "stable",
};

/** What the timeline needs to know of the groups, as their events come in. */
export class GroupWatch {
  readonly leaders = new Map<string, string | null>();
  readonly #moments = new Map<string, Moment | null>();
  readonly #awaitingMoment = new Set<{ groups: string[]; moment: Moment; then(): void }>();
  readonly #awaitingAssignment = new Map<string, () => void>();

  /** `defer` runs a reaction once the event's source has finished what it is doing. */
  constructor(private readonly defer: (then: () => void) => void) {}

  whenIn(groups: string[], moment: Moment, then: () => void): void {
    if (groups.some((group) => this.#moments.get(group) === moment)) then();
    else this.#awaitingMoment.add({ groups, moment, then });
  }

  whenAssigned(member: string, then: () => void): void {
    this.#awaitingAssignment.set(member, then);
  }

  see(event: LabEvent): void {
    if (event.type === "generation-reached") {
      this.leaders.set(event.group, event.leader);
    } else if (event.type === "group-state") {
      const moment = MOMENTS[event.state];
      this.#moments.set(event.group, moment);
      for (const waiter of this.#awaitingMoment) {
        if (waiter.moment !== moment || !waiter.groups.includes(event.group)) continue;
        this.#awaitingMoment.delete(waiter);
        this.defer(waiter.then);
      }
    } else if (event.type === "process-signalled" && event.member === COORDINATOR) {
      // A group is in no state until the next coordinator has loaded it.
      this.#moments.clear();
    } else if (event.type === "granted" && this.#awaitingAssignment.size > 0) {
      for (const { member } of event.grants) {
        const then = this.#awaitingAssignment.get(member);
        this.#awaitingAssignment.delete(member);
        if (then) this.defer(then);
      }
    }
  }
}
