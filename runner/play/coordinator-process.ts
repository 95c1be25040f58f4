import type { CoordinatorSpec, TopicChange } from "../../model/control.ts";
import { COORDINATOR, type EventOf, type LabEvent } from "../../model/events.ts";
import { doneTopicsOf, groupsOf, type RequestFault, type Scenario, sameMessage } from "../../model/scenario.ts";
import type { Clock } from "../../ports/ports.ts";
import type { Emit } from "./cluster.ts";
import type { Processes } from "./processes.ts";

/** Starts and restarts the coordinator's process. Each new process is told the current topics, request faults and throttles. */
export class CoordinatorProcess {
  readonly #spec: Omit<CoordinatorSpec, "incarnation">;
  /** Each fault's `count` is the number of messages that it has still to take. */
  readonly #requestFaults = new Set<RequestFault & { member: string }>();
  readonly #throttled = new Set<string>();
  /** The number of partitions of each topic that was created or changed during the run. 0 if it is deleted. */
  readonly #partitionCounts = new Map<string, number>();

  constructor(
    scenario: Scenario,
    run: Pick<CoordinatorSpec, "seed" | "sampleEveryMs" | "runId" | "kafka">,
    private readonly clock: Clock,
    private readonly processes: Processes,
    private readonly emit: Emit,
  ) {
    const { coordinator: settings, topics, freshGroup } = scenario;
    this.#spec = { ...run, settings, topics, freshGroup, topicChanges: [], groups: groupsOf(scenario) };
    if (scenario.pools.some(({ client }) => client === "app")) this.#spec.doneTopics = doneTopicsOf(scenario);
  }

  /**
   * Starts the coordinator `delayMs` after its current process has ended. Returns false if that process runs and has
   * not been told to end.
   */
  start(delayMs = 0): boolean {
    const { clock, processes } = this;
    if (processes.isRunning(COORDINATOR) && !processes.isEnding(COORDINATOR)) return false;
    const launch = (): void => {
      if (processes.isRunning(COORDINATOR)) return;
      processes.startCoordinator({ ...this.#spec, topicChanges: [...this.#spec.topicChanges] });
      for (const fault of this.#requestFaults) processes.tellCoordinator({ ...fault });
      for (const member of this.#throttled) this.setThrottled(member, true);
    };
    // The exit may come from the run's teardown. Starting from a timer is then safe, because timers do not fire after
    // the run has ended.
    const waits = delayMs > 0 || processes.isRunning(COORDINATOR);
    processes.afterExit(COORDINATOR, () => (waits ? clock.at(clock.nowMs() + delayMs, launch) : launch()));
    return true;
  }

  addRequestFault(member: string, fault: RequestFault): void {
    this.#requestFaults.add({ ...fault, member });
    this.processes.tellCoordinator({ ...fault, member });
  }

  messageTaken(message: EventOf<"message-dropped" | "error-injected">): void {
    const fault = [...this.#requestFaults].find((each) => sameMessage(each, message));
    if (fault && --fault.count === 0) this.#requestFaults.delete(fault);
  }

  /** `throttled` says whether a `bandwidth` fault limits the link that brings this member its records. */
  setThrottled(member: string, throttled: boolean): void {
    if (throttled) this.#throttled.add(member);
    else this.#throttled.delete(member);
    this.processes.tellCoordinator({ do: "send-payloads", member, on: throttled });
  }

  /** Call this with every event. Clients can change topics too. */
  trackTopics(event: LabEvent): void {
    if (event.type === "topic-deleted") this.#partitionCounts.set(event.topic, 0);
    if (event.type === "topic-created" || event.type === "topic-changed")
      this.#partitionCounts.set(event.topic, event.partitions);
  }

  changeTopic(topic: string, to: { partitions: number } | { rate: number }): void {
    const { topics, topicChanges } = this.#spec;
    const present =
      topicChanges.findLast((change) => change.topic === topic) ?? topics.find(({ name }) => name === topic);
    const count = this.#partitionCounts.get(topic);
    if (!present || count === 0) return;
    const { partitions, rate } = { ...present, ...to };
    // A topic never shrinks, in whichever order `within` and `when` make the steps fire.
    const change: TopicChange = {
      atMs: this.clock.nowMs(),
      topic,
      partitions: Math.max(partitions, count ?? present.partitions),
      rate,
    };
    topicChanges.push(change);
    this.emit({ type: "topic-changed", topic, partitions: change.partitions, rate }, change.atMs);
    this.processes.tellCoordinator({ do: "change-topic", ...change });
  }
}
