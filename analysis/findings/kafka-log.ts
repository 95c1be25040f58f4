// The fixed parts of the lines that Apache Kafka 4 and each client log at INFO or above.
import type { ClientName } from "../../model/scenario.ts";
import type { MemberProcess } from "../observations/processes.ts";
import { isClassic, isStatic } from "../symptoms/membership.ts";
import type { KafkaLog } from "./finding.ts";

type LoggedEvent =
  | "sessionTimeout"
  | "maxPoll"
  | "rebalanceTimeout"
  | "syncTimeout"
  | "rebalance"
  | "deploy"
  | "lost"
  | "duplicateId"
  | "noCommonAssignor"
  | "none";

type Phrases = Partial<Record<LoggedEvent, string[]>>;

const EXPIRED = "has failed, removing it from the group";
const LEFT = "has left group through explicit `LeaveGroup` request";

const CLASSIC_BROKER: Phrases = {
  sessionTimeout: [EXPIRED, "on heartbeat expiration"],
  maxPoll: [LEFT],
  rebalanceTimeout: ["removed dynamic members who haven't joined"],
  syncTimeout: ["on pending sync request expiration"],
  rebalance: ["Preparing to rebalance group", "Stabilized group"],
  deploy: [LEFT, "Adding new member"],
};

/** Only the Java client gives a reason in LeaveGroup. librdkafka and KafkaJS send versions that have no such field. */
const CLASSIC_BROKER_WITH_REASONS: Phrases = {
  ...CLASSIC_BROKER,
  maxPoll: ["client reason: consumer poll timeout has expired"],
  deploy: ["client reason: the consumer is being closed", "Adding new member"],
};

/** A static member sends no LeaveGroup, and the join barrier does not remove it. */
const CLASSIC_BROKER_STATIC: Phrases = {
  ...CLASSIC_BROKER,
  maxPoll: [EXPIRED],
  rebalanceTimeout: ["Stabilized group"],
  deploy: ["Replacing previously mapped member"],
  duplicateId: ["Replacing previously mapped member"],
};

const CONSUMER_BROKER: Phrases = {
  sessionTimeout: ["fenced from the group because the member session expired"],
  maxPoll: ["left the consumer group"],
  rebalanceTimeout: ["fenced from the group because it failed to transition from epoch"],
  rebalance: ["Bumped group epoch", "Computed a new target assignment"],
  deploy: ["left the consumer group", "joins the consumer group"],
  duplicateId: ["cannot join the group because the instance id is owned by member"],
};

const INCOMPATIBLE = "supported protocols are incompatible with those of existing members";
/** The Java client logs this whether a heartbeat or a commit was the first to be refused. */
const JAVA_UNKNOWN = "encountered UNKNOWN_MEMBER_ID from";
const KAFKAJS_UNKNOWN = "The coordinator is not aware of this member";
const LIBRDKAFKA_MAX_POLL = "Application maximum poll interval";

/** A user's own program has no entry, since the lab does not know its library. */
const CLASSIC_CLIENTS: Partial<Record<ClientName, Phrases>> = {
  java: {
    sessionTimeout: [JAVA_UNKNOWN],
    maxPoll: ["consumer poll timeout has expired"],
    rebalanceTimeout: [JAVA_UNKNOWN],
    rebalance: ["Request joining group due to: group is already rebalancing"],
    deploy: ["sending LeaveGroup request to coordinator"],
    lost: ["Lost previously assigned partitions"],
    duplicateId: ["Caught fenced group.instance.id"],
    noCommonAssignor: [INCOMPATIBLE],
  },
  librdkafka: {
    sessionTimeout: ["Consumer group session timed out"],
    maxPoll: [LIBRDKAFKA_MAX_POLL],
    duplicateId: ["Static consumer fenced by other consumer"],
    noCommonAssignor: ["JoinGroup failed: Broker: Inconsistent group protocol"],
  },
  kafkajs: {
    sessionTimeout: [KAFKAJS_UNKNOWN],
    rebalanceTimeout: [KAFKAJS_UNKNOWN],
    rebalance: ["The group is rebalancing"],
    noCommonAssignor: [INCOMPATIBLE],
  },
};

const JAVA_STATIC: Phrases = {
  ...CLASSIC_CLIENTS.java,
  rebalanceTimeout: ["encountered ILLEGAL_GENERATION from"],
  deploy: [],
};

const CONSUMER_CLIENTS: Partial<Record<ClientName, Phrases>> = {
  java: {
    sessionTimeout: ["to FENCED"],
    maxPoll: ["Consumer poll timeout has expired"],
    rebalanceTimeout: ["to FENCED"],
    deploy: ["Completed leaving the group"],
    lost: ["Lost previously assigned partitions"],
    duplicateId: ["failed due to unreleased instance id"],
  },
  librdkafka: {
    maxPoll: [LIBRDKAFKA_MAX_POLL],
    duplicateId: ["The instance ID is still used by another member"],
  },
};

/** For lines that only the Java client logs. */
export function clientLog(proc: MemberProcess | null, lines: string[]): KafkaLog {
  return { broker: [], client: proc?.client === "java" ? lines : [] };
}

function phrasesOf(proc: MemberProcess): [broker: Phrases, client: Phrases | undefined] {
  const isJava = proc.client === "java";
  if (!isClassic(proc)) return [CONSUMER_BROKER, CONSUMER_CLIENTS[proc.client]];
  if (isStatic(proc)) return [CLASSIC_BROKER_STATIC, isJava ? JAVA_STATIC : CLASSIC_CLIENTS[proc.client]];
  return [isJava ? CLASSIC_BROKER_WITH_REASONS : CLASSIC_BROKER, CLASSIC_CLIENTS[proc.client]];
}

export function kafkaLog(event: LoggedEvent, proc: MemberProcess): KafkaLog {
  const [broker, client] = phrasesOf(proc);
  return { broker: broker[event] ?? [], client: client?.[event] ?? [] };
}
