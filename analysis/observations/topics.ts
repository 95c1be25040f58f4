// What steps and clients did to the topics during a run.
import type { EventOf, LabEvent } from "../../model/events.ts";
import { emptyTopic, type TopicSpec } from "../../model/scenario.ts";

export type TopicEvent = EventOf<"topic-created" | "topic-changed" | "topic-deleted">;

export function isTopicEvent(event: LabEvent): event is TopicEvent {
  return event.type === "topic-created" || event.type === "topic-changed" || event.type === "topic-deleted";
}

/** Adds the topics that clients created, as they first were. */
export function withCreatedTopics(topics: TopicSpec[], log: LabEvent[]): TopicSpec[] {
  const byName = new Map(topics.map((topic) => [topic.name, topic]));
  for (const event of log) {
    if (event.type !== "topic-created" || byName.has(event.topic)) continue;
    byName.set(event.topic, emptyTopic(event.topic, event.partitions));
  }
  return [...byName.values()];
}

/** The topics that remain after these events, with the partitions and rates that they then have. */
export function topicsAfter(topics: TopicSpec[], events: LabEvent[]): TopicSpec[] {
  const latest = new Map(events.filter(isTopicEvent).map((event) => [event.topic, event]));
  return topics.flatMap((topic) => {
    const event = latest.get(topic.name);
    if (!event) return topic;
    if (event.type === "topic-deleted") return [];
    return { ...topic, partitions: event.partitions, rate: event.type === "topic-changed" ? event.rate : 0 };
  });
}

/** By topic, the times at which it was created again after a deletion. Its offsets start from 0 each time. */
export function recreationTimes(events: LabEvent[]): Map<string, number[]> {
  const times = new Map<string, number[]>();
  for (const event of events) {
    if (event.type === "topic-deleted") times.set(event.topic, times.get(event.topic) ?? []);
    if (event.type === "topic-created") times.get(event.topic)?.push(event.atMs);
  }
  return times;
}
