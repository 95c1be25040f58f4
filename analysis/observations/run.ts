import { type EventOf, FORMAT_VERSION, type LabEvent } from "../../model/events.ts";
import { emptyTopic, groupsOf, type Scenario } from "../../model/scenario.ts";
import { BadInput } from "../../util/failures.ts";
import type { Window } from "../metrics/metrics.ts";
import { TICK_MS } from "../sorted.ts";
import { type ObservedGroup, observeGroup } from "./group.ts";
import { Succession } from "./group-id-changes.ts";
import { ofType, ProcessIndex } from "./processes.ts";
import { withUserClientEvents } from "./user-clients.ts";

/** An event log, read: what the summary, the diagnosis and the report are all made from. */
export interface ObservedRun {
  start: EventOf<"run-started">;
  /** Null if the log was cut short. */
  end: EventOf<"run-ended"> | null;
  /** In the order of time. */
  events: LabEvent[];
  processes: ProcessIndex;
  groups: ObservedGroup[];
  window: Window;
}

/** Of the events that name no group, those that bear on every group. */
const SHARED = new Set<LabEvent["type"]>([
  "coordinator-started",
  "fault-started",
  "fault-ended",
  "process-signalled",
  "process-exited",
  "topic-changed",
]);

/** With the topics that clients created, and the steps that came while it ran. */
function asPlayed(scenario: Scenario, log: LabEvent[]): Scenario {
  const created = new Map(ofType(log, "topic-created").map(({ topic, partitions }) => [topic, partitions]));
  return {
    ...scenario,
    topics: [...scenario.topics, ...Array.from(created, ([name, partitions]) => emptyTopic(name, partitions))],
    timeline: [...scenario.timeline, ...ofType(log, "step-added").map(({ step }) => step)],
  };
}

export function readLog(log: LabEvent[]): ObservedRun {
  const [first] = log;
  if (first?.type !== "run-started") throw new BadInput("This is no event log: it does not begin with run-started.");
  if (first.formatVersion > FORMAT_VERSION) {
    throw new BadInput(`This log has format ${first.formatVersion}, and needs a newer rebalance-lab.`);
  }
  const scenario = asPlayed(first.scenario, log);
  const start = { ...first, scenario };
  // Live events arrive from many processes, not quite in order.
  const events = withUserClientEvents(log.toSorted((a, b) => a.atMs - b.atMs));
  const end = ofType(events, "run-ended")[0] ?? null;
  const processes = new ProcessIndex(events, scenario);

  const byGroup = new Map<string, LabEvent[]>(groupsOf(scenario).map(({ groupId }) => [groupId, []]));
  for (const event of events) if ("group" in event && !byGroup.has(event.group)) byGroup.set(event.group, []);
  for (const event of events) {
    if ("group" in event) byGroup.get(event.group)?.push(event);
    else if (event.type === "delivered")
      byGroup.get(processes.at(event.member, event.startMs)?.group ?? "")?.push(event);
    else if (SHARED.has(event.type)) for (const list of byGroup.values()) list.push(event);
  }
  const succession = new Succession(processes);
  const groups = Array.from(byGroup.keys(), (group) => observeGroup(group, byGroup, processes, succession, scenario));

  const settledMs = groups.reduce((last, observed) => Math.max(last, observed.settledMs ?? Infinity), 0);
  // Just after the event that settled the group, which belongs to its formation.
  const soonerMs = Math.min(settledMs > 0 ? settledMs + TICK_MS : 0, ofType(events, "step-fired")[0]?.atMs ?? Infinity);
  const fromMs = scenario.warmupMs ?? (soonerMs === Infinity ? 0 : soonerMs);
  return {
    start,
    end,
    events,
    processes,
    groups,
    window: { fromMs, toMs: events.at(-1)?.atMs ?? 0, whole: end !== null },
  };
}
