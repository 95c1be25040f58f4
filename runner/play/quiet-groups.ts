import { Formation } from "../../analysis/observations/formation.ts";
import { Grants } from "../../analysis/observations/grants.ts";
import type { QuietPeriod } from "../../model/control.ts";
import type { EventOf, LabEvent } from "../../model/events.ts";
import type { Scenario, TopicSpec } from "../../model/scenario.ts";
import { partitionRates } from "../../model/weights.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import { append } from "../../util/collections.ts";

/** Carries out `quietFor`: once a group has formed, its members are told to shift their heartbeats. */
export class QuietGroups {
  /** By group id. A group is removed once it has formed. */
  readonly #firstMembers = new Map<string, EventOf<"process-started">[]>();
  readonly #forming = new Map<string, { grants: Grants; formation: Formation }>();
  readonly #everStarted = new Set<string>();
  readonly #topics: Map<string, TopicSpec>;
  readonly #rateOf: ReturnType<typeof partitionRates>;

  constructor(
    private readonly scenario: Scenario,
    private readonly tell: (member: string, period: QuietPeriod) => void,
  ) {
    this.#topics = new Map(scenario.topics.map((topic) => [topic.name, topic]));
    this.#rateOf = partitionRates(scenario.topics);
  }

  see(event: LabEvent): void {
    if (this.scenario.quietForMs === 0 || !("group" in event)) return;
    const { group } = event;
    if (event.type === "process-started") {
      if (event.step === null && !this.#everStarted.has(event.member)) append(this.#firstMembers, group, event);
      this.#everStarted.add(event.member);
      return;
    }
    const firstMembers = this.#firstMembers.get(group);
    if (!firstMembers) return;
    const { grants, formation } = this.#forming.get(group) ?? this.#beginForming(group, firstMembers);
    grants.apply(event);
    if (!formation.completedBy(event)) return;
    this.#firstMembers.delete(group);
    this.#forming.delete(group);
    for (const { member, partitions } of grants.byMemberId.values()) this.tell(member, this.#periodFor(partitions));
  }

  #beginForming(group: string, firstMembers: EventOf<"process-started">[]): { grants: Grants; formation: Formation } {
    const grants = new Grants();
    const forming = { grants, formation: new Formation(firstMembers, this.scenario.topics, grants) };
    this.#forming.set(group, forming);
    return forming;
  }

  #periodFor(granted: TopicPartitions): QuietPeriod {
    const period = { quietMs: this.scenario.quietForMs, recordsPerSecond: 0, batchesPerSecond: 0 };
    for (const { topic, partitions } of granted) {
      const spec = this.#topics.get(topic);
      if (!spec) continue;
      for (const partition of partitions) {
        const partitionRate = this.#rateOf({ topic, partition });
        period.recordsPerSecond += partitionRate;
        period.batchesPerSecond += Math.min(partitionRate, 1000 / spec.batchEveryMs);
      }
    }
    return period;
  }
}
