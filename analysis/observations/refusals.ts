// The requests that the Kafka listener refused, other than the errors that steer a rebalance.
import type { EventOf, LabEvent } from "../../model/events.ts";
import type { ErrorName } from "../../protocol/errors.ts";
import { groupBy, sum } from "../../util/collections.ts";
import { ofType } from "./processes.ts";

/** All refusals of one API with one error and cause. */
export interface Refusal {
  api: string;
  error: ErrorName;
  /** The topics, groups or transactional ids that the requests were about. */
  subjects: string[];
  members: string[];
  count: number;
  /** True if the cause is a limit of the lab. False if Kafka gives the same answer. */
  byLab: boolean;
  advice: string;
}

const KAFKA_ADVICE: Partial<Record<ErrorName, string>> = {
  TOPIC_ALREADY_EXISTS: "This is harmless if the program creates its topics at each start.",
  UNKNOWN_TOPIC_OR_PARTITION: "If the program does not create the topic itself, add it under topics.",
  INVALID_SESSION_TIMEOUT:
    "Keep session.timeout.ms within group.min.session.timeout.ms and group.max.session.timeout.ms.",
  INCONSISTENT_GROUP_PROTOCOL: "Give all members of the group an assignor in common.",
  FENCED_INSTANCE_ID: "Give each consumer a group.instance.id of its own.",
  UNRELEASED_INSTANCE_ID: "The instance id is in use until its previous owner leaves or its session ends.",
  MESSAGE_TOO_LARGE: "Send smaller batches, or create the topic with a higher max.message.bytes.",
};

const AUTO_CREATED_ADVICE =
  "This is harmless: the topic was then created automatically. To choose its partitions, add it under topics.";

/** The lab's own refusals come first. */
export function refusalsOf(events: LabEvent[]): Refusal[] {
  const autoCreated = new Set(
    ofType(events, "topic-created").flatMap(({ topic, automatic }) => (automatic ? topic : [])),
  );
  const createdTopic = ({ api, subject }: EventOf<"request-refused">): boolean =>
    api === "Metadata" && autoCreated.has(subject ?? "");
  // A program that creates a topic, as Kafka Streams does, first asks whether it exists.
  const asked = new Set(ofType(events, "topic-created").flatMap(({ topic, automatic }) => (automatic ? [] : topic)));
  const notable = ofType(events, "request-refused").filter(
    ({ api, error, subject }) =>
      !(api === "Metadata" && error === "UNKNOWN_TOPIC_OR_PARTITION" && asked.has(subject ?? "")),
  );
  const kinds = groupBy(notable, (refusal) =>
    JSON.stringify([refusal.api, refusal.error, refusal.byLab && refusal.message, createdTopic(refusal)]),
  );
  const refusals = [...kinds.values()].map((all): Refusal => {
    const { api, error, byLab, message } = all[0] as (typeof all)[number];
    const known = all.every(createdTopic) ? AUTO_CREATED_ADVICE : KAFKA_ADVICE[error];
    const ordinary = known ?? message ?? "Check that the program handles this error.";
    return {
      api,
      error,
      subjects: [...new Set(all.flatMap(({ subject }) => subject ?? []))],
      members: [...new Set(all.map(({ member }) => member))],
      count: sum(all.map(({ count }) => count)),
      byLab,
      advice: byLab ? (message ?? "") : `Kafka gives the same answer. ${ordinary}`,
    };
  });
  return refusals.sort((a, b) => Number(b.byLab) - Number(a.byLab));
}
