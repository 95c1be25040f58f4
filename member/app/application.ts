import { CLIENTS, type ClientProfile, commitsInBackground } from "../../model/clients.ts";
import type { MemberCommand, MemberSpec } from "../../model/control.ts";
import type { CommitFailure, OffsetRange } from "../../model/events.ts";
import type { TopicOffsets } from "../../protocol/messages.ts";
import type { ThreadPorts } from "../broker-client.ts";
import {
  type Callback,
  CLOSE_TIMEOUT_MS,
  type Positions,
  type Run,
  type ToApplication,
  type ToMembership,
} from "../thread-messages.ts";
import { AppThread, type Block, type Task } from "./app-thread.ts";
import { Fetcher } from "./fetcher.ts";
import { HandlerLoop } from "./handler-loop.ts";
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
  readonly #profile: ClientProfile;
  readonly #handlerLoop: HandlerLoop | null = null;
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
      onlyWaits: () => this.#idle && !this.#handlerLoop && !this.#closing,
      fetchCommitted: (partitions) => ports.post({ kind: "fetch-offsets", partitions }),
      fail: (error) => this.#fail(error),
    });
    this.#profile = CLIENTS[spec.client];
    if (this.#profile.heartbeats !== "between-records") return;
    this.#handlerLoop = new HandlerLoop(spec, ports.clock, this.#thread, this.#fetcher, {
      summoned: () => this.#summoned,
      closing: () => this.#closing,
      sendHeartbeat: () => ports.post({ kind: "heartbeat" }),
      run: (available, limitMs) => this.#run(available, limitMs),
      commit: () => this.#commitBatch(),
    });
  }

  start(): void {
    this.#thread.run(this.#main());
  }

  /** SIGTERM. As with a shutdown hook that calls `wakeup()`, what poll handed out is finished first. */
  shutDown(): void {
    this.#closing = true;
    this.#callBack();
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
        this.#callBack();
        return;
      case "heartbeat-ended":
        this.#handlerLoop?.heartbeatEnded(message.outcome);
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
    const { pollsEachRecord } = this.#profile;
    const announce = (run: Run): void => post({ kind: "run", run });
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
      if (this.#handlerLoop) {
        this.#polled(true);
        yield* this.#handlerLoop.turn();
        continue;
      }
      if (clock.nowMs() >= this.#autoCommitAtMs) {
        this.#restartAutoCommit();
        post({ kind: "commit", offsets: this.#fetcher.takePositions(), mode: "auto", timeoutMs: 0 });
      }
      const batch = pollsEachRecord ? this.#fetcher.peek() : this.#fetcher.poll();
      if (pollsEachRecord) this.#fetcher.refill();
      if (batch.length === 0 && !this.#commitOwed) {
        this.#polled(true);
        if (!this.#summoned && !this.#closing) yield this.#autoCommitAtMs;
        continue;
      }

      this.#polled(false);
      // Retrying a commit at once, with nothing to do in between, would only spin.
      if (batch.length === 0) yield* this.#thread.block(this.spec.settings["retry.backoff.ms"]);
      else if (pollsEachRecord) yield* this.#run(batch, Infinity, announce);
      else yield* this.#workload.process(batch, afterEach);
      if (commit !== "auto") yield* this.#commitBatch();
    }

    if (commit === "auto") yield* this.#commit(this.#fetcher.positions(), "client", CLOSE_TIMEOUT_MS);
    yield* this.#attend({ kind: "close" });
    this.ports.exit(this.#error !== null);
  }

  /** The group needs the next poll. Where each record ends in one, a run of them must not go on. */
  #callBack(): void {
    if (this.#profile.pollsEachRecord) this.#thread.interrupt();
    else this.#thread.wake();
  }

  *#run(available: OffsetRange[], limitMs: number, announce?: (run: Run) => void): Task<OffsetRange[]> {
    const commitsEach = this.spec.app.commit === "per-record";
    const done = yield* this.#workload.run(available, commitsEach ? 0 : limitMs, announce);
    this.#fetcher.advance(done);
    if (commitsEach) yield* this.#commitRecord(done[0] as OffsetRange);
    return done;
  }

  #commitBatch(): Task {
    const { app, settings } = this.spec;
    const due = app.commit !== "per-record" || this.#commitOwed;
    this.#commitOwed = false;
    const offsets = due ? this.#fetcher.takePositions() : [];
    if (app.commit === "auto") return this.#commit(offsets, "client", settings["request.timeout.ms"]);
    return this.#commit(offsets, app.commit === "async" ? "async" : "sync");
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
    if (commits) yield* this.#commit(this.#fetcher.positions(partitions), "sync");
    if (partitions.length > 0 && (commits || durationMs > 0)) this.ports.report({ type: "callback-ended", startMs });
    if (name === "revoked" && commitsInBackground(this.spec))
      yield* this.#commit(this.#fetcher.positions(partitions), "client", this.spec.settings["session.timeout.ms"]);
    if (name !== "assigned") this.#fetcher.remove(partitions);
  }

  #commitRecord({ topic, partition, to }: OffsetRange): Task {
    return this.#commit([{ name: topic, partitions: [{ partitionIndex: partition, committedOffset: to }] }], "sync");
  }

  /** A commit that the client makes of its own accord is waited for too, but its failure stays with the client. */
  *#commit(
    offsets: TopicOffsets[] | Positions,
    kind: "sync" | "async" | "client",
    timeoutMs = this.spec.settings["default.api.timeout.ms"],
  ): Task {
    if (Array.isArray(offsets) && offsets.length === 0) return;
    const waits = kind !== "async";
    this.#commitFailure = waits ? undefined : null;
    this.ports.post({ kind: "commit", offsets, mode: waits ? "sync" : "async", timeoutMs });
    while (this.#commitFailure === undefined) yield Infinity;
    if (this.#commitFailure && kind === "sync") this.#commitFailed(this.#commitFailure);
  }

  #commitFailed(failure: CommitFailure): void {
    const policy = this.spec.app.onCommitError;
    if (policy === "retry" && this.spec.app.commit !== "auto") this.#commitOwed = true;
    if (policy === "crash") this.#fail(failure);
  }

  #restartAutoCommit(): void {
    if (this.spec.app.commit !== "auto" || this.#profile.autoCommit !== "in-poll") return;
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
