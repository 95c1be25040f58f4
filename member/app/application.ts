import type { MemberCommand, MemberSpec } from "../../protocol/control.ts";
import type { CommitFailure, OffsetRange } from "../../protocol/events.ts";
import type { TopicOffsets } from "../../protocol/messages.ts";
import type { ThreadPorts } from "../broker-client.ts";
import { type Callback, CLOSE_TIMEOUT_MS, type ToApplication, type ToMembership } from "../thread-messages.ts";
import { AppThread, type Block, type Task } from "./app-thread.ts";
import { Fetcher } from "./fetcher.ts";
import { Workload } from "./workload.ts";

export interface ApplicationPorts extends ThreadPorts {
  post(message: ToMembership): void;
  block?: Block;
  exit(failed: boolean): void;
}

/** A member's main thread: the usual poll, process and commit loop around a consumer, with its rebalance listener. */
export class Application {
  readonly #thread: AppThread;
  readonly #fetcher: Fetcher;
  readonly #workload: Workload;
  #summoned = false;
  #order: Callback | { kind: "dismiss" } | null = null;
  /** Undefined while a synchronous commit is out. */
  #commitFailure: CommitFailure | null | undefined = null;
  #commitOwed = false;
  #autoCommitAtMs = Infinity;
  #idle = false;
  #closing = false;
  #error: string | null = null;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ApplicationPorts,
  ) {
    this.#thread = new AppThread(ports.clock, ports.block);
    this.#workload = new Workload(spec, ports, this.#thread);
    this.#fetcher = new Fetcher(spec, ports, {
      wake: () => this.#thread.wake(),
      fetchCommitted: (partitions) => ports.post({ kind: "fetch-offsets", partitions }),
      fail: (error) => this.#fail(error),
    });
  }

  start(): void {
    this.#thread.run(this.#main());
  }

  /** SIGTERM. As with a shutdown hook that calls `wakeup()`, the batch in hand is finished first. */
  shutDown(): void {
    this.#closing = true;
    this.#thread.wake();
  }

  command(command: MemberCommand): void {
    if (command.do === "stall") this.#thread.stalled = command.stalled;
    else this.#workload.degraded = command.record;
    this.#thread.interrupt();
  }

  message(message: ToApplication): void {
    switch (message.kind) {
      case "summon":
        this.#summoned = true;
        break;
      case "callback":
      case "dismiss":
        this.#order = message;
        break;
      case "stop-fetching":
        this.#fetcher.stop(message.partitions);
        this.ports.report({ type: "fetching-stopped", partitions: message.partitions });
        break;
      case "sync-commit-ended":
        this.#commitFailure = message.failure;
        break;
      case "async-commit-failed":
        this.#commitFailed("CommitFailedException");
        break;
      case "auto-commit-deferred":
        this.#autoCommitAtMs = this.ports.clock.nowMs() + this.spec.settings["retry.backoff.ms"];
        break;
      case "offsets":
        this.#fetcher.takeCommitted(message.topics);
        break;
      case "fatal":
        this.#fail(message.error);
    }
    this.#thread.wake();
  }

  *#main(): Task {
    const { clock, post } = this.ports;
    const { commit } = this.spec.app;
    const afterEach = commit === "per-record" ? (record: OffsetRange) => this.#commitRecord(record) : null;
    while (clock.nowMs() < this.spec.startAtMs && !this.#closing) yield this.spec.startAtMs;

    // Each turn is one pass through poll().
    while (!this.#closing) {
      if (this.#thread.stalled) {
        this.#polled(false);
        yield* this.#thread.sitOutStall();
      }
      if (this.#summoned) {
        this.#summoned = false;
        this.#idle = false;
        yield* this.#attend({ kind: "attend", positions: this.#fetcher.positions() });
        if (this.#closing) break;
      }
      if (clock.nowMs() >= this.#autoCommitAtMs) {
        this.#restartAutoCommit();
        post({ kind: "commit", offsets: this.#fetcher.positions(), mode: "auto", timeoutMs: 0 });
      }
      const batch = this.#fetcher.poll();
      if (batch.length === 0 && !this.#commitOwed) {
        this.#polled(true);
        if (!this.#summoned && !this.#closing) yield this.#autoCommitAtMs;
        continue;
      }

      this.#polled(false);
      if (batch.length > 0) yield* this.#workload.process(batch, afterEach);
      // Retrying a commit at once, with nothing to do in between, would only spin.
      else yield* this.#thread.block(this.spec.settings["retry.backoff.ms"]);
      const owed = this.#commitOwed;
      this.#commitOwed = false;
      if (commit === "async") post({ kind: "commit", offsets: this.#fetcher.positions(), mode: "async", timeoutMs: 0 });
      else if (commit === "sync" || owed) this.#commitFailed(yield* this.#commitSync(this.#fetcher.positions()));
    }

    if (commit === "auto") yield* this.#commitSync(this.#fetcher.positions(), CLOSE_TIMEOUT_MS);
    yield* this.#attend({ kind: "close" });
    this.ports.exit(this.#error !== null);
  }

  #polled(idle: boolean): void {
    if (!(idle && this.#idle)) this.ports.post({ kind: "polled", idle });
    this.#idle = idle;
  }

  /** Lends this thread to the group protocol, which runs its callbacks on it. */
  *#attend(opening: ToMembership): Task {
    for (let message = opening; ; message = { kind: "callback-done" }) {
      this.#order = null;
      this.ports.post(message);
      let order = this.#takeOrder();
      for (; !order; order = this.#takeOrder()) yield Infinity;
      if (order.kind === "dismiss") return;
      yield* this.#callback(order);
    }
  }

  #takeOrder(): Callback | { kind: "dismiss" } | null {
    return this.#order;
  }

  *#callback({ name, partitions }: Callback): Task {
    const { app } = this.spec;
    const startMs = this.ports.clock.nowMs();
    this.ports.report({ type: name, partitions });
    if (name === "assigned") {
      this.#fetcher.add(partitions);
      this.#restartAutoCommit();
    }
    // onPartitionsLost falls back on onPartitionsRevoked, but a commit there could only fail.
    const commits = name === "revoked" && app.commitOnRevoke;
    const durationMs = name === "assigned" ? app.onAssignMs : app.onRevokeMs;
    if (partitions.length > 0) yield* this.#thread.block(durationMs);
    if (commits) this.#commitFailed(yield* this.#commitSync(this.#fetcher.positions(partitions)));
    if (name !== "assigned") this.#fetcher.remove(partitions);
    if (partitions.length > 0 && (commits || durationMs > 0)) this.ports.report({ type: "callback-ended", startMs });
  }

  *#commitRecord({ topic, partition, to }: OffsetRange): Task {
    const offsets = [{ name: topic, partitions: [{ partitionIndex: partition, committedOffset: to }] }];
    this.#commitFailed(yield* this.#commitSync(offsets));
  }

  *#commitSync(
    offsets: TopicOffsets[],
    timeoutMs = this.spec.settings["default.api.timeout.ms"],
  ): Task<CommitFailure | null> {
    if (offsets.length === 0) return null;
    this.#commitFailure = undefined;
    this.ports.post({ kind: "commit", offsets, mode: "sync", timeoutMs });
    while (this.#commitFailure === undefined) yield Infinity;
    return this.#commitFailure;
  }

  #commitFailed(failure: CommitFailure | null): void {
    if (failure === null) return;
    const policy = this.spec.app.onCommitError;
    if (policy === "retry" && this.spec.app.commit !== "auto") this.#commitOwed = true;
    if (policy === "crash") this.#fail(failure);
  }

  #restartAutoCommit(): void {
    if (this.spec.app.commit !== "auto") return;
    // An interval of 0 means every poll, not a loop that never lets time pass.
    this.#autoCommitAtMs = this.ports.clock.nowMs() + Math.max(1, this.spec.settings["auto.commit.interval.ms"]);
  }

  /** An exception leaves the loop, and the consumer is closed on the way out. */
  #fail(error: string): void {
    if (this.#error === null) this.ports.report({ type: "fatal", error });
    this.#error = error;
    this.#closing = true;
  }
}
