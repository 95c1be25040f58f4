import type { CoordinatorSpec, TopicChange } from "../../protocol/control.ts";
import { COORDINATOR } from "../../protocol/events.ts";
import type { Clock } from "../../protocol/ports.ts";
import { groupsOf, type Scenario } from "../../protocol/scenario.ts";
import type { Emit } from "./cluster.ts";
import type { Processes } from "./processes.ts";

/** The coordinator's process across its restarts, and the topics that it holds. */
export class Broker {
  readonly #spec: Omit<CoordinatorSpec, "incarnation">;

  constructor(
    scenario: Scenario,
    run: { seed: number; sampleEveryMs: number },
    private readonly clock: Clock,
    private readonly processes: Processes,
    private readonly emit: Emit,
  ) {
    const { coordinator: settings, topics, freshGroup } = scenario;
    this.#spec = { ...run, settings, topics, freshGroup, topicChanges: [], groups: groupsOf(scenario) };
  }

  /** Starts it `delayMs` after its present process has ended. False if that one is not about to. */
  start(delayMs = 0): boolean {
    const { clock, processes } = this;
    if (processes.isRunning(COORDINATOR) && !processes.isEnding(COORDINATOR)) return false;
    const launch = (): void => {
      if (!processes.isRunning(COORDINATOR))
        processes.startCoordinator({ ...this.#spec, topicChanges: [...this.#spec.topicChanges] });
    };
    // The exit may be the teardown's, and only a timer lapses with the run.
    const waits = delayMs > 0 || processes.isRunning(COORDINATOR);
    processes.afterExit(COORDINATOR, () => (waits ? clock.at(clock.nowMs() + delayMs, launch) : launch()));
    return true;
  }

  changeTopic(topic: string, to: { partitions: number } | { rate: number }): void {
    const { topics, topicChanges } = this.#spec;
    const present =
      topicChanges.findLast((change) => change.topic === topic) ?? topics.find(({ name }) => name === topic);
    if (!present) return;
    const { partitions, rate } = { ...present, ...to };
    // A topic never shrinks, in whichever order `within` and `when` make the steps fire.
    const change: TopicChange = {
      atMs: this.clock.nowMs(),
      topic,
      partitions: Math.max(partitions, present.partitions),
      rate,
    };
    topicChanges.push(change);
    this.emit({ type: "topic-changed", topic, partitions: change.partitions, rate });
    this.processes.tellCoordinator({ do: "change-topic", ...change });
  }
}
