import { COORDINATOR, type EventBody, FORMAT_VERSION, type LabEvent } from "../../model/events.ts";
import type { Action, Scenario } from "../../model/scenario.ts";
import { seededRandom } from "../../ports/random.ts";
import { Broker } from "./broker.ts";
import type { Cluster, Emit, Settlement } from "./cluster.ts";
import { Deployment } from "./deployment.ts";
import { Faults } from "./faults.ts";
import { GroupWatch } from "./group-watch.ts";
import { Processes } from "./processes.ts";
import { Recorder } from "./recorder.ts";
import { groupsConcerned, perform, type Stage } from "./steps.ts";

const MAX_SAMPLES = 1_000;
const MIN_SAMPLE_EVERY_MS = 250;
const STANDING_SAMPLE_EVERY_MS = 1_000;
/** How long the end of a run waits for the coordinator's last sample. */
const LAST_SAMPLE_TIMEOUT_MS = 2_000;
/** Members' reports come through pipes of their own, and can be read after the sample that counts their commits. */
const LAST_REPORTS_MS = 100;

type Ended = Extract<EventBody, { type: "run-ended" }>;

interface Audience {
  event(event: LabEvent): void;
  /** The last event has been written. The processes are the cluster's to remove. */
  ended(): void;
}

/** Plays a scenario on a cluster, live or virtual, from the first process to the last event. */
export class Director {
  readonly recorder: Recorder;
  readonly #stage: Stage;
  readonly #sampleEveryMs: number;
  #phase: "playing" | "ending" | "settling" | "ended" = "playing";
  #addedSteps = 0;
  /** The instant of the coordinator's last sample, at which the run is cut. */
  #endMs = Infinity;
  /** Once the producers have stopped: the groups that still lag, and from when a sample can show that they do not. */
  #drain: { lagging: Set<string>; fromMs: number } | null = null;

  constructor(
    private readonly scenario: Scenario,
    private readonly seed: number,
    private readonly cluster: Cluster,
    private readonly audience: Audience,
  ) {
    const { clock } = cluster;
    const { emit } = this;
    const sampleEveryMs = Math.max(
      scenario.standing ? STANDING_SAMPLE_EVERY_MS : MIN_SAMPLE_EVERY_MS,
      Math.ceil((scenario.durationMs + scenario.drainMs) / MAX_SAMPLES),
    );
    this.#sampleEveryMs = sampleEveryMs;
    this.recorder = new Recorder(clock, sampleEveryMs, emit);
    const processes = new Processes(cluster, this.recorder, emit);
    const timeline = { nowMs: () => clock.nowMs(), at: this.#at };
    const broker = new Broker(scenario, { seed, sampleEveryMs }, timeline, processes, emit);
    const faults = new Faults(cluster, processes, broker, emit);
    const watch = new GroupWatch((then) => this.#at(clock.nowMs(), then));
    const context = {
      clock: timeline,
      seed,
      processes,
      started: faults.started.bind(faults),
      whenAssigned: watch.whenAssigned.bind(watch),
    };
    const deployments = new Map(scenario.pools.map((pool) => [pool.name, new Deployment(pool, context)]));
    this.#stage = { clock: timeline, processes, broker, deployments, faults, watch };
  }

  readonly emit: Emit = (body, atMs = Math.min(this.cluster.clock.nowMs(), this.#endMs)) => {
    if (atMs > this.#endMs || this.#phase === "ended" || this.#phase === "settling") return;
    const event: LabEvent = { atMs: Math.round(atMs * 1000) / 1000, ...body };
    this.audience.event(event);
    this.#stage.watch.see(event);
    if (event.type === "message-dropped") this.#stage.broker.dropped(event);
    this.cluster.programs?.see(event);
    if (this.#drain && event.type === "offsets-sampled" && event.lag === 0 && atMs >= this.#drain.fromMs) {
      this.#drain.lagging.delete(event.group);
      if (this.#drain.lagging.size === 0) this.#at(atMs, () => this.end("completed"));
    }
  };

  begin(): void {
    const { scenario, seed, cluster } = this;
    const stage = this.#stage;
    const { mode, network } = cluster;
    this.emit({ type: "run-started", formatVersion: FORMAT_VERSION, scenario, seed, mode, network: network.kind }, 0);
    stage.broker.start();
    for (const deployment of stage.deployments.values()) deployment.scale(deployment.pool.count, 0, null);

    scenario.timeline.forEach((step, index) => {
      const offsetMs = step.withinMs * seededRandom(seed, "within", index)();
      this.#at(step.atMs + offsetMs, () => {
        if (step.when === null) this.perform(step, index);
        else stage.watch.whenIn(groupsConcerned(step, stage), step.when, () => this.perform(step, index));
      });
    });
    this.#sampleAt(this.#sampleEveryMs);
    if (scenario.standing) return;
    this.#at(scenario.durationMs, () => (scenario.drainMs > 0 ? this.#stopProducers() : this.end("completed")));
  }

  perform(action: Action, step: number): void {
    const atMs = this.cluster.clock.nowMs();
    this.emit({ type: "step-fired", step, targets: perform(action, step, this.#stage) }, atMs);
  }

  /** The number that the next added step gets. */
  get nextStep(): number {
    return this.scenario.timeline.length + this.#addedSteps;
  }

  /** Carries out a step that the scenario does not have. */
  add(action: Action): void {
    const step = this.nextStep;
    this.#addedSteps++;
    this.emit({ type: "step-added", step: { ...action, atMs: this.cluster.clock.nowMs(), withinMs: 0, when: null } });
    this.perform(action, step);
  }

  heal(step: number): void {
    this.#stage.faults.heal(step);
  }

  /** Runs `then` once the coordinator has logged its offsets and counts, or has failed to. */
  sampleCoordinator(then: (sampledMs: number) => void): void {
    const { clock } = this.cluster;
    const { processes } = this.#stage;
    const finish = (sampledMs = clock.nowMs()): void => {
      timeout.cancel();
      processes.awaitingSample.delete(finish);
      then(sampledMs);
    };
    const answers =
      processes.isRunning(COORDINATOR) && !processes.isPaused(COORDINATOR) && !processes.isEnding(COORDINATOR);
    const timeout = clock.at(clock.nowMs() + (answers ? LAST_SAMPLE_TIMEOUT_MS : 0), finish);
    processes.awaitingSample.add(finish);
    processes.tellCoordinator({ do: "sample" });
  }

  end(reason: Ended["reason"], message: string | null = null): void {
    if (this.#phase !== "playing") return;
    this.#phase = "ending";
    const { clock, mode, programs } = this.cluster;
    programs?.closeBooks();
    this.recorder.holdWork();
    this.sampleCoordinator((sampledMs) => {
      this.#endMs = sampledMs;
      if (mode === "sim") this.#settle(reason, message);
      else clock.at(clock.nowMs() + LAST_REPORTS_MS, () => this.#settle(reason, message));
    });
  }

  #settle(reason: Ended["reason"], message: string | null): void {
    const { programs } = this.cluster;
    this.recorder.finish(this.#endMs);
    const settled = ({ events, failure }: Settlement): void => {
      this.#phase = "ending";
      for (const event of events) this.emit(event);
      if (failure === null || reason !== "completed") this.emit({ type: "run-ended", reason, message });
      else this.emit({ type: "run-ended", reason: "program-failed", message: failure });
      this.#phase = "ended";
      this.audience.ended();
    };
    this.#phase = "settling";
    if (programs) programs.settle(settled);
    else settled({ events: [], failure: null });
  }

  /** A timer of the timeline, which lapses when the run ends. */
  readonly #at: Cluster["clock"]["at"] = (timeMs, fire) =>
    this.cluster.clock.at(timeMs, () => {
      if (this.#phase === "playing") fire();
    });

  #sampleAt(timeMs: number): void {
    this.#at(timeMs, () => {
      this.recorder.sample();
      this.#sampleAt(timeMs + this.#sampleEveryMs);
    });
  }

  #stopProducers(): void {
    const { topics, durationMs, drainMs } = this.scenario;
    for (const { name } of topics) this.#stage.broker.changeTopic(name, { rate: 0 });
    const lastBatchMs = this.cluster.clock.nowMs() + Math.max(...topics.map(({ batchEveryMs }) => batchEveryMs));
    const groupIds = [...this.#stage.deployments.values()].flatMap((each) => each.groupIds());
    this.#drain = { lagging: new Set(groupIds), fromMs: lastBatchMs };
    this.#at(durationMs + drainMs, () => this.end("completed"));
  }
}
