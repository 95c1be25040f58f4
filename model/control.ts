// The messages between the runner and its processes. They never travel over a link that a fault can affect.
import type { BrokerSettings, ConsumerSettings } from "../protocol/settings.ts";
import type { CoordinatorEvent, MemberEvent, OffsetRange } from "./events.ts";
import type { RecordRun } from "./record-run.ts";
import type {
  AppSpec,
  ClientName,
  DoneSpec,
  Failover,
  RecordTime,
  RequestFault,
  Subscription,
  TopicSpec,
  UserAssignors,
} from "./scenario.ts";

export interface MemberSpec {
  name: string;
  /** How many processes had this name before. */
  incarnation: number;
  seed: number;
  client: ClientName;
  subscribe: Subscription;
  settings: ConsumerSettings;
  /** The settings that the user set, rather than left at their defaults. */
  given: (keyof ConsumerSettings)[];
  app: AppSpec;
  done?: DoneSpec;
  assignors?: UserAssignors;
  /** When the process has finished starting, and creates its consumer. */
  startAtMs: number;
  /** Whether it sends `polled` reports, which only a liveness probe needs. */
  reportsPolls?: boolean;
}

export interface TopicChange {
  atMs: number;
  topic: string;
  partitions: number;
  rate: number;
}

export interface CoordinatorSpec {
  incarnation: number;
  seed: number;
  settings: BrokerSettings;
  topics: TopicSpec[];
  /** The changes so far in this run, from which a restarted coordinator rebuilds the same logs. */
  topicChanges: TopicChange[];
  /** The scenario's groups, with the topics that they first read. */
  groups: { groupId: string; topics: string[] }[];
  freshGroup: boolean;
  sampleEveryMs: number;
  /** Makes this run's record ids differ from those of every other run. */
  runId?: string;
  /** The topics whose produced records are searched for record ids. */
  doneTopics?: string[];
  /** Set if the gateway stands in the coordinator's place. */
  kafka?: KafkaRunSpec;
}

/** The real cluster that a run plays on. */
export interface KafkaRunSpec {
  bootstrap: { host: string; port: number }[];
  /** Comes before each of the scenario's topic names and group ids on the cluster. Empty if users' clients take part. */
  prefix: string;
}

/** The time for which a group is taken to have run undisturbed, and what one member read meanwhile. */
export interface QuietPeriod {
  quietMs: number;
  recordsPerSecond: number;
  /** Producer batches, over all of the member's partitions. */
  batchesPerSecond: number;
}

export type MemberCommand =
  /** Shifts the member's heartbeats as far as they would have drifted in this period. */
  | { do: "drift"; period: QuietPeriod }
  | { do: "stall"; stalled: boolean }
  /** Null restores the pool's own record time. */
  | { do: "slow"; record: RecordTime | null }
  /** Null ends the limit. */
  | { do: "throttle"; cpu: number | null; untilMs: number | null }
  /** Answers the oldest `dependency-called` that has no answer yet. */
  | { do: "wait-for-slot"; waitMs: number };

export type CoordinatorCommand =
  | ({ do: "change-topic" } & TopicChange)
  | Failover
  | (RequestFault & { member: string })
  /** Sets whether this member's fetch replies are padded to the size of their records. */
  | { do: "send-payloads"; member: string; on: boolean }
  /** Asks for the final sample of offsets. The coordinator reports `sampled` after it. */
  | { do: "sample" };

/** How late timers fired. Only large delays come with the time at which the timer was due. */
export interface LatenessReport {
  type: "lateness";
  smallMs: number[];
  large: { dueMs: number; lateMs: number }[];
}

/** From `startMs` on, these records need one slot of the member's dependency for `holdMs`. */
export interface DependencyCall {
  type: "dependency-called";
  startMs: number;
  holdMs: number;
  records: number;
}

/** The parts of a run's time in which the application only waits. */
export interface RunWaits {
  /** For a slot of its dependency. */
  slotWaitMs?: number;
  /** Between the attempts at a record. It is set only for a failing record, which is a run of its own. */
  backoffMs?: number;
}

export type MemberReport =
  | MemberEvent
  | DependencyCall
  | LatenessReport
  /**
   * Sent before these records are processed. It also means that the previous `work` is finished, unless a `work-cut`
   * came in between. With `app.workers` it is sent for one record, after that is finished.
   */
  | ({ type: "work"; batchStartMs: number; batchRecords: number; waits?: RunWaits | undefined } & RecordRun)
  /** With `commit: polled`: the poll loop has passed these records to its workers, and may now commit them. */
  | { type: "records-queued"; ranges: OffsetRange[] }
  /** Only the first `done` records of the last `work` were processed. */
  | { type: "work-cut"; done: number }
  /** Reported after the heartbeat is sent, so that the time to report it is not counted in the round trip. */
  | { type: "heartbeat-sent"; sentMs: number }
  | { type: "heartbeat-ended"; answered: boolean }
  /** The application has called poll or, with `isIdle`, waits inside it until its next report. */
  | { type: "polled"; isIdle: boolean }
  | { type: "commit-answered"; rttMs: number; count?: number };

/** A batch was stored in one of the `doneTopics`, or in a topic with `id: key`. The range gives its offsets there. */
export interface BatchProduced extends OffsetRange {
  type: "batch-produced";
  /** Rises with each report. A restarted coordinator repeats its last report, which a kill may have cut off. */
  sequence: number;
  member: string;
  /** The records whose ids the batch holds. An id that is in two of the batch's records is in two ranges. */
  ids: OffsetRange[];
  /** For a topic with `id: key`: each record's key. */
  keys?: (string | null)[];
  /** For a done topic, if any topic has `id: key`: each record's key, value and header values, one on a line. */
  texts?: string[];
}

/**
 * A program is about to create this name on a real cluster, so the name belongs to the run and is removed with it.
 * `name-released` takes that back, because the cluster refused to create it.
 */
export interface NameClaim {
  type: "name-claimed" | "name-released";
  kind: "topic" | "group" | "transactional-id";
  name: string;
}

/**
 * Kafka cannot delete a transactional id. A run leaves its ids with this transaction timeout, which nobody would choose,
 * so that a later run knows that it may use them again. It must not be short, because the broker also allows only that
 * long for replicating the change.
 */
export const RETIRED_TRANSACTION_TIMEOUT_MS = 12_347;

/** A real broker has stored a batch that this member sent to one of the `doneTopics`. */
export interface BatchAppended {
  type: "batch-appended";
  member: string;
  topic: string;
  partition: number;
  baseOffset: number;
}

export type CoordinatorReport =
  CoordinatorEvent | LatenessReport | BatchProduced | BatchAppended | NameClaim | { type: "sampled" };
