import { faultBehindEviction } from "../../analysis/attribution/faults.ts";
import { round } from "../../analysis/metrics/distribution.ts";
import { FENCING_ERRORS } from "../../analysis/metrics/metrics.ts";
import type { ObservedGroup } from "../../analysis/observations/group.ts";
import type { ProcessIndex } from "../../analysis/observations/processes.ts";
import type { Rebalance } from "../../analysis/symptoms/rebalances.ts";
import { duration, plural } from "../../analysis/wording.ts";
import { COORDINATOR, type EventOf, type Grant, type LabEvent } from "../../model/events.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { firstFrom } from "../../util/search.ts";
import type { Sequence, SequenceRow } from "./types.ts";

const MAX_MEMBERS = 6;
const MAX_ROWS = 120;
/** Replies are on their way for a while after the group is Stable. */
const LATE_REPLY_MS = 1_000;

/** An event's time is rounded to this step, but a request's `receivedMs` is not rounded. */
const ROUNDING_MS = 0.001;

type RowContent = [kind: SequenceRow["kind"], text: string];

const CALLBACKS = { assigned: "takes", revoked: "gives up", lost: "has lost" };

function noteOn(event: LabEvent): RowContent | null {
  switch (event.type) {
    case "fault-started":
      return ["fault", `${event.fault.do} begins`];
    case "fault-ended":
      return ["fault", "the fault ends"];
    case "process-signalled":
      return ["fault", event.signal];
    case "process-started":
    case "coordinator-started":
      return ["note", "starts"];
    case "drain-started":
      return ["note", `waits for ${plural(event.records, "queued record")}`];
    case "poll-expired":
      return ["alarm", `no poll for ${duration(event.atMs - event.lastPollMs)}`];
    case "slow-batch":
      return event.finished ? ["note", `ends a batch of ${duration(event.endMs - event.startMs)}`] : null;
    case "message-dropped":
      return ["fault", `${event.api} ${event.lose} lost`];
    case "error-injected":
      return ["fault", `${event.api} refused with ${event.error}`];
    case "fatal":
      return ["alarm", event.error];
    case "assigned":
    case "revoked":
    case "lost": {
      const count = countPartitions(event.partitions);
      return count === 0 ? null : ["note", `${CALLBACKS[event.type]} ${plural(count, "partition")}`];
    }
    case "member-removed":
      return event.reason === "left"
        ? ["note", "is out of the group"]
        : ["alarm", `removed: ${event.reason === "unknown" ? "reason unknown" : event.reason.replace("-", " ")}`];
    case "group-state":
      return ["note", event.state];
    case "generation-reached":
      return [
        "note",
        `${event.leader === null && event.members > 0 ? "epoch" : "generation"} ${event.generation}, ${plural(event.members, "member")}`,
      ];
    default:
      return null;
  }
}

function isFenced(event: LabEvent): event is EventOf<"exchange"> {
  return event.type === "exchange" && FENCING_ERRORS.includes(event.error);
}

function memberOf(event: LabEvent): string | null {
  return "member" in event && event.member !== COORDINATOR ? event.member : null;
}

/** What led up to the rebalance, the rebalance itself, and the requests that it fenced afterwards. */
function eventsAround(
  { events, rebalances }: ObservedGroup,
  index: number,
  rebalance: Rebalance,
  heldUpBy: string | null,
  processes: ProcessIndex,
): LabEvent[] {
  const { startMs, member, eviction, reached } = rebalance;
  const beforeMs = rebalances[index - 1]?.endMs ?? 0;
  const nextMs = rebalances[index + 1]?.startMs ?? Infinity;
  const endMs = rebalance.endMs ?? Infinity;
  const fault = eviction && faultBehindEviction(eviction, processes);
  const fromMs = Math.min(beforeMs, fault?.startMs ?? Infinity);
  const suspects = [member, heldUpBy, ...(reached?.absent ?? [])];
  const at = (timeMs: number): number => firstFrom(events, ({ atMs }) => atMs >= timeMs);
  return events.slice(at(fromMs), at(Math.max(nextMs, endMs + 0.001))).filter((event) => {
    const { atMs, type } = event;
    if (atMs > endMs) {
      const handedOut = type === "assigned" || (type === "exchange" && event.api === "SyncGroup");
      return isFenced(event) || (handedOut && atMs <= endMs + LATE_REPLY_MS);
    }
    if (atMs >= startMs) return true;
    if (type === "slow-batch") return false;
    if (memberOf(event) === null || !suspects.includes(memberOf(event))) return false;
    if (type === "fault-started" || type === "process-signalled") return true;
    const ofLastRound = type === "assigned" || (type === "exchange" && event.error === "NONE");
    return atMs > beforeMs && !(ofLastRound && atMs <= beforeMs + LATE_REPLY_MS);
  });
}

function answerTo({ api, error, generation }: EventOf<"exchange">, grant: Grant | undefined): string {
  if (error !== "NONE") return error;
  if (api === "JoinGroup") return `JoinGroup reply (generation ${generation})`;
  if (api !== "ConsumerGroupHeartbeat" || !grant) return `${api} reply`;
  const revoking = countPartitions(grant.revoking ?? []);
  const holds = plural(countPartitions(grant.partitions), "partition");
  return `epoch ${grant.epoch}: ${holds}${revoking > 0 ? `, revoke ${revoking}` : ""}`;
}

function rowsOf(events: LabEvent[], members: string[]): SequenceRow[] {
  const rows: SequenceRow[] = [];
  const refusals = new Map<string, SequenceRow[]>();
  const grants = new Map<string, Grant>();
  for (const event of events) {
    if (event.type === "granted") for (const grant of event.grants) grants.set(grant.member, grant);
    const name = memberOf(event);
    const column = name === null ? null : members.indexOf(name);
    if (column === -1) continue;
    const row = (atMs: number, [kind, text]: RowContent): SequenceRow => ({
      atMs,
      member: column,
      kind,
      text,
      count: 1,
    });
    if (event.type !== "exchange") {
      const note = noteOn(event);
      if (note) rows.push(row(event.atMs, note));
      continue;
    }
    const { api, error, generation, atMs, receivedMs } = event;
    const key = `${column} ${api} ${error} ${generation}`;
    const repeated = refusals.get(key);
    for (const each of repeated ?? []) each.count++;
    if (repeated) continue;

    const term = api === "ConsumerGroupHeartbeat" ? "epoch" : "generation";
    const text = generation === null || api === "JoinGroup" ? api : `${api} (${term} ${generation})`;
    const request = row(receivedMs, ["request", text]);
    const reply = row(atMs, [isFenced(event) ? "fenced" : "reply", answerTo(event, grants.get(event.member))]);
    if (error !== "NONE") refusals.set(key, [request, reply]);
    grants.delete(event.member);
    // An exchange is logged with its reply, so its request is inserted before the events that it caused.
    const isHeld = api === "JoinGroup" || api === "SyncGroup";
    const precedes = (earlier: SequenceRow): boolean =>
      earlier.atMs < receivedMs - ROUNDING_MS ||
      (earlier.atMs <= receivedMs + ROUNDING_MS &&
        (error !== "NONE" || earlier.kind === "request" || (!isHeld && earlier.kind === "reply")));
    rows.splice(rows.findLastIndex(precedes) + 1, 0, request);
    rows.push(reply);
  }
  return rows;
}

export function sequenceOf(
  observed: ObservedGroup,
  rebalance: Rebalance,
  index: number,
  heldUpBy: string | null,
  processes: ProcessIndex,
): Sequence {
  const events = eventsAround(observed, index, rebalance, heldUpBy, processes);
  const { member, reached } = rebalance;
  const everyone = new Set(
    events.flatMap((event) => (event.type === "exchange" || noteOn(event) ? (memberOf(event) ?? []) : [])),
  );
  // The member that held the rebalance up may have sent nothing during it.
  if (heldUpBy !== null) everyone.add(heldUpBy);
  const mostRelevant = [
    heldUpBy,
    member,
    reached?.absent[0],
    reached?.waitedFor,
    reached?.leader,
    ...events.filter(isFenced).map(memberOf),
  ];
  const members = [...new Set([...mostRelevant, ...everyone])]
    .filter((name): name is string => typeof name === "string" && everyone.has(name))
    .slice(0, MAX_MEMBERS);

  const rows = rowsOf(events, members);
  return {
    members,
    rows: rows.slice(0, MAX_ROWS).map((row) => ({ ...row, atMs: round(row.atMs) })),
    hiddenMembers: everyone.size - members.length,
    hiddenRows: Math.max(0, rows.length - MAX_ROWS),
  };
}
