// What each member of a group was doing over time: the reducer's changes, and the spans that are reported only when
// they are over.
import { append } from "../../util/collections.ts";
import { isMostlyWork } from "../symptoms/activity.ts";
import { CurrentGroup, type CurrentMember } from "./current-group.ts";
import type { ObservedGroup } from "./group.ts";

/**
 * `busy` means that the application works on a slow batch, and so does not poll. `blocked` means that it is in a
 * rebalance callback, or in a long batch that mostly waits for something other than its records.
 */
export type MemberCondition = "running" | "joining" | "holding" | "busy" | "blocked";

/** Spans may overlap, also those of one condition. */
export interface ConditionSpan<Condition = MemberCondition> {
  condition: Condition;
  startMs: number;
  /** Infinity if it lasted to the end. */
  endMs: number;
}

export interface MemberHistory {
  name: string;
  /** False if the member does not report its own state, so that the spans show the coordinator's view. */
  seesMemberState: boolean;
  spans: ConditionSpan[];
}

/** A batch that mostly waits counts as blocked once it takes this share of `max.poll.interval.ms`. */
const LONG_BATCH_SHARE = 0.1;

/** The members that the lab started come first, in the order of their start. */
export function memberHistories({ events, processes }: ObservedGroup): MemberHistory[] {
  const spans = new Map<string, ConditionSpan[]>(processes.map(({ member }) => [member, []]));
  const openSpans = new Map<string, ConditionSpan>();
  const memberUpdated = ({ name, running, joining, heldCount }: CurrentMember, atMs: number): void => {
    const set = (condition: MemberCondition, holds: boolean): void => {
      const key = `${condition} ${name}`;
      const open = openSpans.get(key);
      if (open && !holds) {
        open.endMs = atMs;
        openSpans.delete(key);
      } else if (!open && holds) {
        const span = { condition, startMs: atMs, endMs: Infinity };
        openSpans.set(key, span);
        append(spans, name, span);
      }
    };
    set("running", running);
    set("joining", joining);
    set("holding", heldCount > 0);
  };

  const group = new CurrentGroup({ memberUpdated });
  const seesMemberState = (name: string): boolean => group.members.get(name)?.source?.seesMemberState ?? false;
  // A request is logged with its reply, so a client's join is known only in hindsight.
  const joinSentMs = new Map<string, number>();
  for (const event of events) {
    group.apply(event);
    if (event.type !== "exchange" || seesMemberState(event.member)) continue;
    const { member, api, receivedMs, atMs } = event;
    // A client that was only ever refused is listed too.
    if (!spans.has(member)) spans.set(member, []);
    const startMs = joinSentMs.get(member);
    if (api === "JoinGroup" && startMs === undefined) joinSentMs.set(member, receivedMs);
    if (api === "SyncGroup" && startMs !== undefined) {
      append(spans, member, { condition: "joining", startMs, endMs: atMs });
      joinSentMs.delete(member);
    }
  }

  for (const proc of processes) {
    const longBatchMs = proc.settings["max.poll.interval.ms"] * LONG_BATCH_SHARE;
    const add = (condition: MemberCondition, startMs: number, endMs: number): void =>
      append(spans, proc.member, { condition, startMs, endMs: Math.min(endMs, proc.endMs) });
    for (const event of proc.events) {
      if (event.type === "callback-ended") add("blocked", event.startMs, event.atMs);
      if (event.type !== "slow-batch") continue;
      if (isMostlyWork(event)) add("busy", event.startMs, event.endMs);
      else if (event.endMs - event.startMs >= longBatchMs) add("blocked", event.startMs, event.endMs);
    }
  }
  return Array.from(spans, ([name, own]) => ({ name, seesMemberState: seesMemberState(name), spans: own }));
}
