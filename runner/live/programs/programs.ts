import type { Address } from "../../../ipc/child.ts";
import type { MemberCommand, MemberReport, MemberSpec } from "../../../model/control.ts";
import { COORDINATOR, type EventBody, type LabEvent } from "../../../model/events.ts";
import type { ProcessHandle, ProcessListener, Settlement, UserPrograms } from "../../play/cluster.ts";
import { Custody, PATIENCE_MS } from "./custody.ts";
import { Program, type ProgramContext } from "./program.ts";

const READ_ACKS_EVERY_MS = 100;
/** A program that nothing hinders has joined by then, or never will. */
const JOIN_TIMEOUT_MS = 60_000;
const JOIN_RECHECK_MS = 1_000;
/** The longest wait, after the run, for records that were committed and not yet finished. */
const MAX_SETTLE_MS = 3 * PATIENCE_MS;

/** The members that are the user's own program. The lab sees their acks, and what the coordinator says of them. */
export class Programs implements UserPrograms {
  /** Each name's latest process. */
  readonly #byName = new Map<string, Program>();
  readonly #custodies = new Map<string, Custody>();
  /** The names that started with the run, until a process of that name has joined. */
  readonly #awaited = new Set<string>();
  /** Whom each fault in force is on. */
  readonly #faults = new Map<number, string>();
  /** When each process was last signalled, or had a fault begin or end. */
  readonly #troubledMs = new Map<string, number>();

  constructor(private readonly context: ProgramContext) {}

  start(
    spec: MemberSpec,
    listener: ProcessListener<MemberReport>,
    bootstrap: Promise<Address>,
  ): ProcessHandle<MemberCommand> {
    const { clock, threw } = this.context;
    const { name, settings, startAtMs } = spec;
    const custody = this.#custodies.get(settings["group.id"]) ?? new Custody();
    this.#custodies.set(settings["group.id"], custody);
    const program = new Program(spec, custody, listener, this.context);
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
        if (program?.spec.incarnation === 0 && event.step === null) this.#awaited.add(event.member);
        break;
      case "member-added":
        program?.groups.add(event.group);
        if (program?.hasJoined) this.#awaited.delete(event.member);
        break;
      case "delivered":
        program?.custody.delivered(event.startMs >= program.spec.startAtMs ? program.hands : null, event.ranges);
        break;
      case "offsets-final":
        this.#custodies.get(event.group)?.finalOffsets(event);
        break;
      case "fault-started":
      case "fault-ended":
      case "process-signalled":
        this.#troubledMs.set(event.member, event.atMs);
        if (event.type === "fault-started") this.#faults.set(event.id, event.member);
        if (event.type === "fault-ended") this.#faults.delete(event.id);
    }
  }

  closeBooks(): void {
    for (const program of this.#byName.values()) program.closeBooks(false);
  }

  settle(done: (settlement: Settlement) => void): void {
    const { clock } = this.context;
    const endMs = clock.nowMs();
    const programs = [...this.#byName.values()];
    const worthWaiting = ({ isAlive, custody, hands }: Program): boolean =>
      isAlive && clock.nowMs() < Math.max(endMs, hands.caughtUpMs) + PATIENCE_MS && custody.owed(hands).length > 0;
    const check = (): void => {
      if (clock.nowMs() < endMs + MAX_SETTLE_MS && programs.some(worthWaiting)) {
        clock.at(clock.nowMs() + READ_ACKS_EVERY_MS, check);
        return;
      }
      const absent = programs.find(({ spec }) => this.#awaited.has(spec.name));
      done({
        events: programs.flatMap((program) => this.#inFlight(program, endMs)),
        failure: absent ? this.#absence(absent) : null,
      });
    };
    check();
  }

  /** Lets go of their files. */
  close(): void {
    for (const program of this.#byName.values()) program.closeBooks(true);
  }

  /** A fault only puts the deadline off. */
  #expectJoin(program: Program, dueMs: number): void {
    this.context.clock.at(dueMs, () => {
      if (!program.isAlive || program.hasJoined) return;
      if (this.#hindered(program.spec.name, dueMs - JOIN_TIMEOUT_MS))
        this.#expectJoin(program, dueMs + JOIN_RECHECK_MS);
      else this.context.failed(this.#absence(program));
    });
  }

  #inFlight(program: Program, endMs: number): EventBody[] {
    program.readAcks();
    const { spec, custody, hands, isAlive } = program;
    const hindered = this.#hindered(spec.name, endMs - PATIENCE_MS);
    const undecided = isAlive ? custody.undecided(hands, hindered, endMs, this.context.clock.nowMs()) : [];
    const finished = program.late ?? [];
    if (finished.length + undecided.length === 0) return [];
    return [{ type: "in-flight", member: spec.name, group: spec.settings["group.id"], finished, undecided }];
  }

  #hindered(member: string, sinceMs: number): boolean {
    const hit = new Set(this.#faults.values());
    return [member, COORDINATOR].some((name) => hit.has(name) || (this.#troubledMs.get(name) ?? -Infinity) >= sinceMs);
  }

  #absence(program: Program): string {
    const [other] = program.groups;
    const wanted = `group "${program.spec.settings["group.id"]}"`;
    if (other !== undefined)
      return program.complaint(`never joined ${wanted}, but "${other}": read KAFKA_GROUP_ID, or set group.id`);
    return program.complaint(`never joined ${wanted}${program.isAlive ? "" : " before a step ended it"}`);
  }

  #followAcks(): void {
    const { clock } = this.context;
    clock.at(clock.nowMs() + READ_ACKS_EVERY_MS, () => {
      for (const program of this.#byName.values()) program.readAcks();
      this.#followAcks();
    });
  }
}
