import { type EventOf, FORMAT_VERSION, type LabEvent } from "../protocol/events.ts";
import { BadInput } from "../protocol/failures.ts";
import { groupsOf } from "../protocol/scenario.ts";
import { type GroupStory, tellStory } from "./group-story.ts";
import { Lives, ofType } from "./lives.ts";
import type { Window } from "./metrics.ts";

/** An event log, read: what the summary, the diagnosis and the report are all made from. */
export interface RunStory {
  start: EventOf<"run-started">;
  /** Null if the log was cut short. */
  end: EventOf<"run-ended"> | null;
  /** In the order of time. */
  events: LabEvent[];
  lives: Lives;
  groups: GroupStory[];
  window: Window;
}

/** Just after the event that settled the group, which belongs to its formation. */
const TICK_MS = 0.001;

/** Of the events that name no group, those that bear on every group. */
const SHARED = new Set<LabEvent["type"]>([
  "coordinator-started",
  "fault-started",
  "fault-ended",
  "process-signalled",
  "process-exited",
  "topic-changed",
]);

export function readLog(log: LabEvent[]): RunStory {
  const [start] = log;
  if (start?.type !== "run-started") throw new BadInput("This is no event log: it does not begin with run-started.");
  if (start.formatVersion > FORMAT_VERSION) {
    throw new BadInput(`This log has format ${start.formatVersion}, and needs a newer rebalance-lab.`);
  }
  const { scenario } = start;
  // Live events arrive from many processes, not quite in order.
  const events = log.toSorted((a, b) => a.atMs - b.atMs);
  const end = ofType(events, "run-ended")[0] ?? null;
  const lives = new Lives(events, scenario);

  const byGroup = new Map<string, LabEvent[]>(groupsOf(scenario).map(({ groupId }) => [groupId, []]));
  for (const event of events) if ("group" in event && !byGroup.has(event.group)) byGroup.set(event.group, []);
  for (const event of events) {
    if ("group" in event) byGroup.get(event.group)?.push(event);
    else if (SHARED.has(event.type)) for (const list of byGroup.values()) list.push(event);
  }
  const groups = Array.from(byGroup, ([group, own]) => tellStory(group, own, lives, scenario));

  const settledMs = groups.reduce((last, story) => Math.max(last, story.settledMs ?? Infinity), 0);
  const soonerMs = Math.min(settledMs > 0 ? settledMs + TICK_MS : 0, ofType(events, "step-fired")[0]?.atMs ?? Infinity);
  const fromMs = scenario.warmupMs ?? (soonerMs === Infinity ? 0 : soonerMs);
  return { start, end, events, lives, groups, window: { fromMs, toMs: events.at(-1)?.atMs ?? 0, whole: end !== null } };
}
