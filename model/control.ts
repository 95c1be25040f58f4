// What passes between the runner and its processes, out of band: never through a faulted link.

import type { BrokerSettings, ConsumerSettings } from "../protocol/settings.ts";
import type { CoordinatorEvent, MemberEvent, OffsetRange } from "./events.ts";
import type { AppSpec, ClientName, Drop, RecordTime, Subscription, TopicSpec } from "./scenario.ts";

export interface MemberSpec {
  name: string;
  /** How many processes had this name before. */
  incarnation: number;
  seed: number;
  client: ClientName;
  subscribe: Subscription;
  settings: ConsumerSettings;
  /** The settings that the user gave, as against defaults. */
  given: (keyof ConsumerSettings)[];
  app: AppSpec;
  /** When it has booted and creates its consumer. */
  startAtMs: number;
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
  /** So far in this run, so that a restarted coordinator holds the same logs. */
  topicChanges: TopicChange[];
  /** The scenario's groups, with the topics that they first read. */
  groups: { groupId: string; topics: string[] }[];
  freshGroup: boolean;
  sampleEveryMs: number;
}

export type MemberCommand =
  | { do: "stall"; stalled: boolean }
  /** Null restores the pool's own record time. */
  | { do: "slow"; record: RecordTime | null };

export type CoordinatorCommand =
  | ({ do: "change-topic" } & TopicChange)
  | (Drop & { member: string })
  /** Whether its fetches are answered at the full size of their records. */
  | { do: "send-payloads"; member: string; on: boolean }
  /** Asks for a last sample, which ends with `sampled`. */
  | { do: "sample" };

/** How late timers fired. Those too close to matter come without their time. */
export interface LatenessReport {
  type: "lateness";
  smallMs: number[];
  large: { dueMs: number; lateMs: number }[];
}

export type MemberReport =
  | MemberEvent
  | LatenessReport
  /** Sent before the work: these records take `recordMs` each from `startMs`. The work before is done, unless cut. */
  | {
      type: "work";
      startMs: number;
      recordMs: number;
      ranges: OffsetRange[];
      batchStartMs: number;
      batchRecords: number;
    }
  /** Only so many records of the last `work` were done. */
  | { type: "work-cut"; done: number }
  /** Reported after the send, so that reporting is no part of the round trip. */
  | { type: "heartbeat-sent"; sentMs: number }
  | { type: "heartbeat-ended"; answered: boolean }
  | { type: "commit-answered"; rttMs: number };

export type CoordinatorReport = CoordinatorEvent | LatenessReport | { type: "sampled" };
