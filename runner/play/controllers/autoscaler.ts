// Kubernetes' Horizontal Pod Autoscaler with no `behavior` section, on the metric of KEDA's Kafka scaler.
import type { AutoscaleSpec } from "../../../model/controllers.ts";
import type { LabEvent } from "../../../model/events.ts";
import { groupsOf, type Scenario } from "../../../model/scenario.ts";
import { sum } from "../../../util/collections.ts";
import type { Controller, ControllerContext } from "./controller.ts";

/** A lag within this share of the target changes nothing. */
const TOLERANCE = 0.1;
/** One decision may at most double the pool, or grow it to this size if that is more. */
const SMALL_POOL = 4;

export class Autoscaler implements Controller {
  readonly #partitionsByTopic: Map<string, number>;
  readonly #topicsByGroup: Map<string, Set<string>>;
  /** The sizes that the lag asked for, oldest first. A size that is not above a later one is left out. */
  #recommendations: { atMs: number; replicas: number }[];
  #lastPeriod = 0;

  constructor(
    private readonly spec: AutoscaleSpec,
    private readonly context: ControllerContext,
    scenario: Scenario,
  ) {
    this.#partitionsByTopic = new Map(scenario.topics.map(({ name, partitions }) => [name, partitions]));
    this.#topicsByGroup = new Map(groupsOf(scenario).map(({ groupId, topics }) => [groupId, new Set(topics)]));
    // A new autoscaler counts the size that it finds as its first recommendation.
    this.#recommendations = [{ atMs: 0, replicas: context.deployment.pool.count }];
  }

  see(event: LabEvent): void {
    const { clock, deployment } = this.context;
    if (event.type === "topic-created" || event.type === "topic-changed") {
      this.#partitionsByTopic.set(event.topic, event.partitions);
    } else if (event.type === "process-started") {
      this.#topicsByGroup.set(event.group, new Set([...(this.#topicsByGroup.get(event.group) ?? []), ...event.topics]));
    } else if (event.type === "offsets-sampled" && event.group === deployment.latestGroupId) {
      // While the coordinator is down there are no samples. A real autoscaler cannot read the lag then either.
      const period = Math.floor(event.atMs / this.spec.everyMs);
      if (period <= this.#lastPeriod) return;
      this.#lastPeriod = period;
      clock.at(clock.nowMs(), () => this.#decide(event.group, event.lag, period * this.spec.everyMs));
    }
  }

  #decide(group: string, lag: number, atMs: number): void {
    const { deployment, add } = this.context;
    const { min, max, graceMs } = this.spec;
    const from = deployment.size;
    // A pool that a step has scaled out of its bounds is brought back first, whatever the lag is.
    const wanted = from < min || from > max ? from : this.#stabilized(this.#recommend(group, lag), atMs);
    const to = Math.max(min, Math.min(wanted, max, Math.max(2 * from, SMALL_POOL)));
    if (to === from) return;
    add({ do: "scale", pool: deployment.pool.name, to, graceMs }, { controller: "autoscaler", group, from, lag });
  }

  #recommend(group: string, lag: number): number {
    const { lagPerReplica } = this.spec;
    const topics = [...(this.#topicsByGroup.get(group) ?? [])];
    const partitions = sum(topics.map((topic) => this.#partitionsByTopic.get(topic) ?? 0));
    // KEDA reports no more lag than would ask for one replica for each partition.
    const needed = Math.min(lag / lagPerReplica, partitions);
    const { existingReplicas } = this.context.deployment;
    return Math.abs(needed - existingReplicas) <= TOLERANCE * existingReplicas ? existingReplicas : Math.ceil(needed);
  }

  /** Records this recommendation, and returns the highest one within the stabilization window. */
  #stabilized(replicas: number, atMs: number): number {
    this.#recommendations = this.#recommendations.filter(
      (each) => each.replicas > replicas && each.atMs > atMs - this.spec.stabilizeMs,
    );
    this.#recommendations.push({ atMs, replicas });
    return this.#recommendations[0]?.replicas ?? replicas;
  }
}
