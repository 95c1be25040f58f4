import { BROKER_DEFAULTS, type BrokerSettings } from "../../protocol/settings.ts";
import { BROKER_KEYS, BROKER_VALUES, isBrokerKey, isConsumerKey } from "../setting-values.ts";
import { child, entriesOf, refuse, type Tree, topmost } from "../tree.ts";
import { unknownName } from "../wording.ts";
import { read } from "./read.ts";

type NumericKey = Extract<keyof BrokerSettings, `${string}.ms`>;

/** What a broker checks when it starts. */
const ORDER: [NumericKey, "at most" | "below", NumericKey][] = [
  ["group.consumer.min.heartbeat.interval.ms", "at most", "group.consumer.heartbeat.interval.ms"],
  ["group.consumer.heartbeat.interval.ms", "at most", "group.consumer.max.heartbeat.interval.ms"],
  ["group.consumer.min.session.timeout.ms", "at most", "group.consumer.session.timeout.ms"],
  ["group.consumer.session.timeout.ms", "at most", "group.consumer.max.session.timeout.ms"],
  ["group.consumer.heartbeat.interval.ms", "below", "group.consumer.session.timeout.ms"],
];

export function readBroker(written: Tree): BrokerSettings {
  const settings = structuredClone(BROKER_DEFAULTS);
  for (const [key, entry] of entriesOf(written)) {
    if (isConsumerKey(key)) refuse(entry, `${key} is a consumer setting; it belongs in a pool's config`);
    if (!isBrokerKey(key)) refuse(entry, unknownName("broker setting", key, BROKER_KEYS));
    if (entry.value !== null) Object.assign(settings, { [key]: read<unknown>(BROKER_VALUES[key], entry, key) });
  }
  for (const [low, relation, high] of ORDER) {
    if (settings[low] < settings[high] || (relation === "at most" && settings[low] === settings[high])) continue;
    refuse(
      topmost([child(written, low), child(written, high)], written),
      `${low} (${settings[low]}) must be ${relation} ${high} (${settings[high]}), or a broker does not start`,
    );
  }
  return settings;
}
