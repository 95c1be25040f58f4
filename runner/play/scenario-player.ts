import type { Decision } from "../../model/controllers.ts";
import { COORDINATOR, type EventBody, FORMAT_VERSION, type LabEvent } from "../../model/events.ts";
import type { Action, Scenario } from "../../model/scenario.ts";
import type { Cluster, Emit, InFlightResult } from "./cluster.ts";
import type { Controller } from "./controllers/controller.ts";
import { controllersOf, sampleIntervalFor } from "./controllers/controllers.ts";
import { CoordinatorProcess } from "./coordinator-process.ts";
import { DelayRecorder } from "./delay-recorder.ts";
import { Dependencies } from "./dependencies.ts";
import { Deployment } from "./deployment.ts";
import { Faults } from "./faults.ts";
import { Firing } from "./firings.ts";
import { GroupWatch } from "./group-watch.ts";
import { Processes } from "./processes.ts";
import { QuietGroups } from "./quiet-groups.ts";
import { Recorder } from "./recorder.ts";
import { groupsConcerned, perform, type StepContext } from "./steps.ts";

const MAX_SAMPLES = 1_000;
const MIN_SAMPLE_EVERY_MS = 250;
const STANDING_SAMPLE_EVERY_MS = 1_000;
/** How long the end of a run waits for the coordinator's last sample. */
const LAST_SAMPLE_TIMEOUT_MS = 2_000;
/** The same for a completed run on a real cluster, which may be moving a leader or the coordinator just then. */
const LAST_KAFKA_SAMPLE_TIMEOUT_MS = 15_000;
/**
 * Each member reports through its own pipe, so a report can arrive after the coordinator's sample that counts its
 * commit.
 */
const LAST_REPORTS_MS = 100;

type RunEnded = Extract<EventBody, { type: "run-ended" }>;

interface RunListener {
  event(event: LabEvent): void;
  /** Called after the last event. The cluster is responsible for ending the processes. */
  ended(): void;
}

/** Plays a scenario on a cluster, live or virtual, from the first process to the last event. */
export class ScenarioPlayer {
  readonly recorder: Recorder;
  readonly #stepContext: StepContext;
  readonly #delays: DelayRecorder;
  readonly #dependencies: Dependencies;
  readonly #quietGroups: QuietGroups;
  readonly #controllers: Controller[];
  readonly #sampleEveryMs: number;
  #phase: "playing" | "ending" | "settling" | "ended" = "playing";
  #addedSteps = 0;
  /** An interruption after the last step still ends `--verify`, which is then no failure of that command. */
  #wasInterrupted = false;
  /** The time of the coordinator's last sample. Later events are not logged. */
  #endMs = Infinity;
  /**
   * Set once the producers have stopped: the groups that still lag, and the earliest time at which a sample without lag
   * counts.
   */
  #drain: { lagging: Set<string>; fromMs: number } | null = null;

  constructor(
    private readonly scenario: Scenario,
    private readonly seed: number,
    private readonly cluster: Cluster,
    private readonly listener: RunListener,
  ) {
    const { clock } = cluster;
    const { emit } = this;
    const longestSampleMs = Math.max(
      scenario.standing ? STANDING_SAMPLE_EVERY_MS : MIN_SAMPLE_EVERY_MS,
      Math.ceil((scenario.durationMs + scenario.drainMs) / MAX_SAMPLES),
    );
    const sampleEveryMs = sampleIntervalFor(scenario, longestSampleMs);
    this.#sampleEveryMs = sampleEveryMs;
    this.#delays = new DelayRecorder(scenario, seed);
    this.recorder = new Recorder(clock, sampleEveryMs, this.#delays, emit);
    this.#dependencies = new Dependencies(scenario.dependencies ?? [], emit);
    const processes = new Processes(cluster, this.recorder, this.#dependencies, emit);
    const timeline = { nowMs: () => clock.nowMs(), at: this.#at };
    const run = { seed, sampleEveryMs, runId: cluster.runId, kafka: cluster.kafka?.spec };
    const coordinator = new CoordinatorProcess(scenario, run, timeline, processes, emit);
    const faults = new Faults(cluster, processes, coordinator, emit);
    const watch = new GroupWatch((then) => this.#at(clock.nowMs(), then));
    this.#quietGroups = new QuietGroups(scenario, (member, period) =>
      processes.tellMember(member, { do: "drift", period }),
    );
    const context = {
      clock: timeline,
      seed,
      assignors: scenario.assignors,
      processes,
      started: faults.started.bind(faults),
      whenAssigned: watch.whenAssigned.bind(watch),
    };
    const deployments = new Map(scenario.pools.map((pool) => [pool.name, new Deployment(pool, context)]));
    this.#stepContext = { clock: timeline, processes, coordinator, deployments, faults, watch };
    this.#controllers = [...deployments.values()].flatMap((deployment) =>
      controllersOf({ clock: timeline, deployment, add: (action, by) => this.add(action, by) }, scenario),
    );
    this.recorder.onPoll = (member, isIdle, atMs) => {
      for (const controller of this.#controllers) controller.polled?.(member, isIdle, atMs);
    };
  }

  readonly emit: Emit = (body, atMs = Math.min(this.cluster.clock.nowMs(), this.#endMs)) => {
    if (atMs > this.#endMs || this.#phase === "ended" || this.#phase === "settling") return;
    const timed: LabEvent = { atMs: Math.round(atMs * 1000) / 1000, ...body };
    const event = this.cluster.programs?.withConsumerNames(timed) ?? timed;
    this.listener.event(event);
    this.#stepContext.watch.see(event);
    this.#delays.producers.see(event);
    this.#quietGroups.see(event);
    for (const controller of this.#controllers) controller.see(event);
    if (event.type === "message-dropped" || event.type === "error-injected")
      this.#stepContext.coordinator.messageTaken(event);
    this.#stepContext.coordinator.trackTopics(event);
    this.cluster.programs?.see(event);
    if (event.type === "assignor-failed") this.#at(atMs, () => this.end("program-failed", event.message));
    this.cluster.kafka?.see(event);
    if (this.#drain && event.type === "offsets-sampled" && event.lag === 0 && atMs >= this.#drain.fromMs) {
      this.#drain.lagging.delete(event.group);
      if (this.#drain.lagging.size === 0) this.#at(atMs, () => this.end("completed"));
    }
  };

  begin(): void {
    const { scenario, seed, cluster } = this;
    const stepContext = this.#stepContext;
    const { mode, network, runId, kafka } = cluster;
    const run = { scenario, seed, mode, network: network.kind, ...(runId && { runId }) };
    this.emit(
      { type: "run-started", formatVersion: FORMAT_VERSION, ...run, ...(kafka && { kafka: kafka.description }) },
      0,
    );
    kafka?.begin(this.emit);
    stepContext.coordinator.start();
    for (const deployment of stepContext.deployments.values()) deployment.scale(deployment.pool.count, 0, null);

    for (const [index, step] of scenario.timeline.entries()) this.#schedule(new Firing(step, index, seed));
    this.#sampleAt(this.#sampleEveryMs);
    if (scenario.standing) return;
    this.#at(scenario.durationMs, () => (scenario.drainMs > 0 ? this.#stopProducers() : this.end("completed")));
  }

  perform(action: Action, step: number, firing?: Firing): void {
    const atMs = this.cluster.clock.nowMs();
    const forMs = firing?.drawLengthMs();
    const drawn = forMs === undefined ? {} : { forMs };
    const targets = perform({ ...action, ...drawn }, step, this.#stepContext, firing);
    this.emit({ type: "step-fired", step, targets, ...drawn }, atMs);
  }

  /** The firings that come due while an earlier one still waits for its `when` are skipped. */
  #schedule(firing: Firing): void {
    const { step, index } = firing;
    const fire = (): void => {
      this.perform(step, index, firing);
      let next = firing.next();
      while (next && step.when !== null && next.atMs <= this.cluster.clock.nowMs()) next = next.next();
      if (next && next.atMs < this.scenario.durationMs) this.#schedule(next);
    };
    this.#at(firing.atMs, () => {
      if (step.when === null) fire();
      else this.#stepContext.watch.whenIn(groupsConcerned(step, this.#stepContext), step.when, fire);
    });
  }

  /** The number that the next added step gets. */
  get nextStep(): number {
    return this.scenario.timeline.length + this.#addedSteps;
  }

  /** Carries out a step that the scenario does not have. */
  add(action: Action, by?: Decision): void {
    const step = this.nextStep;
    this.#addedSteps++;
    const timing = { atMs: this.cluster.clock.nowMs(), withinMs: 0, when: null };
    this.emit({ type: "step-added", step: { ...action, ...timing, ...(by && { by }) } });
    this.perform(action, step);
  }

  heal(step: number): void {
    this.#stepContext.faults.heal(step);
  }

  /** Runs `then` once the coordinator has logged its offsets and counts, or has failed to. */
  sampleCoordinator(then: (sampledMs: number) => void, timeoutMs = LAST_SAMPLE_TIMEOUT_MS): void {
    const { clock } = this.cluster;
    const { processes } = this.#stepContext;
    const finish = (sampledMs = clock.nowMs()): void => {
      timeout.cancel();
      processes.awaitingSample.delete(finish);
      then(sampledMs);
    };
    const answers =
      processes.isRunning(COORDINATOR) && !processes.isPaused(COORDINATOR) && !processes.isEnding(COORDINATOR);
    const timeout = clock.at(clock.nowMs() + (answers ? timeoutMs : 0), finish);
    processes.awaitingSample.add(finish);
    processes.tellCoordinator({ do: "sample" });
  }

  end(reason: RunEnded["reason"], message: string | null = null): void {
    this.#wasInterrupted ||= reason === "interrupted";
    if (this.#phase !== "playing") return;
    this.#phase = "ending";
    const { kafka, programs } = this.cluster;
    if (!kafka) {
      this.#takeLastSample(reason, message);
      return;
    }
    programs?.stopProducing();
    kafka.catchUp(reason !== "completed", (failure) => {
      if (failure !== null && reason === "completed") this.#takeLastSample("lab-failure", failure);
      else this.#takeLastSample(reason, message);
    });
  }

  #takeLastSample(reason: RunEnded["reason"], message: string | null): void {
    const { clock, mode, programs, kafka } = this.cluster;
    const timeoutMs = kafka && reason === "completed" ? LAST_KAFKA_SAMPLE_TIMEOUT_MS : LAST_SAMPLE_TIMEOUT_MS;
    programs?.stopCountingWork();
    this.cluster.catchUp?.();
    this.recorder.holdWork();
    this.sampleCoordinator((sampledMs) => {
      this.#endMs = sampledMs;
      if (mode === "sim") this.#settle(reason, message);
      else clock.at(clock.nowMs() + LAST_REPORTS_MS, () => this.#settle(reason, message));
    }, timeoutMs);
  }

  #settle(reason: RunEnded["reason"], message: string | null): void {
    const { programs } = this.cluster;
    this.recorder.finish(this.#endMs);
    this.#dependencies.sample(this.#endMs);
    const settled = ({ events, failure, isLabFailure }: InFlightResult): void => {
      this.#phase = "ending";
      for (const event of events) this.emit(event);
      if (failure === null || reason !== "completed") this.emit({ type: "run-ended", reason, message });
      else if (this.#wasInterrupted) this.emit({ type: "run-ended", reason: "interrupted", message: failure });
      else this.emit({ type: "run-ended", reason: isLabFailure ? "lab-failure" : "program-failed", message: failure });
      this.#phase = "ended";
      this.listener.ended();
    };
    this.#phase = "settling";
    if (programs) programs.settle(reason === "completed", settled);
    else settled({ events: [], failure: null });
  }

  /** Sets a timer that does not fire once the run has begun to end. */
  readonly #at: Cluster["clock"]["at"] = (timeMs, fire) =>
    this.cluster.clock.at(timeMs, () => {
      if (this.#phase === "playing") fire();
    });

  #sampleAt(timeMs: number): void {
    this.#at(timeMs, () => {
      // The coordinator samples its offsets right after this timer, so that sample is up to date too.
      this.recorder.sample(this.cluster.catchUpForSample?.());
      this.#dependencies.sample(this.cluster.clock.nowMs());
      this.#sampleAt(timeMs + this.#sampleEveryMs);
    });
  }

  #stopProducers(): void {
    const { topics, durationMs, drainMs } = this.scenario;
    for (const { name } of topics) this.#stepContext.coordinator.changeTopic(name, { rate: 0 });
    this.cluster.programs?.stopProducing();
    const lastBatchMs = this.cluster.clock.nowMs() + Math.max(...topics.map(({ batchEveryMs }) => batchEveryMs));
    const groupIds = [...this.#stepContext.deployments.values()].flatMap((each) => each.groupIds());
    this.#drain = { lagging: new Set(groupIds), fromMs: lastBatchMs };
    this.#at(durationMs + drainMs, () => this.end("completed"));
  }
}
