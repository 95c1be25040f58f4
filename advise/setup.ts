// The group that is advised on, as plain data.
import type { Consumer } from "../analysis/remedies/remedy.ts";
import { supports } from "../analysis/remedies/remedy.ts";
import { heartbeatMsOf, sessionMsOf } from "../analysis/remedies/timers.ts";
import { CLIENTS } from "../model/clients.ts";
import type { LivenessSpec } from "../model/controllers.ts";
import type { AppSpec, ClientName, Pool, RecordTime } from "../model/scenario.ts";
import { BROKER_DEFAULTS, type BrokerSettings, type ConsumerSettings } from "../protocol/settings.ts";

export type Names = Pool["names"];

/** A scenario file, or a part of one, as the data that its YAML holds. */
export type ScenarioData = Record<string, unknown>;

export interface Topic extends ScenarioData {
  partitions: number;
  rate: number;
}

/** What the group should withstand. */
export interface Goals {
  pauseMs: number;
  /** The record time while a dependency is slow. */
  slowRecordMs: number;
  /** How long a lost replica's partitions may go unread. */
  maxRecoveryMs: number | null;
  /** How long a message may wait in any event but the slowdown. */
  maxDelayMs: number | null;
}

/** A group under one config. */
export interface Setup {
  /** The name of the pool that the events happen to. */
  pool: string;
  client: ClientName;
  /** Only those that are set. */
  settings: Partial<ConsumerSettings>;
  /** A pool's `app`, without its record time. */
  app: ScenarioData & Pick<AppSpec, "commit">;
  record: RecordTime;
  names: Names;
  /** Whether the instance id is drawn anew at every start, even after a crash. */
  hasRandomId?: boolean;
  replicas: number;
  concurrency: number;
  /** From a replica's start until it joins. */
  startupMs: number;
  graceMs: number;
  liveness?: LivenessSpec;
  /** `maxSurge` and `maxUnavailable` as a step has them. Those left out take Kubernetes' defaults. */
  bounds: { maxSurge?: string; maxUnavailable?: string };
  /** The round trip to the broker that is added to the simulation's own. */
  latencyMs: number;
  topics: Record<string, Topic>;
  /** The broker's settings that are set. */
  broker: Partial<BrokerSettings>;
  goals: Goals;
  /** The user's own scenario, if the group comes from one. The pools in `advised` all get `settings`. */
  scenario: { data: ScenarioData & { members: Record<string, ScenarioData> }; advised: string[] } | null;
}

export function consumerOf({ client, settings, broker }: Setup): Consumer {
  return { client, settings: { ...CLIENTS[client].defaults, ...settings }, broker: { ...BROKER_DEFAULTS, ...broker } };
}

export function isStatic({ settings }: Setup): boolean {
  return Boolean(settings["group.instance.id"]);
}

/** The timers in force, and the most records that the client hands out at once. */
export function timersOf(setup: Setup): { sessionMs: number; heartbeatMs: number; pollMs: number; batch: number } {
  const consumer = consumerOf(setup);
  const sessionMs = sessionMsOf(consumer);
  return {
    sessionMs,
    heartbeatMs: heartbeatMsOf(consumer),
    // A client without a poll timer loses its session instead.
    pollMs: supports(consumer, "max.poll.interval.ms") ? consumer.settings["max.poll.interval.ms"] : sessionMs,
    batch: supports(consumer, "max.poll.records") ? consumer.settings["max.poll.records"] : 1,
  };
}

export function constantTime(ms: number): RecordTime {
  return { p50Ms: ms, p99Ms: ms };
}
