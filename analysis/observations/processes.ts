import type { Decision } from "../../model/controllers.ts";
import { COORDINATOR, type EventOf, type LabEvent, type MemberEvent } from "../../model/events.ts";
import { type AnyFault, FAULTS } from "../../model/faults.ts";
import {
  type ClientName,
  isRequestFault,
  type RequestFault,
  type Scenario,
  sameMessage,
} from "../../model/scenario.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { append, groupBy, highest } from "../../util/collections.ts";
import { type Source, sourceOf } from "./sources.ts";

/**
 * A fault that the timeline applied to a member. A signal never ends. The count of a `drop` or a `refuse` is what it
 * really took, and a `refuse` lasts from its first refusal to its last.
 */
export interface FaultSpan {
  member: string;
  step: number | null;
  fault: AnyFault;
  startMs: number;
  /** Infinity if it lasted to the end. */
  endMs: number;
  /** Set for a signal that came from a controller's step. */
  controller?: Decision["controller"];
}

type ProcessEvent = EventOf<MemberEvent["type"] | "slow-batch">;

/** One member process, from its start to its exit. A name can have several, one after another. */
export interface MemberProcess {
  member: string;
  pool: string;
  group: string;
  client: ClientName;
  source: Source;
  topics: string[];
  settings: ConsumerSettings;
  /** The step that started it; null for the initial processes and for a restart after a crash. */
  step: number | null;
  /** How many processes had this name before it. */
  incarnation: number;
  startMs: number;
  /** When it was killed or exited; Infinity if it outlived the run. */
  endMs: number;
  failed: boolean;
  signals: FaultSpan[];
  events: ProcessEvent[];
  /** Each time that it entered the group under a new member id. */
  admissions: Admission[];
}

export interface Admission {
  proc: MemberProcess | null;
  atMs: number;
  /** It holds the timeouts that the member had from then on. */
  info: EventOf<"member-added">;
}

const PROCESS_EVENTS = new Set<LabEvent["type"]>([
  "joining",
  "assigned",
  "revoked",
  "lost",
  "callback-ended",
  "drain-started",
  "drain-ended",
  "fetching-stopped",
  "positioned",
  "poll-expired",
  "join-refused",
  "fenced",
  "commit-failed",
  "disconnected",
  "fatal",
  "slow-batch",
] satisfies ProcessEvent["type"][]);

/** When each `drop` and `refuse` took its messages, by the id of its fault. */
function timesTaken(events: LabEvent[]): Map<number, number[]> {
  const times = new Map<number, number[]>();
  const active = new Map<number, RequestFault & { member: string }>();
  for (const event of events) {
    if (event.type === "fault-started" && isRequestFault(event.fault))
      active.set(event.id, { ...event.fault, member: event.member });
    else if (event.type === "fault-ended") active.delete(event.id);
    else if (event.type === "message-dropped" || event.type === "error-injected") {
      const [id, fault] = [...active].find(([, each]) => sameMessage(each, event)) ?? [];
      if (id === undefined) continue;
      append(times, id, event.atMs);
      if (times.get(id)?.length === fault?.count) active.delete(id);
    }
  }
  return times;
}

/** Finds the process that a name, a member id, a fault or a member's event belongs to. */
export class ProcessIndex {
  readonly all: MemberProcess[] = [];
  readonly faults: FaultSpan[] = [];
  readonly #byName = new Map<string, MemberProcess[]>();
  readonly #faultsByName = new Map<string, FaultSpan[]>();
  readonly #admissions = new Map<string, Admission>();

  constructor(events: LabEvent[], scenario: Scenario) {
    const open = new Map<number, FaultSpan>();
    const taken = timesTaken(events);
    const pools = new Map(scenario.pools.map((pool) => [pool.name, pool]));
    for (const event of events) {
      const { atMs } = event;
      const proc = "member" in event && event.member !== null ? this.#byName.get(event.member)?.at(-1) : undefined;
      if (event.type === "process-started") {
        const { member, pool, group, client, topics, step } = event;
        const settings = { ...pools.get(pool)?.config, ...event.settings } as ConsumerSettings;
        const incarnation = proc ? proc.incarnation + 1 : 0;
        const started = { member, pool, group, client, topics, step, settings, incarnation, startMs: atMs };
        const next: MemberProcess = {
          ...started,
          source: sourceOf(event),
          endMs: Infinity,
          failed: false,
          signals: [],
          events: [],
          admissions: [],
        };
        this.all.push(next);
        append(this.#byName, member, next);
      } else if (event.type === "process-signalled") {
        const { member, step, signal } = event;
        const span = this.#addFault(member, step, { do: signal === "SIGKILL" ? "kill" : "stop" }, atMs);
        const by = scenario.timeline[step ?? -1]?.by;
        if (by) span.controller = by.controller;
        proc?.signals.push(span);
        if (proc && signal === "SIGKILL") proc.endMs = Math.min(proc.endMs, atMs);
      } else if (event.type === "process-exited" && proc) {
        proc.endMs = Math.min(proc.endMs, atMs);
        proc.failed = event.reason === "failed";
      } else if (event.type === "coordinator-started") {
        for (const span of this.faultsOn(COORDINATOR)) span.endMs = Math.min(span.endMs, atMs);
      } else if (event.type === "fault-started") {
        const timesMs = taken.get(event.id) ?? [];
        const fault = isRequestFault(event.fault) ? { ...event.fault, count: timesMs.length } : event.fault;
        // One that matched no message had no effect, so it is not recorded as a fault.
        if (isRequestFault(fault) && fault.count === 0) continue;
        const span = this.#addFault(event.member, event.step, fault, atMs);
        if (fault.do === "refuse") Object.assign(span, { startMs: timesMs[0], endMs: timesMs.at(-1) });
        open.set(event.id, span);
      } else if (event.type === "fault-ended") {
        const span = open.get(event.id);
        if (span) span.endMs = atMs;
      } else if (event.type === "member-added") {
        this.#admit(event, proc ?? null);
      } else if (PROCESS_EVENTS.has(event.type)) {
        proc?.events.push(event as ProcessEvent);
      }
    }
  }

  /** Every process that had this name, by incarnation. */
  of(member: string): MemberProcess[] {
    return this.#byName.get(member) ?? [];
  }

  /** The process that had this name at that time, or had it last. */
  at(member: string, atMs: number): MemberProcess | null {
    return this.of(member).findLast(({ startMs }) => startMs <= atMs) ?? null;
  }

  admission(memberId: string, atMs: number): Admission | null {
    const latest = this.#admissions.get(memberId);
    // Under KIP-848 a member keeps its id when it is admitted again.
    const then = latest?.proc?.admissions.findLast((each) => each.info.memberId === memberId && each.atMs <= atMs);
    return then ?? latest ?? null;
  }

  /** The faults and signals of every process that had this name. */
  faultsOn(member: string): FaultSpan[] {
    return this.#faultsByName.get(member) ?? [];
  }

  #addFault(member: string, step: number | null, fault: FaultSpan["fault"], startMs: number): FaultSpan {
    const span = { member, step, fault, startMs, endMs: Infinity };
    this.faults.push(span);
    append(this.#faultsByName, member, span);
    return span;
  }

  #admit(info: EventOf<"member-added">, proc: MemberProcess | null): void {
    const known = this.#admissions.get(info.memberId);
    const admission = { proc: known?.proc ?? proc, atMs: info.atMs, info };
    this.#admissions.set(info.memberId, admission);
    admission.proc?.admissions.push(admission);
  }
}

export function during({ startMs, endMs }: { startMs: number; endMs: number }, atMs: number): boolean {
  return startMs <= atMs && atMs < endMs;
}

export function isSignal({ fault }: FaultSpan): boolean {
  return FAULTS[fault.do].actsOn === "signal";
}

/** The most messages that any of these faults dropped or refused. */
export function mostTaken(spans: FaultSpan[]): number {
  const counts = spans.map(({ fault }) => (isRequestFault(fault) ? fault.count : 0));
  return highest(counts, (count) => count) ?? 0;
}

/** A shorter list is quicker to filter than to index. */
const LEAST_INDEXED_EVENTS = 1_000;
const indexes = new WeakMap<LabEvent[], { length: number; byType: Map<LabEvent["type"], LabEvent[]> }>();

/** The analysis asks a long log for dozens of types, so it is indexed once, and again if it has grown. */
export function ofType<T extends LabEvent["type"]>(events: LabEvent[], type: T): EventOf<T>[] {
  if (events.length < LEAST_INDEXED_EVENTS) return events.filter((event): event is EventOf<T> => event.type === type);
  if (indexes.get(events)?.length !== events.length)
    indexes.set(events, { length: events.length, byType: groupBy(events, (event) => event.type) });
  return (indexes.get(events)?.byType.get(type)?.slice() ?? []) as EventOf<T>[];
}
