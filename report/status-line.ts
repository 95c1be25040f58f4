import { number, plural } from "../analysis/wording.ts";
import type { GroupState, LabEvent } from "../model/events.ts";
import { sum } from "../util/collections.ts";

const BAR_WIDTH = 20;

interface GroupStatus {
  state: GroupState;
  generation: number;
  members: Set<string>;
  lag: number;
}

/** One line on how far a live run is, and how its groups stand. It holds no user's text. */
export class StatusLine {
  readonly #groups = new Map<string, GroupStatus>();
  #plannedMs = 0;

  see(event: LabEvent): void {
    if (event.type === "run-started") this.#plannedMs = event.scenario.durationMs;
    if (!("group" in event)) return;
    const group = this.#groups.get(event.group) ?? { state: "Empty", generation: 0, members: new Set(), lag: 0 };
    this.#groups.set(event.group, group);
    if (event.type === "group-state") group.state = event.state;
    else if (event.type === "generation-reached") group.generation = event.generation;
    else if (event.type === "member-added") group.members.add(event.memberId);
    else if (event.type === "member-removed") group.members.delete(event.memberId);
    else if (event.type === "offsets-sampled") group.lag = event.lag;
    else if (event.type === "group-loaded") {
      Object.assign(group, {
        generation: event.generation,
        members: new Set(event.members.map(({ memberId }) => memberId)),
      });
    }
  }

  text(nowMs: number): string {
    const filled = Math.round(BAR_WIDTH * Math.min(1, nowMs / Math.max(1, this.#plannedMs)));
    const bar = `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)}`;
    const groups = [...this.#groups.values()];
    const total = (of: (group: GroupStatus) => number): number => sum(groups.map(of));
    const [only] = groups;
    const state =
      only && groups.length === 1
        ? `${only.state}, generation ${only.generation}`
        : `${total(({ state }) => Number(state === "Stable"))} of ${groups.length} groups Stable`;
    const elapsed = `${Math.floor(nowMs / 1000)}/${Math.round(this.#plannedMs / 1000)} s`;
    // A standing lab has no end to count towards.
    const progress = this.#plannedMs > 0 ? `${bar} ${elapsed}` : `${Math.floor(nowMs / 1000)} s`;
    return `${progress}  ${state}, ${plural(
      total(({ members }) => members.size),
      "member",
    )}, lag ${number(total(({ lag }) => lag))}`;
  }
}
