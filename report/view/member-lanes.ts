import type { Eviction } from "../../analysis/evictions.ts";
import { round } from "../../analysis/metrics/distribution.ts";
import type { ObservedGroup } from "../../analysis/observations/group.ts";
import type { FaultSpan, MemberProcess, ProcessIndex } from "../../analysis/observations/processes.ts";
import type { LabEvent } from "../../model/events.ts";
import { countPartitions, type TopicPartitions } from "../../protocol/partitions.ts";
import { append } from "../../util/collections.ts";
import type { MemberLane, MemberState } from "./types.ts";

const EVICTED_BY: Record<Eviction["kind"], string> = {
  sessionTimeout: "its session timed out",
  maxPoll: "max.poll.interval.ms ran out",
  rebalanceTimeout: "it missed the rebalance timeout",
};

const FAULT_CONDITIONS: Partial<Record<FaultSpan["fault"]["do"], Condition>> = {
  pause: "paused",
  stall: "blocked",
  isolate: "cutOff",
  reset: "cutOff",
};

/** A batch counts as blocking from this share of the poll interval on. Shorter ones are ordinary work. */
const LONG_BATCH = 0.1;

type Condition = "running" | "paused" | "blocked" | "evicted" | "cutOff" | "joining" | "holding";

/** The conditions that one member is in over time, which may overlap. */
class Conditions {
  readonly #changes: [atMs: number, condition: Condition, by: number][] = [];
  readonly #raised = new Set<Condition>();

  span(condition: Condition, fromMs: number, toMs: number): void {
    if (toMs > fromMs) this.#changes.push([fromMs, condition, 1], [toMs, condition, -1]);
  }

  set(condition: Condition, holds: boolean, atMs: number): void {
    if (holds === this.#raised.has(condition)) return;
    if (holds) this.#raised.add(condition);
    else this.#raised.delete(condition);
    this.#changes.push([atMs, condition, holds ? 1 : -1]);
  }

  states(): MemberLane["states"] {
    const depth = { running: 0, paused: 0, blocked: 0, evicted: 0, cutOff: 0, joining: 0, holding: 0 };
    const states: MemberLane["states"] = [];
    for (const [atMs, condition, by] of this.#changes.sort((a, b) => a[0] - b[0])) {
      if (atMs === Infinity) break;
      depth[condition] += by;
      if (states.at(-1)?.[0] === round(atMs)) states.pop();
      const state = stateOf(depth);
      if (state !== (states.at(-1)?.[1] ?? "down")) states.push([round(atMs), state]);
    }
    return states;
  }
}

function stateOf(depth: Record<Condition, number>): MemberState {
  if (depth.running <= 0) return "down";
  if (depth.paused > 0) return "paused";
  if (depth.blocked > 0) return "blocked";
  if (depth.evicted > 0) return "evicted";
  if (depth.cutOff > 0) return "cut off";
  if (depth.joining > 0) return depth.holding > 0 ? "rejoining" : "joining";
  return depth.holding > 0 ? "consuming" : "idle";
}

/** What the coordinator logged about one member. */
type Sighting = LabEvent | { type: "grant"; atMs: number; partitions: TopicPartitions };

function sightingsOf({ events }: ObservedGroup): Map<string, Sighting[]> {
  const sightings = new Map<string, Sighting[]>();
  for (const event of events) {
    const { type, atMs } = event;
    if (type === "granted") {
      for (const { member, partitions } of event.grants) append(sightings, member, { type: "grant", atMs, partitions });
    } else if (type === "member-added" || type === "member-removed" || type === "exchange") {
      append(sightings, event.member, event);
    }
  }
  return sightings;
}

function followOwnEvents(conditions: Conditions, proc: MemberProcess, sightings: Sighting[]): void {
  const grants = sightings.filter(({ type, atMs }) => type === "grant" && atMs >= proc.startMs);
  let held = 0;
  conditions.set("joining", true, proc.startMs);
  for (const event of [...grants, ...proc.events].sort((a, b) => a.atMs - b.atMs)) {
    const { type, atMs } = event;
    if (atMs > proc.endMs) break;
    if (type === "assigned") held += countPartitions(event.partitions);
    else if (type === "revoked" || type === "lost") held -= countPartitions(event.partitions);
    else if (type === "callback-ended") conditions.span("blocked", event.startMs, atMs);
    // A grant of nothing may come with no callback.
    const joined = type === "assigned" || (type === "grant" && held === 0 && event.partitions.length === 0);
    if (type === "joining" || joined) conditions.set("joining", !joined, atMs);
    conditions.set("holding", held > 0, atMs);
  }
  for (const event of proc.events) {
    const isLong =
      event.type === "slow-batch" && event.endMs - event.startMs >= proc.settings["max.poll.interval.ms"] * LONG_BATCH;
    if (isLong) conditions.span("blocked", event.startMs, Math.min(event.endMs, proc.endMs));
  }
  conditions.set("holding", false, proc.endMs);
}

function followCoordinator(conditions: Conditions, sightings: Sighting[], hasProcess: boolean): void {
  const memberIds = new Set<string>();
  let joinedMs: number | null = null;
  for (const event of sightings) {
    const { type, atMs } = event;
    if (type === "member-added") {
      if (memberIds.size === 0) conditions.set("joining", true, atMs);
      memberIds.add(event.memberId);
    } else if (type === "member-removed") {
      memberIds.delete(event.memberId);
      if (memberIds.size === 0) conditions.set("holding", false, atMs);
    } else if (type === "grant") {
      conditions.set("joining", false, atMs);
      conditions.set("holding", event.partitions.length > 0, atMs);
    } else if (type === "exchange" && event.api === "JoinGroup") {
      joinedMs ??= event.receivedMs;
    } else if (type === "exchange" && event.api === "SyncGroup" && joinedMs !== null) {
      conditions.span("joining", joinedMs, atMs);
      joinedMs = null;
    }
    if (!hasProcess) conditions.set("running", memberIds.size > 0, atMs);
  }
}

export function memberLanes(observed: ObservedGroup, everyone: ProcessIndex, logEndMs: number): MemberLane[] {
  const processes = new Map<string, MemberProcess[]>();
  for (const proc of observed.processes) append(processes, proc.member, proc);
  const evictions = new Map<string, Eviction[]>();
  for (const eviction of observed.evictions) append(evictions, eviction.removal.member, eviction);
  const sightings = sightingsOf(observed);

  return Array.from(new Set([...processes.keys(), ...sightings.keys()]), (name) => {
    const own = processes.get(name) ?? [];
    const seen = sightings.get(name) ?? [];
    const userClient = own.every(({ client }) => client === "app");
    const conditions = new Conditions();
    if (userClient) followCoordinator(conditions, seen, own.length > 0);
    for (const proc of own) {
      conditions.span("running", proc.startMs, proc.endMs);
      if (!userClient) followOwnEvents(conditions, proc, seen);
    }
    for (const { fault, startMs, endMs } of everyone.faultsOn(name)) {
      const condition = FAULT_CONDITIONS[fault.do];
      if (condition) conditions.span(condition, startMs, endMs);
    }
    const outside = (evictions.get(name) ?? []).map(({ removal, kind, proc }): MemberLane["evictions"][number] => {
      const { atMs } = removal;
      // A process may be back under a new member id before its old one expires.
      const superseded = proc?.admissions.some(
        (each) => each.atMs <= atMs && each.atMs > removal.lastContactMs && each.info.memberId !== removal.memberId,
      );
      const backMs = seen.find((event) => event.type === "member-added" && event.atMs >= atMs)?.atMs ?? Infinity;
      const untilMs = superseded ? atMs : Math.max(atMs, Math.min(backMs, proc?.endMs ?? Infinity));
      conditions.span("evicted", atMs, untilMs);
      return [round(atMs), round(Math.min(untilMs, logEndMs)), EVICTED_BY[kind]];
    });
    const states = conditions.states();
    // Whether a foreign client reads on while it joins cannot be seen from the coordinator.
    for (const change of userClient ? states : []) if (change[1] === "rejoining") change[1] = "joining";
    return { name, userClient, states, evictions: outside };
  });
}
