import type { Address } from "../../../ipc/child.ts";
import type { MemberCommand, MemberReport, MemberSpec } from "../../../model/control.ts";
import { COORDINATOR, type EventBody, type LabEvent } from "../../../model/events.ts";
import type { InFlightResult, ProcessHandle, ProcessListener, UserPrograms } from "../../play/cluster.ts";
import { CATCH_UP_TIMEOUT_MS, InFlightRecords } from "./in-flight-records.ts";
import { Program, type ProgramContext } from "./program.ts";

const READ_ACKS_EVERY_MS = 100;
/** A program that is under no fault and has not joined its group after this time fails the run. */
const JOIN_TIMEOUT_MS = 60_000;
const JOIN_RECHECK_MS = 1_000;
/** The longest wait, after the run, for records that were committed and not yet finished. */
const MAX_SETTLE_MS = 3 * CATCH_UP_TIMEOUT_MS;

/** The members that are the user's own program. The lab sees their acks, and what the coordinator says of them. */
export class Programs implements UserPrograms {
  /** Each name's latest process. */
  readonly #byName = new Map<string, Program>();
  readonly #inFlightByGroup = new Map<string, InFlightRecords>();
  /** The members that started with the run and have not joined their group yet. */
  readonly #notYetJoined = new Set<string>();
  /** The member that each active fault is on, by the fault's id. */
  readonly #faults = new Map<number, string>();
  /** When each process was last signalled, or had a fault begin or end. */
  readonly #lastFaultMs = new Map<string, number>();

  constructor(private readonly context: ProgramContext) {}

  start(
    spec: MemberSpec,
    listener: ProcessListener<MemberReport>,
    bootstrap: Promise<Address>,
  ): ProcessHandle<MemberCommand> {
    const { clock, threw } = this.context;
    const { name, settings, startAtMs } = spec;
    const inFlight = this.#inFlightByGroup.get(settings["group.id"]) ?? new InFlightRecords();
    this.#inFlightByGroup.set(settings["group.id"], inFlight);
    const program = new Program(spec, inFlight, listener, this.context);
    if (this.#byName.size === 0) this.#followAcks();
    this.#byName.set(name, program);
    bootstrap.catch(threw);
    clock.at(startAtMs, () => void bootstrap.then((address) => program.launch(address)).catch(threw));
    this.#expectJoin(program, startAtMs + JOIN_TIMEOUT_MS);
    return { signal: (signal) => program.signal(signal), command: () => {} };
  }

  see(event: LabEvent): void {
    const program = "member" in event ? this.#byName.get(event.member ?? "") : undefined;
    switch (event.type) {
      case "process-started":
        if (program?.spec.incarnation === 0 && event.step === null) this.#notYetJoined.add(event.member);
        break;
      case "member-added":
        program?.groups.add(event.group);
        if (program?.hasJoined) this.#notYetJoined.delete(event.member);
        break;
      case "delivered":
        program?.inFlight.delivered(event.startMs >= program.spec.startAtMs ? program.records : null, event.ranges);
        break;
      case "offsets-final":
        this.#inFlightByGroup.get(event.group)?.finalOffsets(event);
        break;
      case "fault-started":
      case "fault-ended":
      case "process-signalled":
        this.#lastFaultMs.set(event.member, event.atMs);
        if (event.type === "fault-started") this.#faults.set(event.id, event.member);
        if (event.type === "fault-ended") this.#faults.delete(event.id);
    }
  }

  stopCountingWork(): void {
    for (const program of this.#byName.values()) program.stopCountingWork(false);
  }

  settle(done: (result: InFlightResult) => void): void {
    const { clock } = this.context;
    const endMs = clock.nowMs();
    const programs = [...this.#byName.values()];
    const worthWaiting = ({ isAlive, inFlight, records }: Program): boolean =>
      isAlive &&
      clock.nowMs() < Math.max(endMs, records.caughtUpMs) + CATCH_UP_TIMEOUT_MS &&
      inFlight.committedUnfinished(records).length > 0;
    const check = (): void => {
      if (clock.nowMs() < endMs + MAX_SETTLE_MS && programs.some(worthWaiting)) {
        clock.at(clock.nowMs() + READ_ACKS_EVERY_MS, check);
        return;
      }
      const absent = programs.find(({ spec }) => this.#notYetJoined.has(spec.name));
      done({
        events: programs.flatMap((program) => this.#inFlightEvents(program, endMs)),
        failure: absent ? this.#neverJoinedMessage(absent) : null,
      });
    };
    check();
  }

  /** Closes the acks files. */
  close(): void {
    for (const program of this.#byName.values()) program.stopCountingWork(true);
  }

  /** Fails the run if the program has not joined by `dueMs`. A fault postpones the deadline. */
  #expectJoin(program: Program, dueMs: number): void {
    this.context.clock.at(dueMs, () => {
      if (!program.isAlive || program.hasJoined) return;
      if (this.#underFault(program.spec.name, dueMs - JOIN_TIMEOUT_MS))
        this.#expectJoin(program, dueMs + JOIN_RECHECK_MS);
      else this.context.failed(this.#neverJoinedMessage(program));
    });
  }

  #inFlightEvents(program: Program, endMs: number): EventBody[] {
    program.readAcks();
    const { spec, inFlight, records, isAlive } = program;
    const underFault = this.#underFault(spec.name, endMs - CATCH_UP_TIMEOUT_MS);
    const undecided = isAlive ? inFlight.undecided(records, underFault, endMs, this.context.clock.nowMs()) : [];
    const finished = program.finishedAfterEnd ?? [];
    if (finished.length + undecided.length === 0) return [];
    return [{ type: "in-flight", member: spec.name, group: spec.settings["group.id"], finished, undecided }];
  }

  #underFault(member: string, sinceMs: number): boolean {
    const hit = new Set(this.#faults.values());
    return [member, COORDINATOR].some((name) => hit.has(name) || (this.#lastFaultMs.get(name) ?? -Infinity) >= sinceMs);
  }

  #neverJoinedMessage(program: Program): string {
    const [other] = program.groups;
    const wanted = `group "${program.spec.settings["group.id"]}"`;
    if (other !== undefined)
      return program.failureMessage(`never joined ${wanted}, but "${other}": read KAFKA_GROUP_ID, or set group.id`);
    return program.failureMessage(`never joined ${wanted}${program.isAlive ? "" : " before a step ended it"}`);
  }

  #followAcks(): void {
    const { clock } = this.context;
    clock.at(clock.nowMs() + READ_ACKS_EVERY_MS, () => {
      for (const program of this.#byName.values()) program.readAcks();
      this.#followAcks();
    });
  }
}
