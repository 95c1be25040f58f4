// Follows the topics that users' programs write on a real cluster, and gives the loss check what it finds there.
import type { KafkaClient } from "../../gateway/client/kafka-client.ts";
import type { BatchAppended, BatchProduced } from "../../model/control.ts";
import { doneTopicsOf, type Scenario } from "../../model/scenario.ts";
import type { Clock } from "../../ports/ports.ts";
import { BadFrame } from "../../protocol/wire/limits.ts";
import { LabFailure } from "../../util/failures.ts";
import type { LossCheck, WrittenTopics } from "../live/programs/loss-check.ts";
import { CommittedOutput } from "./committed-output.ts";
import { TopicReader } from "./topic-reader.ts";

/** Longer than a cluster takes to replace a killed broker as a leader. */
const CATCH_UP_TIMEOUT_MS = 30_000;

interface ProgramTopicsContext {
  kafka: KafkaClient;
  clock: Clock;
  runId: string;
  lossCheck: LossCheck;
  failed(error: unknown): void;
}

export class ProgramTopics implements WrittenTopics {
  readonly #topics: Set<string>;
  readonly #output: CommittedOutput;
  readonly #reader: TopicReader;
  readonly #waiting = new Set<() => void>();
  #readUntilMs = -Infinity;
  #isStopped = false;

  constructor(
    scenario: Scenario,
    private readonly context: ProgramTopicsContext,
  ) {
    const { kafka, clock, runId, lossCheck } = context;
    const keyed = scenario.topics.flatMap(({ name, id }) => (id === "key" ? [name] : []));
    const needed = new Set([...keyed, ...doneTopicsOf(scenario)]);
    this.#topics = new Set(needed);
    this.#output = new CommittedOutput(scenario.topics, doneTopicsOf(scenario), runId, clock, lossCheck);
    if (keyed.length > 0) lossCheck.keysKnownUntil(-Infinity);
    this.#reader = new TopicReader(kafka, clock, {
      topics: () => [...this.#topics],
      batch: (topic, partition, batch) => this.#output.add(topic, partition, batch),
      missed: (topic, partition) => {
        if (needed.has(topic))
          throw new LabFailure(`Records of ${topic}-${partition} were deleted before the lab had read them.`);
      },
      readUntil: (timeMs) => {
        this.#readUntilMs = timeMs;
        if (keyed.length > 0) lossCheck.keysKnownUntil(timeMs);
        this.#output.releaseUntil(timeMs);
        for (const check of this.#waiting) check();
      },
    });
  }

  start(): void {
    this.#reader.run().catch((error) => {
      const isUnreadable = error instanceof BadFrame;
      this.context.failed(
        isUnreadable ? new LabFailure(`The lab cannot read a program's records. ${error.message}`) : error,
      );
      this.stop();
    });
  }

  /** Also reads this topic, in order to know which of its offsets are transaction markers or aborted records. */
  follow(topic: string): void {
    this.#topics.add(topic);
  }

  appended(batch: BatchAppended): void {
    this.#output.appended(batch);
  }

  uncommitted(): Pick<BatchProduced, "ids" | "texts">[] {
    return this.#output.uncommitted();
  }

  catchUp(): Promise<boolean> {
    const { clock } = this.context;
    const askedMs = clock.nowMs();
    this.#reader.refresh();
    return new Promise((resolve) => {
      /** Batches that were in the log when this was asked count as committed when they were read, which is later. */
      let readMs = Infinity;
      const finish = (isRead: boolean): void => {
        timer.cancel();
        this.#waiting.delete(check);
        resolve(isRead);
      };
      const check = (): void => {
        if (this.#readUntilMs >= askedMs) readMs = Math.min(readMs, clock.nowMs());
        if (this.#isStopped || (readMs < Infinity && !this.#output.holdsFrom(readMs))) finish(!this.#isStopped);
      };
      const timer = clock.at(askedMs + CATCH_UP_TIMEOUT_MS, () => finish(false));
      this.#waiting.add(check);
      check();
    });
  }

  stop(): void {
    this.#isStopped = true;
    this.#reader.stop();
    for (const check of this.#waiting) check();
  }
}
