// A remedy is a change of settings, as data. Findings and `advise` both take their proposals from this folder.

import { CLIENTS, refusalOf } from "../../model/clients.ts";
import type { ClientName } from "../../model/scenario.ts";
import type { ConfigChanges, SettingKey } from "../../model/spelling.ts";
import type { BrokerSettings, ConsumerSettings } from "../../protocol/settings.ts";
import { isKafkaAssignor } from "../../protocol/settings.ts";

/** What a remedy is worked out for: a client, with all the settings in force on it and on its broker. */
export interface Consumer {
  client: ClientName;
  settings: ConsumerSettings;
  broker: BrokerSettings;
}

export interface Remedy {
  title: string;
  changes: ConfigChanges;
  /** Empty, unless the broker would refuse `changes` or owns the setting, as it does the session under KIP-848. */
  brokerChanges: Partial<BrokerSettings>;
  /** Sentences on what must be true first, including what the application's code must change. */
  conditions: string[];
  /** A sentence on what gets worse. */
  caveat: string | null;
}

export function usesClassic({ settings }: Consumer): boolean {
  return settings["group.protocol"] === "classic";
}

export function supports({ client }: Consumer, key: SettingKey): boolean {
  return !CLIENTS[client].unsupported.includes(key);
}

/** A removed setting returns to the client's default. */
export function withRemedy(
  { client, settings, broker }: Consumer,
  { changes, brokerChanges }: Pick<Remedy, "changes"> & Partial<Remedy>,
): Consumer {
  const changed = Object.entries(changes).map(([key, value]) => [
    key,
    value ?? CLIENTS[client].defaults[key as SettingKey],
  ]);
  return {
    client,
    settings: { ...settings, ...Object.fromEntries(changed) },
    broker: { ...broker, ...brokerChanges },
  };
}

function withoutUnchanged<Changes extends object>(changes: Changes, current: Record<string, unknown>): Changes {
  const differs = ([key, value]: [string, unknown]): boolean => String(value) !== String(current[key]);
  return Object.fromEntries(Object.entries(changes).filter(differs)) as Changes;
}

/** Drops the settings that are already so. Returns null if none is left, or if the client would refuse the result. */
export function remedyFor(consumer: Consumer, draft: Pick<Remedy, "title"> & Partial<Remedy>): Remedy | null {
  const remedy = {
    conditions: [],
    caveat: null,
    ...draft,
    changes: withoutUnchanged(draft.changes ?? {}, consumer.settings),
    brokerChanges: withoutUnchanged(draft.brokerChanges ?? {}, consumer.broker),
  };
  const keys = Object.keys(remedy.changes) as SettingKey[];
  if (keys.length + Object.keys(remedy.brokerChanges).length === 0) return null;
  // The application may depend on what its own assignor keeps together, and the lab cannot tell.
  const ownsAssignor = !consumer.settings["partition.assignment.strategy"].every(isKafkaAssignor);
  if (ownsAssignor && keys.some((key) => key === "partition.assignment.strategy" || key === "group.protocol"))
    return null;
  if (!keys.every((key) => supports(consumer, key))) return null;
  return refusalOf(consumer.client, withRemedy(consumer, remedy).settings) === null ? remedy : null;
}

/** Works out each remedy on top of those before it, and joins them into one under the title of the first. */
export function inTurn(consumer: Consumer, ...parts: ((consumer: Consumer) => Remedy | null)[]): Remedy | null {
  let joined: Remedy | null = null;
  for (const part of parts) {
    const next = part(joined ? withRemedy(consumer, joined) : consumer);
    joined = joined && next ? join(joined, next) : (joined ?? next);
  }
  return joined;
}

function join(first: Remedy, second: Remedy): Remedy {
  return {
    title: first.title,
    changes: { ...first.changes, ...second.changes },
    brokerChanges: { ...first.brokerChanges, ...second.brokerChanges },
    conditions: [...first.conditions, ...second.conditions],
    caveat: [first.caveat, second.caveat].filter((each) => each !== null).join(" ") || null,
  };
}
