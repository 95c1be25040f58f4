import { round } from "../../analysis/metrics/distribution.ts";
import type { ObservedGroup } from "../../analysis/observations/group.ts";
import {
  type ConditionSpan,
  type MemberCondition,
  memberHistories,
} from "../../analysis/observations/member-history.ts";
import { type FaultSpan, ofType, type ProcessIndex } from "../../analysis/observations/processes.ts";
import type { Eviction } from "../../analysis/symptoms/evictions.ts";
import type { EventOf } from "../../model/events.ts";
import { FAULTS, stopsAnything } from "../../model/faults.ts";
import { groupBy } from "../../util/collections.ts";
import type { MemberLane, MemberState } from "./types.ts";

const EVICTED_BY: Record<Eviction["kind"], string> = {
  sessionTimeout: "its session timed out",
  maxPoll: "max.poll.interval.ms ran out",
  rebalanceTimeout: "it missed the rebalance timeout",
};

type Condition = MemberCondition | "paused" | "evicted" | "cutOff";

/** How a fault that stops something is shown. A signal needs no condition, since the process then ends. */
const STOPPED_AS = { process: "paused", application: "blocked", network: "cutOff", signal: null } as const;

function faultSpans({ fault, startMs, endMs }: FaultSpan): ConditionSpan<Condition>[] {
  const condition = stopsAnything(fault.do) ? STOPPED_AS[FAULTS[fault.do].actsOn] : null;
  return condition ? [{ condition, startMs, endMs }] : [];
}

/** A lane shows one state at a time: the first of these that applies. */
function stateOf(openSpans: Record<Condition, number>, seesMemberState: boolean): MemberState {
  if (openSpans.running === 0) return "down";
  if (openSpans.paused > 0) return "paused";
  if (openSpans.blocked > 0) return "blocked";
  if (openSpans.evicted > 0) return "evicted";
  if (openSpans.cutOff > 0) return "cut off";
  if (openSpans.busy > 0) return "busy";
  // The coordinator cannot see whether a client keeps reading while it joins.
  if (openSpans.joining > 0) return openSpans.holding > 0 && seesMemberState ? "rejoining" : "joining";
  return openSpans.holding > 0 ? "consuming" : "idle";
}

function statesOf(spans: ConditionSpan<Condition>[], seesMemberState: boolean): MemberLane["states"] {
  const changes = spans
    .filter(({ startMs, endMs }) => endMs > startMs)
    .flatMap(({ condition, startMs, endMs }) => [
      { atMs: startMs, condition, by: 1 },
      { atMs: endMs, condition, by: -1 },
    ])
    .filter(({ atMs }) => atMs < Infinity)
    .sort((a, b) => a.atMs - b.atMs);
  const openSpans = { running: 0, paused: 0, blocked: 0, busy: 0, evicted: 0, cutOff: 0, joining: 0, holding: 0 };
  const states: MemberLane["states"] = [];
  for (const { atMs, condition, by } of changes) {
    openSpans[condition] += by;
    if (states.at(-1)?.[0] === round(atMs)) states.pop();
    const state = stateOf(openSpans, seesMemberState);
    if (state !== (states.at(-1)?.[1] ?? "down")) states.push([round(atMs), state]);
  }
  return states;
}

/** When an evicted member was admitted again, or its process ended. */
function evictedUntilMs({ removal, proc }: Eviction, admissions: EventOf<"member-added">[]): number {
  const { atMs, lastContactMs, memberId } = removal;
  // A process may be back under a new member id before its old one expires.
  const alreadyBack = proc?.admissions.some(
    (each) => each.atMs <= atMs && each.atMs > lastContactMs && each.info.memberId !== memberId,
  );
  const backMs = admissions.find((event) => event.atMs >= atMs)?.atMs ?? Infinity;
  return alreadyBack ? atMs : Math.max(atMs, Math.min(backMs, proc?.endMs ?? Infinity));
}

export function memberLanes(group: ObservedGroup, processes: ProcessIndex, logEndMs: number): MemberLane[] {
  const evictions = groupBy(group.evictions, ({ removal }) => removal.member);
  const admissions = groupBy(ofType(group.events, "member-added"), ({ member }) => member);
  return memberHistories(group).map(({ name, seesMemberState, spans }) => {
    const evicted = (evictions.get(name) ?? []).map((eviction) => ({
      condition: "evicted" as const,
      startMs: eviction.removal.atMs,
      endMs: evictedUntilMs(eviction, admissions.get(name) ?? []),
      why: EVICTED_BY[eviction.kind],
    }));
    return {
      name,
      coordinatorView: !seesMemberState,
      states: statesOf([...spans, ...processes.faultsOn(name).flatMap(faultSpans), ...evicted], seesMemberState),
      evictions: evicted.map(({ startMs, endMs, why }) => [round(startMs), round(Math.min(endMs, logEndMs)), why]),
    };
  });
}
