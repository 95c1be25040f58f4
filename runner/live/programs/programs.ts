import type { Address } from "../../../ipc/child.ts";
import type { BatchProduced, MemberCommand, MemberReport, MemberSpec } from "../../../model/control.ts";
import { COORDINATOR, type LabEvent } from "../../../model/events.ts";
import type { InFlightResult, ProcessHandle, ProcessListener, UserPrograms } from "../../play/cluster.ts";
import { ConsumerNames } from "./consumer-names.ts";
import type { HelperCommands } from "./helper-commands.ts";
import { CATCH_UP_TIMEOUT_MS } from "./in-flight-records.ts";
import type { LossCheck, WrittenTopics } from "./loss-check.ts";
import { Program, type ProgramContext } from "./program.ts";

const READ_EVERY_MS = 100;
/** A program that is under no fault and has not joined its group after this time fails the run. */
const JOIN_TIMEOUT_MS = 60_000;
const JOIN_RECHECK_MS = 1_000;
/** A program that never joined is not blamed if the start of its container took more than this share of the run. */
const SLOW_START_SHARE = 0.25;
/** The longest wait, after the run, for records that were committed and not yet finished. */
const MAX_SETTLE_MS = 3 * CATCH_UP_TIMEOUT_MS;
/** By default, Kafka aborts a transaction after 60 s, and looks for such transactions every 10 s. */
const MAX_TRANSACTION_WAIT_MS = 75_000;
const UNREAD_MESSAGE = "The lab could not read the program's topics to their end, so it cannot tell what was lost.";

function slowStartMessage({ spec, startDelayMs }: Program): string {
  return `The container engine spent ${(startDelayMs / 1000).toFixed(1)} s on starting ${spec.name}, and the run ended before it had joined. Lengthen the run.`;
}

/** The members that are the user's own program. The lab sees what they finish, and what the coordinator says of them. */
export class Programs implements UserPrograms {
  /** Each name's latest process. */
  readonly #byName = new Map<string, Program>();
  readonly #consumerNames = new ConsumerNames();
  /** The members that started with the run and have not joined their group yet. */
  readonly #notYetJoined = new Set<string>();
  readonly #unobservedGroups = new Set<string>();
  /** The member that each active fault is on, by the fault's id. */
  readonly #faults = new Map<number, string>();
  /** When each process was last signalled, or had a fault begin or end. */
  readonly #lastFaultMs = new Map<string, number>();

  constructor(
    private readonly context: ProgramContext,
    private readonly lossCheck: LossCheck,
    private readonly helpers: HelperCommands,
    /** Set on a real cluster. The lab's coordinator reports each batch before it stores it. */
    private readonly written?: WrittenTopics,
  ) {}

  get loopbackAlias(): string | null {
    return this.context.launcher.loopbackAlias;
  }

  start(
    spec: MemberSpec,
    listener: ProcessListener<MemberReport>,
    bootstrap: Promise<Address>,
  ): ProcessHandle<MemberCommand> {
    const { clock, threw } = this.context;
    const { name, startAtMs } = spec;
    const program = new Program(spec, this.lossCheck.track(spec, listener), listener, this.context);
    if (this.#byName.size === 0) this.#followWork();
    this.#byName.set(name, program);
    bootstrap.catch(threw);
    clock.at(startAtMs, () => void bootstrap.then((address) => program.launch(address)).catch(threw));
    this.#expectJoin(program, startAtMs + JOIN_TIMEOUT_MS);
    return { signal: (signal) => program.signal(signal), command: () => {} };
  }

  withConsumerNames(event: LabEvent): LabEvent {
    return this.#consumerNames.name(event);
  }

  see(event: LabEvent): void {
    const program = "member" in event ? this.#byName.get(event.member ?? "") : undefined;
    this.lossCheck.see(event);
    switch (event.type) {
      case "process-started":
        if (program?.spec.incarnation === 0 && event.step === null) this.#notYetJoined.add(event.member);
        break;
      case "member-added":
        program?.groups.add(event.group);
        if (program?.hasJoined) this.#notYetJoined.delete(event.member);
        break;
      case "group-unobserved":
        this.#unobservedGroups.add(event.group);
        break;
      case "fault-started":
      case "fault-ended":
      case "process-signalled":
        this.#lastFaultMs.set(event.member, event.atMs);
        if (event.type === "fault-started") this.#faults.set(event.id, event.member);
        if (event.type === "fault-ended") this.#faults.delete(event.id);
    }
  }

  produced(batch: BatchProduced, atMs: number): void {
    this.lossCheck.produced(batch, atMs);
  }

  stopProducing(): void {
    this.helpers.stopFeed();
  }

  stopCountingWork(): void {
    this.stopProducing();
    for (const work of this.lossCheck.processes) work.stopCounting();
  }

  settle(completed: boolean, done: (result: InFlightResult) => void): void {
    const { lossCheck, helpers, written } = this;
    const { clock } = this.context;
    const endMs = clock.nowMs();
    const verifies = helpers.verifies && completed;
    const finish = (verifyFailure: string | null, isRead = true): void => {
      const absent = [...this.#byName.values()].find(
        (each) => this.#notYetJoined.has(each.spec.name) && !this.#isUnobserved(each),
      );
      const verify = verifies && verifyFailure === null ? "succeeded" : helpers.verifies ? "failed" : null;
      const underFault = (member: string): boolean => this.#underFault(member, endMs - CATCH_UP_TIMEOUT_MS);
      const startedSlowly = absent && absent.startDelayMs > endMs * SLOW_START_SHARE;
      const events = lossCheck.finalEvents(endMs, verify, underFault, isRead ? (written?.uncommitted() ?? []) : null);
      if (!isRead) {
        done({ events, failure: UNREAD_MESSAGE, isLabFailure: true });
        return;
      }
      done({
        events,
        failure: startedSlowly ? slowStartMessage(absent) : absent ? this.#neverJoinedMessage(absent) : verifyFailure,
        isLabFailure: startedSlowly,
      });
    };
    const readToEnd = (verifyFailure: string | null): void => {
      if (written) written.catchUp().then((isRead) => finish(verifyFailure, isRead));
      else finish(verifyFailure);
    };
    const awaitsTransaction = (): boolean =>
      completed &&
      !helpers.isInterrupted &&
      clock.nowMs() < endMs + MAX_TRANSACTION_WAIT_MS &&
      lossCheck.awaitsTransaction(written?.uncommitted() ?? []);
    const check = (): void => {
      if (awaitsTransaction() || (clock.nowMs() < endMs + MAX_SETTLE_MS && lossCheck.isWorthWaiting(endMs, verifies)))
        clock.at(clock.nowMs() + READ_EVERY_MS, check);
      else if (verifies) helpers.verify((line) => lossCheck.verifiedLine(line)).then(readToEnd);
      else readToEnd(null);
    };
    check();
  }

  /** Closes the acks files. */
  close(): void {
    for (const work of this.lossCheck.processes) work.read(true);
  }

  /** Fails the run if the program has not joined by `dueMs`. A fault or a slow start postpones the deadline. */
  #expectJoin(program: Program, dueMs: number): void {
    this.context.clock.at(dueMs, () => {
      if (!program.work.isAlive || program.hasJoined || this.#isUnobserved(program)) return;
      const sinceMs = dueMs - JOIN_TIMEOUT_MS;
      if (program.spec.startAtMs + program.startDelayMs > sinceMs || this.#underFault(program.spec.name, sinceMs))
        this.#expectJoin(program, dueMs + JOIN_RECHECK_MS);
      else this.context.failed(this.#neverJoinedMessage(program));
    });
  }

  /** The gateway cannot tell which programs have joined a group of the Streams protocol. */
  #isUnobserved({ spec }: Program): boolean {
    return this.#unobservedGroups.has(spec.settings["group.id"]);
  }

  #underFault(member: string, sinceMs: number): boolean {
    const hit = new Set(this.#faults.values());
    return [member, COORDINATOR].some((name) => hit.has(name) || (this.#lastFaultMs.get(name) ?? -Infinity) >= sinceMs);
  }

  #neverJoinedMessage(program: Program): string {
    const [other] = program.groups;
    const wanted = `group "${program.spec.settings["group.id"]}"`;
    if (other !== undefined)
      return program.failureMessage(
        `never joined ${wanted}, but "${other}": set the pool's group.id to that, or pass the id on with --env 'NAME={group.id}'`,
      );
    const produced = this.lossCheck.topicsProducedBy(program.spec.name).join(", ");
    if (produced !== "")
      return program.failureMessage(
        `never joined ${wanted}, and only produced to ${produced}: remove a producer's pool, and give its command to --feed`,
      );
    return program.failureMessage(`never joined ${wanted}${program.work.isAlive ? "" : " before a step ended it"}`);
  }

  #followWork(): void {
    const { clock } = this.context;
    clock.at(clock.nowMs() + READ_EVERY_MS, () => {
      for (const work of this.lossCheck.processes) if (work.isAlive || work.hasUnreadLines) work.read();
      this.#followWork();
    });
  }
}
