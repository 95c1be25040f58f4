// Seeded groups and the checks that the assignors' tests and benchmark share.

import type { Random } from "../../ports/ports.ts";
import type { JoinedMember } from "../messages.ts";
import { countPartitions, partitionName, partitionNames, type TopicPartitions } from "../partitions.ts";
import type { AssignorName } from "../settings.ts";
import type { LastAssignment } from "./claims.ts";
import { joinProtocols } from "./classic.ts";

/** A member as the leader sees it. Only a cooperative one still owns its last assignment while it joins. */
export function joinedMember(
  assignor: AssignorName,
  memberId: string,
  topics: string[],
  lastAssignment: LastAssignment | null,
): JoinedMember {
  const { partitions = [], generation = -1 } = lastAssignment ?? {};
  const owned = assignor === "cooperative-sticky" ? partitions : [];
  const [protocol] = joinProtocols([assignor], { topics, owned, generation, lastAssignment });
  return { memberId, groupInstanceId: null, metadata: protocol?.metadata ?? new Uint8Array() };
}

/** A group that changes at random: members come, go and resubscribe, and topics appear and grow. */
export class ChangingGroup {
  readonly counts = new Map<string, number>();
  readonly subscriptions = new Map<string, string[]>();
  readonly #names = ["a", "b", "c", "d"];

  constructor(
    private readonly random: Random,
    private readonly identical: boolean,
  ) {}

  change(): void {
    for (let changes = 1 + this.#below(3); changes > 0; changes--) {
      const someone = [...this.subscriptions.keys()][this.#below(this.subscriptions.size)];
      const kind = this.#below(6);
      if (someone === undefined || kind < 2) this.subscriptions.set(`m${this.#below(1e9)}`, this.#someTopics());
      else if (kind === 2 && this.subscriptions.size > 1) this.subscriptions.delete(someone);
      else if (kind === 3) this.subscriptions.set(someone, this.#someTopics());
      else this.#growTopic();
    }
  }

  /** Describes whatever is not owned exactly once, by a subscriber. */
  ownershipFaults(assignment: ReadonlyMap<string, TopicPartitions>): string[] {
    const wanted = new Set([...this.subscriptions.values()].flat());
    const unowned = new Set(
      [...wanted].flatMap((topic) =>
        Array.from({ length: this.counts.get(topic) ?? 0 }, (_, p) => partitionName(topic, p)),
      ),
    );
    const faults: string[] = [];
    for (const [id, set] of assignment) {
      for (const { topic } of set) if (!this.subscriptions.get(id)?.includes(topic)) faults.push(`${id} has ${topic}`);
      for (const name of partitionNames(set)) if (!unowned.delete(name)) faults.push(`${id} also has ${name}`);
    }
    return [...faults, ...Array.from(unowned, (name) => `nobody has ${name}`)];
  }

  /** Describes each hand-over that would even out two members' loads. */
  balanceFaults(assignment: ReadonlyMap<string, TopicPartitions>): string[] {
    return [...assignment].flatMap(([id, set]) =>
      [...this.subscriptions]
        .filter(([other]) => countPartitions(assignment.get(other) ?? []) + 1 < countPartitions(set))
        .filter(([, topics]) => set.some(({ topic }) => topics.includes(topic)))
        .map(([other]) => `${id} could give to ${other}`),
    );
  }

  #growTopic(): void {
    const name = this.#names[this.#below(this.#names.length)] ?? "a";
    this.counts.set(name, (this.counts.get(name) ?? 0) + 1 + this.#below(9));
  }

  #someTopics(): string[] {
    return this.#names.filter(() => this.identical || this.random() < 0.6);
  }

  #below(limit: number): number {
    return Math.floor(this.random() * limit);
  }
}

type Assignment = ReadonlyMap<string, TopicPartitions>;

/** How many more partitions the members gave up than an even split demands. */
export function needlessLosses(before: Assignment, after: Assignment): number {
  const total = countPartitions([...after.values()].flat());
  const low = Math.floor(total / after.size);
  let keepable = 0;
  let aboveLow = 0;
  let kept = 0;
  for (const [id, set] of after) {
    const had = new Set(partitionNames(before.get(id) ?? []));
    keepable += Math.min(had.size, low);
    if (had.size > low) aboveLow++;
    kept += partitionNames(set).filter((name) => had.has(name)).length;
  }
  return keepable + Math.min(aboveLow, total % after.size) - kept;
}
