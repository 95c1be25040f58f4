import { type EventOf, FORMAT_VERSION, type LabEvent } from "../../model/events.ts";
import { groupsOf, type Scenario } from "../../model/scenario.ts";
import { BadInput } from "../../util/failures.ts";
import { TICK_MS } from "../sorted.ts";
import { observeDelays, type RunDelays } from "./delays.ts";
import { type ObservedGroup, observeGroup } from "./group.ts";
import { GroupIdChanges } from "./group-id-changes.ts";
import { withEndedDropsShortened } from "./migrations.ts";
import { ofType, ProcessIndex } from "./processes.ts";
import { type ObservedSettings, observePrograms } from "./program-settings.ts";
import { type BrokerSource, brokerSourceOf } from "./sources.ts";
import { withCreatedTopics } from "./topics.ts";
import { withUserClientEvents } from "./user-clients.ts";
import type { Window } from "./window.ts";

/** What an event log shows. The summary, the diagnosis and the report are all made from it. */
export interface ObservedRun {
  start: EventOf<"run-started">;
  /** Null if the log was cut short. */
  end: EventOf<"run-ended"> | null;
  /** In the order of time. */
  events: LabEvent[];
  broker: BrokerSource;
  processes: ProcessIndex;
  groups: ObservedGroup[];
  /** By pool, for the pools whose program asked to join its group. */
  programSettings: Map<string, ObservedSettings>;
  window: Window;
  delays: RunDelays | null;
}

/** These events name no group, and concern every group. */
const SHARED_EVENTS = new Set<LabEvent["type"]>([
  "coordinator-started",
  "fault-started",
  "fault-ended",
  "process-signalled",
  "process-exited",
  "topic-created",
  "topic-changed",
  "topic-deleted",
]);

/** Adds the topics that clients created, and the steps that were added during the run. */
function asPlayed(scenario: Scenario, log: LabEvent[]): Scenario {
  return {
    ...scenario,
    topics: withCreatedTopics(scenario.topics, log),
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
  // Live events arrive from many processes, not quite in order.
  const sorted = log.toSorted((a, b) => a.atMs - b.atMs);
  const events = withUserClientEvents(sorted);
  const end = ofType(events, "run-ended")[0] ?? null;
  const processes = new ProcessIndex(events, scenario);
  const start = { ...first, scenario: withEndedDropsShortened(scenario, processes.faults) };

  const byGroup = new Map<string, LabEvent[]>(groupsOf(scenario).map(({ groupId }) => [groupId, []]));
  for (const event of events) if ("group" in event && !byGroup.has(event.group)) byGroup.set(event.group, []);
  for (const event of events) {
    if ("group" in event) byGroup.get(event.group)?.push(event);
    else if (event.type === "delivered")
      byGroup.get(processes.at(event.member, event.startMs)?.group ?? "")?.push(event);
    else if (event.type === "produce-started" || event.type === "request-refused")
      byGroup.get(processes.at(event.member, event.atMs)?.group ?? "")?.push(event);
    else if (SHARED_EVENTS.has(event.type)) for (const list of byGroup.values()) list.push(event);
  }
  const idChanges = new GroupIdChanges(processes);
  const groups = Array.from(byGroup.keys(), (group) => observeGroup(group, byGroup, processes, idChanges, scenario));

  const settledMs = groups.reduce((last, group) => Math.max(last, group.settledMs ?? Infinity), 0);
  // Measuring starts at the first step, or just after the event that settled the last group if that is sooner.
  const defaultFromMs = Math.min(
    settledMs > 0 ? settledMs + TICK_MS : 0,
    ofType(events, "step-fired")[0]?.atMs ?? Infinity,
  );
  const fromMs = scenario.warmupMs ?? (defaultFromMs === Infinity ? 0 : defaultFromMs);
  const window = { fromMs, toMs: events.at(-1)?.atMs ?? 0, whole: end !== null };
  const delays = observeDelays(start, events, groups, window);
  const broker = brokerSourceOf(events);
  return {
    start,
    end,
    events,
    broker,
    processes,
    groups,
    programSettings: observePrograms(sorted, scenario),
    window,
    delays,
  };
}
