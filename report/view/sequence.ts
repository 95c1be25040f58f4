import { round } from "../../analysis/distribution.ts";
import type { GroupStory } from "../../analysis/group-story.ts";
import { FENCING_ERRORS } from "../../analysis/metrics.ts";
import type { Rebalance } from "../../analysis/rebalances.ts";
import { duration, plural } from "../../analysis/wording.ts";
import { COORDINATOR, type EventOf, type LabEvent } from "../../protocol/events.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { firstFrom } from "./search.ts";
import type { Sequence, SequenceRow } from "./types.ts";

const MAX_MEMBERS = 6;
const MAX_ROWS = 120;
/** Replies are on their way for a while after the group is Stable. */
const AFTERMATH_MS = 1_000;

type Told = [kind: SequenceRow["kind"], text: string];

const CALLBACKS = { assigned: "takes", revoked: "gives up", lost: "has lost" };

function noteOn(event: LabEvent): Told | null {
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
    case "poll-expired":
      return ["alarm", `no poll for ${duration(event.atMs - event.lastPollMs)}`];
    case "message-dropped":
      return ["fault", `${event.api} ${event.lose} lost`];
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
        : ["alarm", `removed: ${event.reason.replace("-", " ")}`];
    case "group-state":
      return ["note", event.state];
    case "generation-reached":
      return ["note", `generation ${event.generation}, ${plural(event.members, "member")}`];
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
function eventsAround({ events, rebalances }: GroupStory, index: number, rebalance: Rebalance): LabEvent[] {
  const { startMs, member, eviction, reached } = rebalance;
  const beforeMs = rebalances[index - 1]?.endMs ?? 0;
  const nextMs = rebalances[index + 1]?.startMs ?? Infinity;
  const endMs = rebalance.endMs ?? Infinity;
  const fromMs = Math.min(beforeMs, eviction?.fault?.startMs ?? Infinity);
  const suspects = [member, ...(reached?.absent ?? [])];
  const at = (timeMs: number): number => firstFrom(events, ({ atMs }) => atMs >= timeMs);
  return events.slice(at(fromMs), at(Math.max(nextMs, endMs + 0.001))).filter((event) => {
    const { atMs, type } = event;
    if (atMs > endMs) {
      const handedOut = type === "assigned" || (type === "exchange" && event.api === "SyncGroup");
      return isFenced(event) || (handedOut && atMs <= endMs + AFTERMATH_MS);
    }
    if (atMs >= startMs) return true;
    if (memberOf(event) === null || !suspects.includes(memberOf(event))) return false;
    if (type === "fault-started" || type === "process-signalled") return true;
    const ofLastRound = type === "assigned" || (type === "exchange" && event.error === "NONE");
    return atMs > beforeMs && !(ofLastRound && atMs <= beforeMs + AFTERMATH_MS);
  });
}

export function sequenceOf(story: GroupStory, rebalance: Rebalance, index: number): Sequence {
  const events = eventsAround(story, index, rebalance);
  const { member, reached } = rebalance;
  const everyone = new Set(
    events.flatMap((event) => (event.type === "exchange" || noteOn(event) ? (memberOf(event) ?? []) : [])),
  );
  const telling = [
    member,
    reached?.waitedFor,
    reached?.absent[0],
    reached?.leader,
    ...events.filter(isFenced).map(memberOf),
  ];
  const members = [...new Set([...telling, ...everyone])]
    .filter((name): name is string => typeof name === "string" && everyone.has(name))
    .slice(0, MAX_MEMBERS);

  const rows: SequenceRow[] = [];
  const refusals = new Map<string, SequenceRow[]>();
  for (const event of events) {
    const name = memberOf(event);
    const column = name === null ? null : members.indexOf(name);
    if (column === -1) continue;
    const row = (atMs: number, [kind, text]: Told): SequenceRow => ({ atMs, member: column, kind, text, count: 1 });
    if (event.type !== "exchange") {
      const told = noteOn(event);
      if (told) rows.push(row(event.atMs, told));
      continue;
    }
    const { api, error, generation, atMs, receivedMs } = event;
    const key = `${column} ${api} ${error} ${generation}`;
    const repeated = refusals.get(key);
    for (const each of repeated ?? []) each.count++;
    if (repeated) continue;
    const of = generation === null ? "" : ` (generation ${generation})`;
    const joins = api === "JoinGroup";
    const answer = error === "NONE" ? `${api} reply${joins ? of : ""}` : error;
    // A request comes before all that it set off in the same instant.
    const sentMs = error === "NONE" ? Math.min(receivedMs, atMs) - 0.001 : Math.min(receivedMs + 0.001, atMs);
    const pair = [
      row(sentMs, ["request", joins ? api : api + of]),
      row(atMs, [isFenced(event) ? "fenced" : "reply", answer]),
    ];
    if (error !== "NONE") refusals.set(key, pair);
    rows.push(...pair);
  }
  rows.sort((a, b) => a.atMs - b.atMs);
  return {
    members,
    rows: rows.slice(0, MAX_ROWS).map((row) => ({ ...row, atMs: round(row.atMs) })),
    hiddenMembers: everyone.size - members.length,
    hiddenRows: Math.max(0, rows.length - MAX_ROWS),
  };
}
