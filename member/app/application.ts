import { CLIENTS, type ClientProfile, commitsInBackground, reportsEverySecondPoll } from "../../model/clients.ts";
import type { MemberCommand, MemberSpec } from "../../model/control.ts";
import type { CommitFailure, OffsetRange } from "../../model/events.ts";
import type { RecordRun } from "../../model/record-run.ts";
import type { AppSpec } from "../../model/scenario.ts";
import type { TopicOffsets } from "../../protocol/messages.ts";
import type { TopicPartitions } from "../../protocol/partitions.ts";
import { type Callback, CLOSE_TIMEOUT_MS, type ToApplication, type ToMembership } from "../thread-messages.ts";
import { AppThread, type Block, type Task } from "./app-thread.ts";
import { CallbackTimes } from "./callback-times.ts";
import { DependencyClient } from "./dependency-client.ts";
import { EachMessageLoop } from "./each-message-loop.ts";
import { Fetcher } from "./fetcher.ts";
import { RecordTimes } from "./record-times.ts";
import { WorkerPool } from "./worker-pool.ts";
import type { WorkerPorts } from "./worker-threads.ts";
import { Workload } from "./workload.ts";

type PollStep = Callback | { kind: "poll-done" };

/** Spring ends its sleep between polls this long before max.poll.interval.ms would pass. */
const POLL_MARGIN_MS = 5_000;
/** The timeout that the application passes to `poll()`. */
const POLL_TIMEOUT_MS = 1_000;

const POLLED_IDLE: ToMembership = { kind: "polled", idle: true };
const POLLED_BUSY: ToMembership = { kind: "polled", idle: false };

interface ApplicationPorts extends WorkerPorts {
  post(message: ToMembership): void;
  block?: Block;
  exit(failed: boolean): void;
}

/** A member's main thread: the usual poll, process and commit loop around a consumer, with its rebalance listener. */
export class Application {
  readonly #thread: AppThread;
  readonly #fetcher: Fetcher;
  readonly #times: RecordTimes;
  readonly #dependency: DependencyClient | null;
  readonly #workload: Workload;
  readonly #workers: WorkerPool | null;
  readonly #callbackTimes: CallbackTimes;
  readonly #reportsPolls: boolean;
  readonly #profile: ClientProfile;
  readonly #eachMessageLoop: EachMessageLoop | null = null;
  /** Whether nothing else in the run has a part in its polls, and none of its requests times out by itself. */
  readonly #dependsOnNobody: boolean;
  #pollRequested = false;
  /** Whether the next poll goes unreported, if it finds records in memory. See `reportsEverySecondPoll`. */
  #skipsNextReport = false;
  #pollStep: PollStep | null = null;
  /** The result of the last synchronous commit. Undefined while that commit is in flight. */
  #commitFailure: CommitFailure | null | undefined = null;
  #commitRetryDue = false;
  #autoCommitAtMs = Infinity;
  #idle = false;
  #closing = false;
  #hasDrained = false;
  #error: string | null = null;

  constructor(
    private readonly spec: MemberSpec,
    private readonly ports: ApplicationPorts,
  ) {
    const { workers } = spec.app;
    // The workers run on this thread's timers, so it must never really block.
    this.#thread = new AppThread(ports.clock, workers ? undefined : ports.block, ports.shortcuts);
    this.#times = new RecordTimes(spec);
    this.#dependency = spec.app.uses === undefined ? null : new DependencyClient(ports);
    this.#workload = new Workload(spec, ports, this.#thread, this.#times, this.#dependency);
    const wake = (): void => this.#thread.wake();
    this.#workers = workers ? new WorkerPool(workers, ports, this.#times, this.#dependency, wake) : null;
    this.#callbackTimes = new CallbackTimes(spec);
    this.#fetcher = new Fetcher(spec, ports, {
      wake,
      fetchCommitted: (partitions) => ports.post({ kind: "fetch-offsets", partitions }),
      fail: (error) => this.#fail(error),
    });
    this.#reportsPolls = spec.reportsPolls === true;
    this.#profile = CLIENTS[spec.client];
    const { settings } = spec;
    this.#dependsOnNobody =
      !this.#dependency &&
      !workers &&
      !spec.reportsPolls &&
      this.#profile.heartbeats !== "between-records" &&
      Math.min(settings["request.timeout.ms"] - settings["fetch.max.wait.ms"], settings["default.api.timeout.ms"]) >= 1;
    if (this.#profile.heartbeats !== "between-records") return;
    this.#eachMessageLoop = new EachMessageLoop(spec, ports.clock, this.#thread, this.#fetcher, {
      pollRequested: () => this.#pollRequested,
      closing: () => this.#closing,
      sendHeartbeat: () => ports.post({ kind: "heartbeat" }),
      run: (available, limitMs) => this.#run(available, limitMs),
      commit: () => this.#commitBatch(),
    });
  }

  /** Whether the thread does nothing but poll, process and commit until a message comes. A simulation then defers it. */
  get isSteady(): boolean {
    return this.#dependsOnNobody && !this.#closing && !this.#commitRetryDue && this.#fetcher.isSteady;
  }

  /** The application does not poll before this time, if no commit takes less than `commitMs`. */
  earliestPollMs(commitMs: number): number {
    return this.ports.clock.nowMs() + this.#workload.leastTimeLeftMs(commitMs);
  }

  get autoCommitAtMs(): number {
    return this.#autoCommitAtMs;
  }

  start(): void {
    this.#thread.run(this.#main());
  }

  /** Handles SIGTERM. As with a shutdown hook that calls `wakeup()`, the current batch is finished first. */
  shutDown(): void {
    this.#closing = true;
    this.#returnToPoll();
  }

  command(command: MemberCommand): void {
    if (command.do === "drift") {
      if (this.#eachMessageLoop) this.#eachMessageLoop.drift(command.period);
      else this.ports.post({ kind: "drift", period: command.period });
      return;
    }
    if (command.do === "stall") this.#thread.stalled = command.stalled;
    else if (command.do === "slow") this.#times.slow(command.record);
    else if (command.do === "throttle") this.#times.throttle(command.cpu, command.untilMs);
    else this.#dependency?.answered(command.waitMs);
    if (!this.#workers || command.do === "stall") this.#thread.interrupt();
  }

  message(message: ToApplication): void {
    switch (message.kind) {
      case "poll-requested":
        this.#pollRequested = true;
        this.#returnToPoll();
        return;
      case "heartbeat-ended":
        this.#eachMessageLoop?.heartbeatEnded(message.outcome);
        break;
      case "callback":
      case "poll-done":
        this.#pollStep = message;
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
    const { clock, post, shortcuts } = this.ports;
    const { commit, idleBetweenPollsMs } = this.spec.app;
    const { pollsEachRecord } = this.#profile;
    const workers = this.#workers;
    const skipsReports = reportsEverySecondPoll(this.spec);
    const announce = (run: RecordRun): void => post({ kind: "run", run });
    const afterEach = commit === "per-record" ? (record: OffsetRange) => this.#commitRecord(record) : null;
    while (clock.nowMs() < this.spec.startAtMs && !this.#closing) yield this.spec.startAtMs;

    // Each iteration is one call of poll().
    while (!this.#closing) {
      if (this.#thread.stalled) {
        this.#polled(false);
        yield* this.#thread.waitWhileStalled();
      }
      this.#reportPoll(false);
      const reported = !(this.#skipsNextReport && this.#fetcher.hasRecords);
      this.#skipsNextReport = skipsReports && reported;
      if (this.#pollRequested) {
        this.#pollRequested = false;
        this.#idle = false;
        yield* this.#runCallbacks({ kind: "poll-started", positions: this.#fetcher.positions(), reported });
        if (this.#closing) break;
      }
      if (this.#eachMessageLoop) {
        this.#polled(true);
        yield* this.#eachMessageLoop.turn();
        continue;
      }
      if (reported && clock.nowMs() >= this.#autoCommitAtMs) {
        this.#restartAutoCommit();
        post({ kind: "commit", offsets: this.#fetcher.positions(), mode: "auto", timeoutMs: 0 });
      }
      let batch = workers ? this.#pollFor(workers) : pollsEachRecord ? this.#fetcher.peek() : this.#fetcher.poll();
      if (pollsEachRecord) this.#fetcher.refill();
      if (batch.length === 0) this.#skipsNextReport = false;
      const workersCommitAtMs = workers?.commitAtMs ?? Infinity;
      if (batch.length === 0 && !this.#commitRetryDue && (!workers || clock.nowMs() < workersCommitAtMs)) {
        this.#polled(true);
        if (shortcuts?.waitForFetch()) continue;
        if (!this.#pollRequested && !this.#closing) yield Math.min(this.#autoCommitAtMs, workersCommitAtMs);
        if (this.#pollRequested && this.#waitsOnlyForFetches) yield* this.#awaitFetch();
        continue;
      }

      if (reported || batch.length === 0) this.#polled(false);
      const polledMs = clock.nowMs();
      // Back off before retrying a commit when there are no records, or the loop would spin.
      if (batch.length === 0 && this.#commitRetryDue) yield* this.#thread.block(this.spec.settings["retry.backoff.ms"]);
      else if (workers) this.#submit(workers, batch);
      else if (pollsEachRecord) batch = yield* this.#run(batch, Infinity, announce);
      else if (afterEach || !this.#workload.processAtOnce(batch)) yield* this.#workload.process(batch, afterEach);
      if (commit !== "auto" && this.#owesCommit(batch, commit)) yield* this.#commitBatch();
      if (idleBetweenPollsMs > 0) yield* this.#sleepBetweenPolls(polledMs);
    }

    if (workers) {
      this.#polled(false);
      yield* workers.drain(null);
      this.#hasDrained = true;
    }
    if (commit === "auto") yield* this.#commit(this.#fetcher.positions(), "client", CLOSE_TIMEOUT_MS);
    yield* this.#runCallbacks({ kind: "close" });
    this.ports.exit(this.#error !== null);
  }

  /** A Java poll returns a whole batch, even if that overfills the queue. A paused consumer gets no records. */
  #pollFor({ room }: WorkerPool): OffsetRange[] {
    return this.#fetcher.poll(room === 0 || this.#profile.pollsEachRecord ? room : undefined);
  }

  #submit(workers: WorkerPool, batch: OffsetRange[]): void {
    workers.submit(batch);
    if (commitsInBackground(this.spec))
      this.ports.post({ kind: "run", run: { startMs: this.ports.clock.nowMs(), recordMs: 0, ranges: batch } });
  }

  /** The offsets that the application's own commits send. */
  #finishedPositions(only?: TopicPartitions): TopicOffsets[] {
    const positions = this.#fetcher.positions(only);
    return this.#workers ? this.#workers.toCommit(positions) : positions;
  }

  /** As in Spring, the sleep ends early for a shutdown, and in time for the next poll. */
  *#sleepBetweenPolls(polledMs: number): Task {
    const { clock } = this.ports;
    const latestMs = polledMs + this.spec.settings["max.poll.interval.ms"] - POLL_MARGIN_MS;
    const untilMs = Math.min(clock.nowMs() + this.spec.app.idleBetweenPollsMs, latestMs);
    while (clock.nowMs() < untilMs && !this.#closing) yield untilMs;
  }

  /** Under KIP-848, nothing but a fetch or a timeout wakes a Java application that waits inside poll. */
  get #waitsOnlyForFetches(): boolean {
    return this.spec.settings["group.protocol"] === "consumer" && !this.#profile.pollsEachRecord;
  }

  /** A member with nothing to fetch waits for one backoff instead. */
  *#awaitFetch(): Task {
    const { clock } = this.ports;
    const fetch = this.#fetcher.lastFetch;
    const waitMs = this.spec.settings[fetch === "in-flight" ? "fetch.max.wait.ms" : "retry.backoff.ms"];
    const untilMs = clock.nowMs() + Math.min(waitMs, POLL_TIMEOUT_MS);
    while (this.#fetcher.lastFetch === fetch && clock.nowMs() < untilMs && !this.#closing) yield untilMs;
  }

  /** Makes the application poll as soon as it can. A client that polls after each record ends its run of records. */
  #returnToPoll(): void {
    if (this.#profile.pollsEachRecord) this.#thread.interrupt();
    else this.#thread.wake();
  }

  *#run(available: OffsetRange[], limitMs: number, announce?: (run: RecordRun) => void): Task<OffsetRange[]> {
    const commitsEach = this.spec.app.commit === "per-record";
    this.#reportPoll(false);
    const done = yield* this.#workload.run(available, commitsEach ? 0 : limitMs, announce);
    this.#fetcher.advance(done);
    if (commitsEach) yield* this.#commitRecord(done[0] as OffsetRange);
    return done;
  }

  /** Whether a commit has to be sent after this batch. A simulation may take care of it instead. */
  #owesCommit(batch: OffsetRange[], commit: AppSpec["commit"]): boolean {
    if (commit === "per-record") return this.#commitRetryDue;
    return !this.ports.shortcuts?.commit(batch, commit === "sync");
  }

  #commitBatch(): Task {
    const { app, settings } = this.spec;
    const due = app.commit !== "per-record" || this.#commitRetryDue;
    this.#commitRetryDue = false;
    const offsets = due ? this.#finishedPositions() : [];
    if (app.commit === "auto") return this.#commit(offsets, "client", settings["request.timeout.ms"]);
    return this.#commit(offsets, app.commit === "async" ? "async" : "sync");
  }

  #polled(idle: boolean): void {
    if (!(idle && this.#idle)) this.ports.post(idle ? POLLED_IDLE : POLLED_BUSY);
    this.#idle = idle;
    this.#reportPoll(idle);
  }

  /** A liveness probe sees every poll, including those that do not restart the client's own timer. */
  #reportPoll(isIdle: boolean): void {
    if (this.#reportsPolls) this.ports.report({ type: "polled", isIdle });
  }

  /** Runs each callback that the background thread asks for, until it sends `poll-done`. */
  *#runCallbacks(opening: ToMembership): Task {
    let step = yield* this.#ask(opening);
    while (step.kind === "callback") {
      yield* this.#callback(step);
      step = yield* this.#ask({ kind: "callback-done" });
    }
  }

  /** Posts a message to the background thread, and waits for the next step. */
  *#ask(message: ToMembership): Task<PollStep> {
    this.#pollStep = null;
    this.ports.post(message);
    while (this.#pollStep === null) yield Infinity;
    return this.#pollStep;
  }

  *#callback({ name, partitions }: Callback): Task {
    const { app } = this.spec;
    const startMs = this.ports.clock.nowMs();
    // By default onPartitionsLost calls onPartitionsRevoked. It does not commit here, since that could only fail.
    const commits = name === "revoked" && app.commitOnRevoke;
    const { durationMs, ...counts } = this.#callbackTimes.begin(name, partitions);
    // A member that is closing has drained already.
    const draining = name === "revoked" && app.rebalanceListener && !this.#hasDrained ? this.#workers : null;
    const takesTime = partitions.length > 0 && (commits || durationMs > 0 || draining !== null);
    this.ports.report({ type: name, partitions, ...counts, ...(takesTime && { takesTime }) });
    // The background thread deals with this poll's report during the callback, so the next poll sends a new one.
    this.#skipsNextReport = false;
    if (name === "assigned") {
      this.#fetcher.add(partitions);
      this.#restartAutoCommit();
    }
    if (draining) yield* draining.drain(partitions);
    if (partitions.length > 0) yield* this.#thread.block(durationMs);
    const offsets = commits ? this.#finishedPositions(partitions) : [];
    if (name !== "assigned") this.#workers?.release(partitions);
    yield* this.#commit(offsets, "sync");
    if (takesTime) this.ports.report({ type: "callback-ended", startMs });
    if (name === "revoked" && commitsInBackground(this.spec))
      yield* this.#commit(this.#fetcher.positions(partitions), "client", this.spec.settings["session.timeout.ms"]);
    if (name !== "assigned") this.#fetcher.remove(partitions);
  }

  *#commitRecord(record: OffsetRange): Task {
    if (this.ports.shortcuts?.commit([record], true)) return;
    const { topic, partition, to } = record;
    yield* this.#commit([{ name: topic, partitions: [{ partitionIndex: partition, committedOffset: to }] }], "sync");
  }

  /**
   * The kind `client` is a commit that the client library makes by itself. The thread waits for it as for `sync`, but
   * the application never sees its failure.
   */
  *#commit(
    offsets: TopicOffsets[],
    kind: "sync" | "async" | "client",
    timeoutMs = this.spec.settings["default.api.timeout.ms"],
  ): Task {
    if (offsets.length === 0) return;
    const waits = kind !== "async";
    this.#commitFailure = waits ? undefined : null;
    this.ports.post({ kind: "commit", offsets, mode: waits ? "sync" : "async", timeoutMs });
    while (this.#commitFailure === undefined) yield Infinity;
    if (this.#commitFailure && kind === "sync") this.#commitFailed(this.#commitFailure);
  }

  #commitFailed(failure: CommitFailure): void {
    const policy = this.spec.app.onCommitError;
    if (policy === "retry" && this.spec.app.commit !== "auto") this.#commitRetryDue = true;
    if (policy === "crash") this.#fail(failure);
  }

  #restartAutoCommit(): void {
    if (this.spec.app.commit !== "auto" || this.#profile.autoCommit !== "in-poll") return;
    // An interval of 0 commits in every poll. It is raised to 1 ms so that virtual time advances.
    this.#autoCommitAtMs = this.ports.clock.nowMs() + Math.max(1, this.spec.settings["auto.commit.interval.ms"]);
  }

  /** Models an exception that ends the poll loop. The consumer is still closed afterwards. */
  #fail(error: string): void {
    if (this.#error === null) this.ports.report({ type: "fatal", error });
    this.#error = error;
    this.#closing = true;
  }
}
