// The rebalances that a real broker caused by going away or coming back. No step of the timeline does that.
import { COORDINATOR, type LabEvent } from "../../model/events.ts";
import type { BrokerAbsence } from "../observations/broker-absences.ts";
import { between } from "../sorted.ts";
import type { Rebalance } from "../symptoms/rebalances.ts";
import { duration } from "../wording.ts";
import type { RootCause } from "./root-causes.ts";

export const BROKER_AWAY = "broker-away";

/** A broker that shuts down hands its partitions and groups over first, and only then leaves the metadata. */
export const HANDOVER_MS = 5_000;
/** How long a client may take to act on a moved coordinator, with its retries. */
export const REACTION_MS = 10_000;

const AFTER_MOVE = new Set(["coordinator-restarted", "member-rejoined", "member-left"]);

export function describeAbsence({ broker, startMs, endMs }: BrokerAbsence): string {
  const time =
    endMs < Infinity ? `for ${duration(endMs - startMs)} from ${duration(startMs)}` : `from ${duration(startMs)} on`;
  return `broker ${broker} was away ${time}`;
}

function showsMove(event: LabEvent, member: string | null): boolean {
  if (event.type === "group-loaded") return true;
  return event.type === "exchange" && event.member === member && event.error.includes("COORDINATOR");
}

/** Nearness in time is not enough: the group's `events` must also show that its coordinator moved. */
export function brokerBehind(rebalance: Rebalance, absences: BrokerAbsence[], events: LabEvent[]): RootCause | null {
  const { cause, member, startMs } = rebalance;
  const absence = absences.findLast(
    (each) => each.startMs - HANDOVER_MS <= startMs && startMs <= each.endMs + REACTION_MS,
  );
  if (!absence || !AFTER_MOVE.has(cause)) return null;
  const recent = between(events, startMs - REACTION_MS, startMs);
  if (cause !== "coordinator-restarted" && !recent.some((event) => showsMove(event, member))) return null;
  const endMs = absence.endMs < Infinity ? absence.endMs : null;
  return {
    kind: BROKER_AWAY,
    step: null,
    member: COORDINATOR,
    startMs: absence.startMs,
    endMs,
    text: describeAbsence(absence),
  };
}
