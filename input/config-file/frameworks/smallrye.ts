// SmallRye Reactive Messaging, as in Quarkus. A channel's keys outrank the connector's, which outrank `kafka.`.
import { LIMITS } from "../../limits.ts";
import { CONSUMER_KEYS } from "../../setting-values.ts";
import { refuse } from "../../tree.ts";
import { flag, oneOf, whole } from "../../values.ts";
import { quote } from "../../wording.ts";
import { type Entry, isVariable, variableName } from "../entry.ts";
import { type Match, matchOf, matchSettings } from "../names.ts";
import { ValueReader } from "../value-reader.ts";
import { type Framework, type Input, PLAIN_LOOP } from "./framework.ts";
import { PASTE_INSTEAD, streamsKey } from "./unsupported.ts";

const INCOMING = "mp.messaging.incoming";
const PROFILE = /^%([\w,-]+)\.|^_([A-Z]+)_/;
const CHANNEL_KEY = /^mp\.messaging\.incoming\.("[^"]+"|[^.$]+)/;
const ATTRIBUTES = ["connector", "topic", "topics", "concurrency", ...CONSUMER_KEYS].map(variableName);
const CHANNEL_VARIABLE = new RegExp(`^MP_MESSAGING_INCOMING_(\\w+?)_(DEAD_LETTER_QUEUE_\\w+|${ATTRIBUTES.join("|")})$`);

/** Without their profile's prefix. A profile's key outranks the plain one, and a variable outranks both. */
function entriesInForce({ entries, profiles }: Input): Entry[] {
  const named = entries.findLast(({ key }) => /^(quarkus.profile|mp.config.profile)$/i.test(key));
  const active = profiles ?? (named && new ValueReader(entries, []).textIfKnown(named))?.split(",") ?? ["prod"];
  const ranked = entries.flatMap((entry) => {
    const [prefix, inFile, inVariable] = PROFILE.exec(entry.key) ?? [];
    const names = (inFile ?? inVariable?.toLowerCase())?.split(",") ?? [];
    const rank = [entry.section.profile, ...names].findLastIndex((name) => active.includes(name ?? ""));
    if (rank < 0 && (prefix !== undefined || entry.section.profile !== undefined)) return [];
    const key = entry.key.slice(prefix?.length);
    return {
      entry: { ...entry, key },
      rank: (isVariable(entry) ? 4 : 0) + (entry.section.profile ? 2 : 0) + (prefix ? 1 : 0),
    };
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ entry }) => entry);
}

/** Each channel with an entry of it. A file's name for a channel is preferred to a variable's. */
function channelsOf(entries: Entry[]): Map<string, Entry> {
  const channels = new Map<string, [string, Entry]>();
  for (const entry of entries) {
    const name = CHANNEL_KEY.exec(entry.key)?.[1] ?? CHANNEL_VARIABLE.exec(entry.key)?.[1]?.toLowerCase();
    if (name !== undefined && !channels.has(variableName(name))) channels.set(variableName(name), [name, entry]);
  }
  return new Map(channels.values());
}

export function smallRye(input: Input): Framework | null {
  const { fileName, choice, warnings } = input;
  if (!input.entries.some(({ key }) => /^mp.messaging.|^quarkus[._](?!kafka.streams)/i.test(key.replace(PROFILE, ""))))
    return null;
  const entries = entriesInForce(input);
  const values = new ValueReader(entries, warnings);
  const byVariable = new Map<string, Entry[]>();
  for (const entry of entries) {
    if (!byVariable.get(variableName(entry.key))?.push(entry)) byVariable.set(variableName(entry.key), [entry]);
  }
  const find = (key: string): Entry[] =>
    (byVariable.get(variableName(key)) ?? []).filter((entry) => entry.key === key || isVariable(entry));
  const channels = channelsOf(entries);
  const isKafka = (name: string): boolean => {
    const connector = find(`${INCOMING}.${name}.connector`).at(-1);
    const type = (connector && values.textIfKnown(connector)) ?? "smallrye-kafka";
    return type === "smallrye-kafka" && values.readLast(find(`${INCOMING}.${name}.enabled`), flag) !== false;
  };
  const name = choice.among("channels", [...channels.keys()].filter(isKafka));
  const home = channels.get(name ?? "");
  if (home === undefined) {
    if (streamsKey(entries)) return null;
    return refuse(
      { where: fileName },
      `this is a config of SmallRye or Quarkus, but it names no incoming Kafka channel in this profile. ${PASTE_INSTEAD}`,
    );
  }

  const channel = `${INCOMING}.${name}`;
  const layers = ["kafka", "mp.messaging.connector.smallrye-kafka", channel];
  const attribute = (key: string): Entry[] => layers.flatMap((layer) => find(`${layer}.${key}`));
  const manual = attribute("assign-seek")[0];
  if (manual) refuse(manual, "this channel assigns its partitions itself, so it never rebalances");
  const copies = values.readLast(find(`${channel}.concurrency`), whole(1, LIMITS.members));
  const partitions = values.readLast(attribute("partitions"), whole(1, LIMITS.members));
  const pathOf = (key: string, copy = ""): string[] =>
    isVariable(home) ? [variableName(`${channel}${copy}.${key}`)] : [...INCOMING.split("."), name + copy, key];

  // `concurrency` makes copies of the channel, named channel$1 and so on, and each copy can have keys of its own.
  const suffixes = Array.from({ length: (copies ?? 1) > 1 ? (copies ?? 0) : 0 }, (_, index) => `$${index + 1}`);
  const ofCopies = suffixes.length > 0 ? entries.filter(({ key }) => key.startsWith(`${channel}$`)) : [];
  const ids = ofCopies.filter(({ key }) => key.endsWith(".group.instance.id"));
  const differing = ofCopies.find(({ key }) =>
    CONSUMER_KEYS.some((each) => !each.endsWith(".id") && key.endsWith(each)),
  );
  if (differing) refuse(differing, `several consumers: ${quote(differing.key)} makes one copy of the channel differ`);
  const matches: Match[] = [
    ...layers.flatMap((layer) =>
      CONSUMER_KEYS.flatMap((setting) =>
        find(`${layer}.${setting}`).map((entry) => matchOf(entry, setting, layer !== channel)),
      ),
    ),
    ...ids.map((entry) => matchOf(entry, "group.instance.id")),
  ];
  const unbound = entries.filter(
    (entry) => entry.key.startsWith(`${channel}.`) && !matches.some((match) => match.entry === entry),
  );
  for (const { entry, setting, nameStart } of matchSettings(unbound)) {
    if (nameStart === channel.length + 1)
      values.warn(entry, `is ignored by the client, and so by the lab; write ${setting}`);
  }
  for (const entry of attribute("kafka-configuration"))
    values.warn(entry, "names a bean, whose settings the lab has not read");
  const canNumberIds = (partitions ?? 1) === 1 && (suffixes.length === 0 || !isVariable(home));

  const strategy = values.readLast(
    attribute("commit-strategy"),
    oneOf(["throttled", "latest", "ignore", "checkpoint"]),
  );
  const commits = strategy === "latest" ? "" : ", and commits on a timer, so a real crash repeats more records";
  warnings.push(
    `${fileName}: SmallRye goes on polling while records wait, so slow records evict no real member${commits}`,
  );
  return {
    name: "SmallRye",
    client: "java",
    dialect: "java",
    values,
    matches,
    isLayered: true,
    defaults: { "enable.auto.commit": false, "reconnect.backoff.max.ms": 10_000 },
    concurrency: copies === undefined && partitions === undefined ? null : (copies ?? 1) * (partitions ?? 1),
    loop: { ...PLAIN_LOOP, commit: "async", commitOnRevoke: (strategy ?? "throttled") === "throttled" },
    pollsWhileBusy: true,
    fillsPlaceholders: true,
    numbersInstanceIds:
      canNumberIds && ids.length > 0 && new Set(ids.map(({ value }) => value)).size >= suffixes.length,
    instanceIdPaths: canNumberIds ? suffixes.map((copy) => pathOf("group.instance.id", copy)) : [],
    unavailable: canNumberIds
      ? {}
      : { "group.instance.id": "SmallRye gives these consumers one id; a ClientCustomizer would have to number them" },
    home,
    pathOf,
  };
}
