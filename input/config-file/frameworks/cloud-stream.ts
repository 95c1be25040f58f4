// Spring Cloud Stream's Kafka binder. A binding's keys outrank the binder's, which outrank `spring.kafka`.
import type { SettingKey } from "../../../model/spelling.ts";
import { LIMITS } from "../../limits.ts";
import { refuse } from "../../tree.ts";
import { flag, whole } from "../../values.ts";
import { quote } from "../../wording.ts";
import { type Entry, isVariable } from "../entry.ts";
import { type Match, matchOf, matchSettings } from "../names.ts";
import type { ValueReader } from "../value-reader.ts";
import type { Framework, Input } from "./framework.ts";
import { bootMatches, CONTAINER, commitOf } from "./spring-boot.ts";
import { type SpringKeys, springVariable, withoutBrackets } from "./spring-keys.ts";
import { PASTE_INSTEAD, refuseStreams, streamsKey } from "./unsupported.ts";

const ROOT = "spring.cloud.stream";
const BINDING_KEY = /^spring\.cloud\.stream\.(?:kafka\.)?bindings\.([^.]+)\.(.*)/;

/** The input bindings that use Kafka, each with its last entry. */
function inputsOf(keys: SpringKeys): Map<string, Entry> {
  const inputs = new Map<string, Entry>();
  for (const entry of keys.entries) {
    const [, name, rest = ""] = BINDING_KEY.exec(withoutBrackets(entry.key)) ?? [];
    if (
      name === undefined ||
      /-out-\d+$/.test(name) ||
      !(/-in-\d+$|^input$/.test(name) || /^(group$|consumer\.)/.test(rest))
    )
      continue;
    const binder = [...keys.find(`${ROOT}.default-binder`), ...keys.find(`${ROOT}.bindings.${name}.binder`)].at(
      -1,
    )?.value;
    const type = keys.find(`${ROOT}.binders.${binder}.type`).at(-1)?.value ?? binder ?? "kafka";
    if (!/^(rabbit|pulsar|kinesis|pubsub|solace)/.test(type)) inputs.set(name, entry);
  }
  return inputs;
}

/** Which binding a variable reaches depends on Spring's version, and a named binder has an environment of its own. */
function refuseUnreadable(entries: Entry[]): void {
  const unreadable = entries.filter((entry) =>
    (isVariable(entry)
      ? /^spring_cloud_stream_(kafka_)?(bindings|binders)_/i
      : /^spring\.cloud\.stream\.binders\./
    ).test(entry.key),
  );
  const found =
    matchSettings(unreadable)[0]?.entry ?? unreadable.find(({ key }) => /(concurrency|ack.?mode)$/i.test(key));
  if (found)
    refuse(
      found,
      `the lab cannot tell which Spring Cloud Stream binding ${quote(found.key)} reaches. ${PASTE_INSTEAD}`,
    );
}

export function cloudStream({ choice, warnings }: Input, keys: SpringKeys, values: ValueReader): Framework | null {
  const own = keys.entries.filter(({ key }) => /^spring.cloud.stream./i.test(key));
  const inputs = inputsOf(keys);
  const hasListener = keys.entries.some(({ key }) => /^spring.kafka.(consumer|listener)/i.test(key));
  const hasInputVariable = own.some((entry) => isVariable(entry) && /_GROUP$|_CONSUMER/i.test(entry.key));
  // With no input binding, the binder only produces.
  if (own.length === 0 || (inputs.size === 0 && hasListener && !hasInputVariable && matchSettings(own).length === 0))
    return null;
  const streams = streamsKey(own);
  if (streams) refuseStreams(streams);
  refuseUnreadable(own);

  const name = choice.among("bindings", [...inputs.keys()]);
  const ofBinding = (root: string, key: string): Entry[] => [
    ...keys.find(`${root}.default.${key}`),
    ...(name === undefined ? [] : keys.find(`${root}.bindings.${name}.${key}`)),
  ];
  const ofKafka = (key: string): Entry[] => ofBinding(`${ROOT}.kafka`, `consumer.${key}`);
  const home = inputs.get(name ?? "") ?? (own.at(-1) as Entry);
  if (values.readLast(ofKafka("auto-rebalance-enabled"), flag) === false) {
    refuse(home, "this binding assigns its partitions itself, so it never rebalances");
  }
  const groups = ofBinding(ROOT, "group");
  if (name !== undefined && groups.length === 0) {
    warnings.push(`${home.where}: ${quote(name)} has no group here; without one, every replica reads all partitions`);
  }

  const isShared = name !== undefined;
  const bindingMap = `${ROOT}.kafka.bindings.${name}.consumer.configuration`;
  const ofBinder = [
    ...bootMatches(keys, warnings).map((match) => ({ ...match, isShared })),
    ...keys.inMap(`${ROOT}.kafka.binder.configuration`, isShared),
    ...keys.inMap(`${ROOT}.kafka.binder.consumer-properties`, isShared),
  ];
  const isDropped = ({ entry, setting }: Match): boolean => {
    const drops = setting === "group.id" || (setting === "enable.auto.commit" && values.read(entry, flag) === true);
    if (drops) warnings.push(`${entry.where}: the binder ignores ${quote(entry.key)}, and so does the lab`);
    return drops;
  };
  const matches = [
    ...groups.map((entry) => matchOf(entry, "group.id")),
    ...ofBinder.filter((match) => !isDropped(match)),
    ...keys.inMap(`${ROOT}.kafka.default.consumer.configuration`, isShared),
    ...(name === undefined ? [] : keys.inMap(bindingMap)),
    ...ofKafka("start-offset").map((entry) => matchOf(entry, "auto.offset.reset")),
  ];
  const pathOf = (setting: SettingKey): string[] => {
    const path = [...(name === undefined ? `${ROOT}.kafka.binder.configuration` : bindingMap).split("."), setting];
    return isVariable(home) ? [springVariable(path.join("."))] : path;
  };
  const ofOthers = new Set(own.filter(({ key }) => (BINDING_KEY.exec(withoutBrackets(key))?.[1] ?? name) !== name));
  const bound = [...matches, ...ofBinder, ...[...ofOthers].map((entry) => matchOf(entry, "group.id"))];
  keys.warnOfUnbound(/^spring.cloud.stream./i, bound, ({ setting }) => pathOf(setting).join("."), warnings);
  const listenerKey = keys.entries.find(({ key }) => /^spring.kafka.listener/i.test(key));
  if (listenerKey) warnings.push(`${listenerKey.where}: the binder ignores spring.kafka.listener, and so does the lab`);

  const isBatch = values.readLast(ofBinding(ROOT, "consumer.batch-mode"), flag) ?? false;
  return {
    ...CONTAINER,
    name: "Spring Cloud Stream",
    values,
    matches,
    isLayered: true,
    defaults: { ...CONTAINER.defaults, "auto.commit.interval.ms": 100, "auto.offset.reset": "earliest" },
    concurrency: values.readLast(ofBinding(ROOT, "consumer.concurrency"), whole(1, LIMITS.members)) ?? null,
    loop: { ...CONTAINER.loop, commit: commitOf(ofKafka("ack-mode"), isBatch, values, warnings) },
    home,
    pathOf,
  };
}
