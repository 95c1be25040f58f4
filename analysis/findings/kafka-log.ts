// The fixed parts of the lines that Apache Kafka 4.4 and its Java client log at INFO or above.
import type { MemberProcess } from "../observations/processes.ts";
import type { KafkaLog } from "./finding.ts";

const CLASSIC = {
  sessionTimeout: {
    broker: ["has failed, removing it from the group", "on heartbeat expiration"],
    client: ["failed due to UNKNOWN_MEMBER_ID, resetting generation"],
  },
  maxPoll: {
    broker: ["client reason: consumer poll timeout has expired"],
    client: ["consumer poll timeout has expired"],
  },
  rebalanceTimeout: {
    broker: ["removed dynamic members who haven't joined"],
    client: ["failed due to UNKNOWN_MEMBER_ID, resetting generation"],
  },
  rebalance: {
    broker: ["Preparing to rebalance group", "Stabilized group"],
    client: ["Request joining group due to: group is already rebalancing"],
  },
  deploy: {
    broker: ["client reason: the consumer is being closed", "Adding new member"],
    client: ["sending LeaveGroup request to coordinator"],
  },
  lost: { broker: [], client: ["Lost previously assigned partitions"] },
  duplicateId: { broker: ["Replacing previously mapped member"], client: ["Caught fenced group.instance.id"] },
  none: { broker: [], client: [] },
} satisfies Record<string, KafkaLog>;

type LoggedEvent = keyof typeof CLASSIC;

/** A static member sends no LeaveGroup, and the join barrier does not remove it. */
const CLASSIC_STATIC: Record<LoggedEvent, KafkaLog> = {
  ...CLASSIC,
  maxPoll: { ...CLASSIC.maxPoll, broker: CLASSIC.sessionTimeout.broker },
  rebalanceTimeout: {
    broker: ["Stabilized group"],
    client: ["failed due to ILLEGAL_GENERATION, resetting generation"],
  },
  deploy: { broker: ["Replacing previously mapped member"], client: [] },
};

const CONSUMER: Record<LoggedEvent, KafkaLog> = {
  ...CLASSIC,
  sessionTimeout: {
    broker: ["fenced from the group because the member session expired"],
    client: ["transitioned from STABLE to FENCED"],
  },
  maxPoll: { broker: ["left the consumer group"], client: ["Consumer poll timeout has expired"] },
  rebalanceTimeout: {
    broker: ["fenced from the group because it failed to transition from epoch"],
    client: ["transitioned from RECONCILING to FENCED"],
  },
  rebalance: { broker: ["Bumped group epoch", "Computed a new target assignment"], client: [] },
  deploy: { broker: ["left the consumer group", "joins the consumer group"], client: ["Completed leaving the group"] },
  duplicateId: {
    broker: ["cannot join the group because the instance id is owned by member"],
    client: ["failed due to unreleased instance id"],
  },
};

/** Only the Java client's log lines are known. Other clients word theirs differently. */
export function clientLog(proc: MemberProcess | null, lines: string[]): KafkaLog {
  return { broker: [], client: proc?.client === "java" ? lines : [] };
}

export function kafkaLog(event: LoggedEvent, proc: MemberProcess): KafkaLog {
  const { "group.protocol": protocol, "group.instance.id": instanceId } = proc.settings;
  const table = protocol === "consumer" ? CONSUMER : instanceId === null ? CLASSIC : CLASSIC_STATIC;
  const { broker, client } = table[event];
  return { ...clientLog(proc, client), broker };
}
