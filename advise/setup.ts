import { CLIENTS } from "../model/clients.ts";
import type { AppSpec, ClientName } from "../model/scenario.ts";
import type { ConfigChanges } from "../model/spelling.ts";
import { BROKER_DEFAULTS, type ConsumerSettings } from "../protocol/settings.ts";

export type Names = "stable" | "fresh";

/** What the group should withstand. */
interface Goals {
  /** From a replica's stop until its successor joins. */
  restartMs: number;
  pauseMs: number;
  /** The record time while a dependency is slow. */
  slowRecordMs: number;
  /** How long a lost replica's partitions may go unread. It outranks the other goals. */
  maxRecoveryMs: number | null;
}

/** A group under one config. */
export interface Setup {
  client: ClientName;
  /** Only those that are set. */
  settings: Partial<ConsumerSettings>;
  commit: AppSpec["commit"];
  commitOnRevoke?: boolean;
  idleBetweenPollsMs?: number;
  names: Names;
  replicas: number;
  concurrency: number;
  partitions: number;
  rate: number;
  recordMs: number;
  goals: Goals;
}

export function configOf({ client, settings }: Pick<Setup, "client" | "settings">): ConsumerSettings {
  return { ...CLIENTS[client].defaults, ...settings };
}

export function supports({ client }: Pick<Setup, "client">, key: keyof ConsumerSettings): boolean {
  return !CLIENTS[client].unsupported.includes(key);
}

export function isClassic(setup: Setup): boolean {
  return configOf(setup)["group.protocol"] === "classic";
}

export function isStatic(setup: Pick<Setup, "client" | "settings">): boolean {
  return configOf(setup)["group.instance.id"] !== null;
}

/** The timers in force. Under KIP-848 the broker sets the first two. */
export function timersOf(setup: Setup): { sessionMs: number; heartbeatMs: number; pollMs: number } {
  const config = configOf(setup);
  const classic = isClassic(setup);
  const sessionMs = classic ? config["session.timeout.ms"] : BROKER_DEFAULTS["group.consumer.session.timeout.ms"];
  return {
    sessionMs,
    heartbeatMs: classic ? config["heartbeat.interval.ms"] : BROKER_DEFAULTS["group.consumer.heartbeat.interval.ms"],
    // A client without a poll timer loses its session instead.
    pollMs: supports(setup, "max.poll.interval.ms") ? config["max.poll.interval.ms"] : sessionMs,
  };
}

export function withChanges(setup: Setup, changes: ConfigChanges): Setup {
  const settings = Object.entries({ ...setup.settings, ...changes }).filter(([, value]) => value !== null);
  return { ...setup, settings: Object.fromEntries(settings) };
}

/** Two members, each as loaded as the group's busiest. What breaks one member does not depend on how many there are. */
export function busiestPair(setup: Setup): Setup {
  const members = setup.replicas * setup.concurrency;
  const replicas = Math.min(2, members);
  const partitions = replicas * Math.ceil(setup.partitions / members);
  return { ...setup, replicas, concurrency: 1, partitions, rate: (setup.rate * partitions) / setup.partitions };
}
