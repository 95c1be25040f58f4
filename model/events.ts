// The event log: one JSON object per line of events.jsonl. Every figure that the lab gives is derived from it.
import type { ErrorName } from "../protocol/errors.ts";
import type { Api } from "../protocol/messages.ts";
import type { TopicPartitions } from "../protocol/partitions.ts";
import type { ConsumerSettings } from "../protocol/settings.ts";
import type { Cause } from "./metrics.ts";
import type { ClientName, Fault, LinkName, RequestFault, Scenario, Step } from "./scenario.ts";

export const FORMAT_VERSION = 1;

/** The name under which the coordinator's process appears. No pool's member can have it. */
export const COORDINATOR = "coordinator";
/** The process that a `timer-late` event names when Docker or Podman was slow to carry out a step. */
export const CONTAINER_ENGINE = "the container engine";

export type GroupState =
  "Empty" | "PreparingRebalance" | "CompletingRebalance" | "Assigning" | "Reconciling" | "Stable";

/** Pairs of a value in milliseconds and how often it was seen. */
export type Histogram = [valueMs: number, count: number][];

export interface OffsetRange {
  topic: string;
  partition: number;
  from: number;
  /** Exclusive. */
  to: number;
}

interface FetchPosition extends Omit<OffsetRange, "to"> {
  /** The group's offset at that moment; -1 for none. */
  committed: number;
}

export interface KafkaDescription {
  /** The release, such as `4.4`. Null if the brokers give no sign of it. */
  version: string | null;
  clusterId: string | null;
  brokers: number;
  /** Comes before each of the scenario's topic names and group ids on the cluster. */
  prefix: string;
}

type RunnerEvent =
  | {
      type: "run-started";
      formatVersion: number;
      scenario: Scenario;
      seed: number;
      mode: "live" | "sim";
      network: "toxiproxy" | "embedded" | "virtual";
      /** The ids of generated records are derived from it. Only a live run with a records file has one. */
      runId?: string;
      /** Set if the run plays on a real cluster. `scenario.coordinator` then has that cluster's settings. */
      kafka?: KafkaDescription;
    }
  /** A real cluster stored these records of the lab's only now. The earliest of them was due at `dueMs`. */
  | { type: "feed-delayed"; dueMs: number; ranges: OffsetRange[] }
  | {
      type: "run-ended";
      reason: "completed" | "interrupted" | "lab-failure" | "program-failed";
      message: string | null;
    }
  /** The timeline grows as controllers act, and as the user of a standing lab injects faults. */
  | { type: "step-added"; step: Step }
  /** `step` is an index into the timeline. A step with `repeat` fires many times. `forMs` is a length that was drawn. */
  | { type: "step-fired"; step: number; targets: string[]; forMs?: number }
  /** `step` is null for the first processes and for a restart after a crash. */
  | {
      type: "process-started";
      member: string;
      pool: string;
      group: string;
      client: ClientName;
      topics: string[];
      /** Where they differ from the pool's own. */
      settings: Partial<ConsumerSettings>;
      /** For a user's program: the settings that the scenario sets, and that the program is expected to use. */
      given?: (keyof ConsumerSettings)[];
      step: number | null;
    }
  | { type: "process-signalled"; member: string; signal: "SIGTERM" | "SIGKILL"; step: number | null }
  | { type: "process-exited"; member: string; reason: "closed" | "killed" | "failed" }
  | { type: "fault-started"; id: number; step: number; member: string; fault: Fault | RequestFault }
  | { type: "fault-ended"; id: number; member: string }
  | TopicChanged;

/** A step changed the topic or, with `byClient`, a client added partitions to it. */
type TopicChanged = { type: "topic-changed"; topic: string; partitions: number; rate: number; byClient?: true };

/** The delays of some records. The histogram's values are within 0.8% of the true ones, and the rest within 0.2%. */
export interface DelaySample {
  totalMs: number;
  minMs: number;
  maxMs: number;
  /** How many were longer than the scenario's deadline. */
  late: number;
  histogram: Histogram;
}

/** What the runner derives from the processes' frequent reports. */
type RecorderEvent =
  /**
   * Covers the time since the group's previous sample. An unanswered heartbeat is in the histogram with the time that
   * it waited.
   */
  | {
      type: "members-sampled";
      group: string;
      processed: number;
      heartbeatRtt: Histogram;
      heartbeatsUnanswered: number;
      commitRtt: Histogram;
    }
  /**
   * The delays of all records that were processed, logged once at the end. Records are divided into slices by when they
   * reached the log, so that the analysis can choose where measuring starts.
   */
  | {
      type: "delays-counted";
      sliceStartsMs: number[];
      /** Each list has the group ids of one application. A record counts once for all of them. */
      sharedIds: string[][];
      /** `slices` is null if a record was processed that the lab had not produced. A slice without records is null. */
      topics: { group: string; topic: string; slices: (DelaySample | null)[] | null }[];
    }
  /**
   * Covers the time since `startMs`. `busyMs` is how long the dependency's average slot was in use, by any group. The
   * other figures are those of this group's calls that began in that time.
   */
  | {
      type: "dependency-sampled";
      group: string;
      dependency: string;
      startMs: number;
      busyMs: number;
      records: number;
      waitMs: number;
    }
  | { type: "lateness-sampled"; lateness: Histogram }
  /** A timer of the lab's fired late by a large amount. `process` may also be `runner` or `proxy`. */
  | { type: "timer-late"; process: string; dueMs: number; lateMs: number }
  | { type: "machine-slept"; sleptMs: number }
  /** A run of consecutive offsets that a member processed between `startMs` and `endMs`. */
  | ({
      type: "processed";
      member: string;
      group: string;
      startMs: number;
      endMs: number;
      /** Set if workers processed them, so that records before them may be unfinished. */
      isUnordered?: true;
    } & OffsetRange)
  /** The records that a member with `commit: polled` had queued and not finished, when it or the run ended. */
  | { type: "left-in-queue"; member: string; group: string; ranges: OffsetRange[] }
  /** The record that a member was working on when it or the run ended, if its client may have committed that record. */
  | { type: "left-in-hand"; member: string; group: string; topic: string; partition: number; offset: number }
  /** The records that a user's program finished just after the run, and committed records that it may still finish. */
  | { type: "in-flight"; member: string; group: string; finished: OffsetRange[]; undecided: OffsetRange[] }
  /**
   * A batch that took long. It is logged when it ends, or when the poll timer expires during it. `slowest` is the
   * record that took longest.
   */
  | {
      type: "slow-batch";
      member: string;
      group: string;
      startMs: number;
      endMs: number;
      records: number;
      finished: boolean;
      meanRecordMs: number;
      slowest: { topic: string; partition: number; offset: number; ms: number };
      /** Set if the batch waited for its dependency's slots. */
      slotWaitMs?: number;
      /** Set if some of its records failed: how many, and their time with all attempts and backoffs. */
      failed?: { records: number; ms: number };
    };

/** A place where a user's program shows that it has finished a record. */
export interface Destination {
  kind: "acks" | "topic" | "output" | "verify";
  /** The topic's name, for that kind. */
  topic: string | null;
  /** How many different records showed up there. */
  records: number;
  /** How many times a record showed up there again, allowing for `done.perRecord`. Null for `verify`. */
  duplicates: number | null;
  /** For a topic, the records of batches that held no id. For the output, the lines with an id that did not match. */
  unmatched: number;
}

/** Why the lab cannot tell whether a user's program finished some records. */
export type UndecidedReason =
  /** A running process may still finish them. */
  | "in-flight"
  /** Their lines may have been in an output buffer when the process was killed. */
  | "buffered-output"
  /** They may be waiting in one of the program's own topics, such as a repartition or retry topic. */
  | "forwarded"
  /** Their topic has `id: key`, and their keys do not identify them. */
  | "unusable-key"
  /** What the program wrote for them was in a transaction that was still open. */
  | "open-transaction"
  /** The lab could not read the done topics of a real cluster to their end. */
  | "unread-output"
  /** No id of their topic showed up anywhere. */
  | "unconfirmed-topic";

/** What the runner found out about the records of a group with users' programs, when the run ended. */
type LossCheckEvent = { group: string } & (
  | { type: "done-counted"; destinations: Destination[] }
  /** The records whose ids `--verify` printed. Null if it did not run to a successful end. */
  | { type: "verified"; ranges: OffsetRange[] | null }
  /** If the group has passed these records without finishing them, they do not count as lost. */
  | { type: "records-undecided"; reason: UndecidedReason; ranges: OffsetRange[] }
  /** These offsets of the group's topics hold transaction markers or aborted records, which need no processing. */
  | { type: "offsets-unused"; ranges: OffsetRange[] }
  /** The keys of unfinished records in a topic with `id: key`, for the lists of lost and undecided records. */
  | { type: "record-keys"; topic: string; partition: number; keys: [offset: number, key: string][] }
);

export interface MemberRef {
  /** The lab's name for the process, such as `worker-1`. */
  member: string;
  memberId: string;
  /** Set if that process runs several consumers, such as `worker-1/0`. */
  consumer?: string;
}

/** What last renewed a session. */
export type Contact = "heartbeat" | "commit" | "join" | "sync" | "reload" | "migration";

export type RemovalReason =
  | "left"
  | "session-timeout"
  /** It missed the join barrier or, under KIP-848, did not revoke in time. */
  | "rebalance-timeout"
  | "sync-timeout"
  /** Another process took its `group.instance.id`. */
  | "replaced"
  | "group-full"
  /** A real broker removed it, and the evidence fits no timer or more than one. */
  | "unknown";

export interface Grant extends MemberRef {
  epoch: number;
  /** All that the member may hold from now on. */
  partitions: TopicPartitions;
  /** KIP-848: what it was told to give up and has not yet released. */
  revoking?: TopicPartitions;
}

export interface GroupMemberInfo extends MemberRef {
  instanceId: string | null;
  protocol: "classic" | "consumer";
  sessionTimeoutMs: number;
  rebalanceTimeoutMs: number;
}

/** The Kafka listener answered with an error that is no routine part of a rebalance, or could not answer at all. */
export interface RequestRefused {
  type: "request-refused";
  member: string;
  /** Kafka's name for the API. If the lab does not know it, `API` and its key. `unknown` for unreadable bytes. */
  api: string;
  apiVersion: number | null;
  error: ErrorName;
  /** The topic, group or transactional id that the error is about. */
  subject: string | null;
  /** True if the cause is a limit of the lab. False if Kafka gives the same answer. */
  byLab: boolean;
  /** With `byLab`, this says what to do. */
  message: string | null;
  /** How many such requests came since the previous event for them. */
  count: number;
}

/** The settings in a real client's request to join a group as a new member, whether or not it was accepted. */
export interface ClientSettings {
  type: "client-settings";
  member: string;
  group: string;
  clientId: string;
  protocol: "classic" | "consumer";
  /** As the client spells them, in its order of preference. Empty if a KIP-848 client leaves the choice to the broker. */
  assignors: string[];
  instanceId: string | null;
  /** Null under KIP-848, where the broker sets it. */
  sessionTimeoutMs: number | null;
  /** Null if the request does not have one. */
  rebalanceTimeoutMs: number | null;
}

export type CoordinatorEvent =
  /** The gateway says how often it describes each group. */
  | { type: "coordinator-started"; incarnation: number; describeEveryMs?: number }
  /** The gateway cannot read this group's protocol, so the log has none of its members and rebalances. */
  | { type: "group-unobserved"; group: string; protocol: "streams" }
  /** The group as a restarted coordinator found it stored; a `granted` and a `group-state` follow. */
  | { type: "group-loaded"; group: string; generation: number; members: GroupMemberInfo[] }
  | { type: "group-state"; group: string; state: GroupState; protocol: "classic" | "consumer" }
  /** The trigger as the coordinator sees it. The analysis finds the root cause behind it. */
  | {
      type: "rebalance-triggered";
      group: string;
      cause: Cause;
      member: string | null;
      memberId: string | null;
      consumer?: string;
    }
  /** The join barrier closed or, under KIP-848, a target assignment was computed. */
  | {
      type: "generation-reached";
      group: string;
      generation: number;
      members: number;
      leader: string | null;
      assignor: string | null;
      waitedFor: string | null;
      /** Members that had not joined when the barrier closed. */
      absent: string[];
      /** Set if one of those runs several consumers: the same list, with the consumers' own names. */
      absentConsumers?: string[];
    }
  /** Also sent again when a member's timeouts change. */
  | ({ type: "member-added"; group: string } & GroupMemberInfo)
  | ({
      type: "member-removed";
      group: string;
      reason: RemovalReason;
      lastContactMs: number;
      lastContact: Contact;
      /** On a real broker: it was last known to be a member this long before. */
      withinMs?: number;
    } & MemberRef)
  /** All of the grants take effect together. */
  | { type: "granted"; group: string; grants: Grant[] }
  /** A rebalance request, or any refused request. It is logged at the time of its reply. */
  | ({
      type: "exchange";
      group: string;
      api: Api | "TxnOffsetCommit";
      receivedMs: number;
      generation: number | null;
      error: ErrorName;
      /** The reason that the member gave in LeaveGroup. */
      reason?: string;
    } & MemberRef)
  /** A member's first accepted commit since anything changed that could fence it. */
  | ({ type: "commit-accepted"; group: string; generation: number; partitions: TopicPartitions } & MemberRef)
  | { type: "message-dropped"; member: string; api: Api; lose: "request" | "reply" }
  /** A `refuse` step answered the request, so it has no `exchange`. */
  | { type: "error-injected"; member: string; api: Api; error: ErrorName }
  /** `automatic` means that a client only asked for the topic's metadata. */
  | { type: "topic-created"; topic: string; partitions: number; automatic?: true }
  | TopicChanged
  /** The `topic-changed` of a step at `dueMs` took effect only now, as when the coordinator was paused. */
  | { type: "topic-change-delayed"; topic: string; dueMs: number }
  /** Follows the `offsets-deleted` of each group that had offsets in the topic. */
  | { type: "topic-deleted"; topic: string }
  /** Follows the group's `offsets-deleted` events. */
  | { type: "group-deleted"; group: string }
  | { type: "offsets-deleted"; group: string; topic: string; offsets: { partition: number; committed: number }[] }
  /** A broker of a real cluster has stopped answering or left its metadata, or has come or come back. */
  | { type: "broker-left" | "broker-joined"; broker: number }
  | RequestRefused
  | ClientSettings
  /** A real client asks to join again, and says that it has given up all its partitions, as an eager one does. */
  | { type: "rejoined-empty"; member: string; group: string; memberId: string }
  /** A client's first Produce request for this topic. It is logged only in a run with users' programs. */
  | { type: "produce-started"; member: string; topic: string }
  /** A client of the Kafka listener asked for these partitions, for the first time since their latest grant to it. */
  | { type: "fetch-started"; group: string; member: string; positions: FetchPosition[] }
  /**
   * What the Kafka listener sent to a client since `startMs`. Contiguous ranges are merged, and a partition's are in order.
   * A fetch names no group. What was sent may yet be lost on the way, or be dropped by the client unprocessed.
   */
  | { type: "delivered"; member: string; startMs: number; ranges: OffsetRange[] }
  | { type: "offsets-sampled"; group: string; lag: number; commits: number }
  /** By partition number. A committed offset of -1 means none. */
  | { type: "offsets-final"; group: string; topic: string; committed: number[]; end: number[] };

export type CommitFailure =
  "CommitFailedException" | "RebalanceInProgressException" | "RetriableCommitFailedException" | "TimeoutException";

/** With `coordinator-moved`, the member closed the connection itself, after NOT_COORDINATOR or its like. */
export type DisconnectReason = "closed" | "request-timeout" | "session-timeout" | "coordinator-moved";

/** The events that a member reports. The log adds `member` and `group`. */
export type MemberEvent =
  | { type: "joining"; reason: string }
  /** Each is sent as its callback begins. With `takesTime`, a `callback-ended` follows when it returns. */
  | {
      type: "assigned" | "revoked" | "lost";
      partitions: TopicPartitions;
      takesTime?: true;
      /** With `onAssign.each`: how many of the assigned partitions the member did not hold before the rebalance. */
      newPartitions?: number;
    }
  | { type: "callback-ended"; startMs: number }
  /** The member begins to wait for its workers to finish this many records, in a revoke callback or before it closes. */
  | { type: "drain-started"; records: number; isShutdown: boolean }
  /** `left` is above 0 if `workers.drain` ran out first. */
  | { type: "drain-ended"; left: number }
  /** The member stopped fetching these ahead of their revocation. */
  | { type: "fetching-stopped"; partitions: TopicPartitions }
  /** The member can fetch these now. `reset` lists where `auto.offset.reset` chose the offset. */
  | { type: "positioned"; partitions: TopicPartitions; reset: { topic: string; partition: number; offset: number }[] }
  | { type: "poll-expired"; lastPollMs: number }
  /** The coordinator refused a member that keeps trying, as librdkafka does. Repeats of one error are not logged. */
  | { type: "join-refused"; error: ErrorName }
  | { type: "fenced"; api: Api; error: ErrorName }
  | { type: "commit-failed"; exception: CommitFailure; local: boolean }
  | { type: "disconnected"; link: LinkName; reason: DisconnectReason }
  /** Lines in the acks file of a user's program that were not valid acks. */
  | { type: "acks-ignored"; lines: number; first: string }
  /** The leader could not use the user's assignor. That ends the run. */
  | { type: "assignor-failed"; message: string }
  | { type: "fatal"; error: string };

export type EventBody =
  RunnerEvent | RecorderEvent | LossCheckEvent | CoordinatorEvent | (MemberEvent & { member: string; group: string });

export type LabEvent = EventBody & { atMs: number };
export type EventOf<T extends LabEvent["type"]> = LabEvent & { type: T };
