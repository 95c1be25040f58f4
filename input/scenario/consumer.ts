// What one consumer is set up with: its settings, its subscription and its application.

import { CLIENTS, refusalOf, settingsOfOtherProtocol } from "../../model/clients.ts";
import type { AppSpec, ClientName, DependencySpec, Pool, RecordTime, Subscription } from "../../model/scenario.ts";
import { isEagerAssignor } from "../../protocol/rebalance-protocol.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { regexError, topicMatcher } from "../../protocol/topic-regex.ts";
import {
  CONSUMER_KEYS,
  consumerValue,
  isBrokerKey,
  isConsumerKey,
  isUnmodelled,
  UNMODELLED_KEYS,
} from "../setting-values.ts";
import { at, child, entriesOf, refuse, type Tree, topmost, withoutKeys } from "../tree.ts";
import { duration, nameList } from "../values.ts";
import { quote, unknownName } from "../wording.ts";
import { checkWorkers, readCallback, readFailures, readUses, readWorkers } from "./app-load.ts";
import { checkDone, defaultTopics, readDone } from "./done.ts";
import { mapAt, present, presentEntries, read } from "./read.ts";
import { appSchema, percentilesSchema, regexSchema } from "./schema.ts";
import type { Topics } from "./topics.ts";

export type Consumer = Pick<Pool, "config" | "given" | "subscribe" | "app" | "done">;

export interface Context {
  topics: Topics;
  dependencies: DependencySpec[];
  /** The names that `--assignor` gave. */
  userAssignors: string[];
  notices: Set<string>;
  /** Values that were ignored or dropped, which the resolved file leaves out. */
  omitted: Set<Tree>;
  /** Checks that need the whole timeline. */
  lastChecks: (() => void)[];
}

/**
 * Reads the `config`, `subscribe` and `app` of a pool, with any rollouts merged in. A setting can be ruled out by
 * another value, such as the client or the protocol. If `isInherited` says that the setting was written before that
 * value, it is dropped with a notice. Otherwise it is an error.
 */
export function readConsumer(
  pool: Tree,
  client: ClientName,
  context: Context,
  isInherited: (setting: Tree, cause: Tree) => boolean,
): { consumer: Consumer; kept: Tree; dropped: Tree[] } {
  const written = mapAt(pool, "config");
  const values = readSettings(written, context);
  const dropped = new Map<string, Tree>();
  const ruleOut = (keys: readonly (keyof ConsumerSettings)[], cause: Tree | undefined, reason: string): void => {
    for (const key of keys.filter((name) => name in values)) {
      const setting = at(written, key);
      if (cause === undefined || !isInherited(setting, cause)) refuse(setting, `${key} ${reason}`);
      context.notices.add(`${cause.where}: dropped ${key}, which ${reason}`);
      dropped.set(key, setting);
      delete values[key];
    }
  };
  const { defaults, unsupported } = CLIENTS[client];
  ruleOut(unsupported, child(pool, "client"), `is not a setting of the ${client} client`);
  const protocol = values["group.protocol"] ?? defaults["group.protocol"];
  ruleOut(
    settingsOfOtherProtocol(protocol),
    child(written, "group.protocol"),
    `cannot be set when group.protocol=${protocol}`,
  );

  const kept = withoutKeys(written, ...dropped.keys());
  const app = readApp(mapAt(pool, "app"), values["enable.auto.commit"], kept, context);
  if (app.idleBetweenPollsMs > 0 && CLIENTS[client].pollsEachRecord) {
    refuse(
      at(pool, "app", "idleBetweenPolls"),
      `idleBetweenPolls needs a client that polls batches, which ${client} does not`,
    );
  }
  checkWorkers(app, client, mapAt(pool, "app"));
  const config = { ...structuredClone(defaults), ...values, "enable.auto.commit": app.commit === "auto" };
  const refusal = refusalOf(client, config);
  if (refusal !== null) {
    const settings = refusal.settings.map((key) => child(kept, key));
    refuse(topmost(settings, pool), refusal.reason);
  }
  for (const name of config["partition.assignment.strategy"].filter((each) => context.userAssignors.includes(each)))
    if (isEagerAssignor(name))
      context.notices.add(
        `your assignor ${name} rebalances eagerly; if it is cooperative, load it under a name such as cooperative-${name.split(".").at(-1)}`,
      );
  const writtenDone = present(pool, "done");
  const done = writtenDone && readDone(writtenDone, context.topics);
  const subscribe = readSubscription(
    present(pool, "subscribe"),
    config,
    defaultTopics(client, done, context.topics),
    context,
  );
  if (done) checkDone(done, writtenDone, subscribe, context.topics);
  if (client === "app") {
    const [unreachable] = presentEntries(mapAt(pool, "app")).filter(([key]) => key !== "commit");
    if (unreachable) context.notices.add(`${unreachable[1].where}: of app, only commit reaches your own program`);
    if (present(mapAt(pool, "app"), "commit")) values["enable.auto.commit"] = config["enable.auto.commit"];
  }
  const given = CONSUMER_KEYS.filter((key) => key in values);
  return { consumer: { config, given, subscribe, app, ...(done && { done }) }, kept, dropped: [...dropped.values()] };
}

function readSettings(written: Tree, { notices, omitted, userAssignors }: Context): Partial<ConsumerSettings> {
  const values: Partial<ConsumerSettings> = {};
  for (const [key, entry] of entriesOf(written)) {
    if (isConsumerKey(key)) {
      if (entry.value !== null)
        Object.assign(values, { [key]: read<unknown>(consumerValue(key, userAssignors), entry, key) });
    } else if (isUnmodelled(key)) {
      notices.add(`${entry.where}: ignored ${key}, which the lab does not model`);
      omitted.add(entry);
    } else if (isBrokerKey(key)) {
      refuse(entry, `${key} is a broker setting; it belongs under coordinator`);
    } else {
      // What follows an equals sign or a space is a value, and may be a password.
      const [typed = ""] = key.split(/[=:\s]/);
      if (typed !== key) refuse(entry, `write ${quote(typed)} as key: value`);
      refuse(entry, unknownName("consumer setting", key, [...CONSUMER_KEYS, ...UNMODELLED_KEYS]));
    }
  }
  return values;
}

function readApp(written: Tree, autoCommit: boolean | undefined, config: Tree, context: Context): AppSpec {
  const app = read(appSchema, written, "app");
  const workers = readWorkers(written, app.commit ? app.commit === "auto" : autoCommit);
  const commitsFinished = workers?.commit === "finished";
  const commit = app.commit ?? ((autoCommit ?? !commitsFinished) ? "auto" : "sync");
  if (autoCommit !== undefined && autoCommit !== (commit === "auto")) {
    refuse(
      topmost([child(written, "commit"), child(config, "enable.auto.commit")], written),
      `commit: ${commit} contradicts enable.auto.commit: ${autoCommit}`,
    );
  }
  const onRevoke = readCallback(written, "onRevoke");
  const onAssign = readCallback(written, "onAssign");
  const used = {
    commitOnRevoke: app.commitOnRevoke,
    "workers with commit: finished": commitsFinished,
    onRevoke: onRevoke.fixed + onRevoke.each > 0,
    onAssign: onAssign.fixed + onAssign.each > 0,
  };
  const [callback] = Object.entries(used).find(([, isUsed]) => isUsed) ?? [];
  if (callback && !app.rebalanceListener) {
    refuse(at(written, "rebalanceListener"), `${callback} needs a rebalance listener, but rebalanceListener is false`);
  }
  const slowRecords = (app.slowRecords ?? []).map(({ takes, ...record }, index) => {
    const entry = at(written, "slowRecords", index);
    context.lastChecks.push(() => {
      const partitions = context.topics.partitionsOf(record.topic, at(entry, "topic"));
      if (record.partition < partitions) return;
      refuse(at(entry, "partition"), `${record.topic} has only partitions 0 to ${partitions - 1}`);
    });
    return { ...record, takesMs: takes };
  });
  return {
    record: readRecordTime(present(written, "record")),
    commit,
    rebalanceListener: app.rebalanceListener,
    commitOnRevoke: app.commitOnRevoke || commitsFinished,
    idleBetweenPollsMs: app.idleBetweenPolls,
    onRevokeMs: onRevoke.fixed,
    onAssignMs: onAssign.fixed,
    ...(onRevoke.each > 0 && { onRevokeEachMs: onRevoke.each }),
    ...(onAssign.each > 0 && { onAssignEachMs: onAssign.each }),
    ...(app.cpu !== undefined && { cpu: app.cpu }),
    ...readUses(app.uses, written, context.dependencies),
    ...readFailures(written),
    ...(workers && { workers }),
    onCommitError: app.onCommitError,
    slowRecords,
  };
}

export function readRecordTime(written: Tree | undefined, key = "record"): RecordTime {
  if (!(written?.value instanceof Map)) {
    const ms = written === undefined ? 0 : read(duration, written, key);
    return { p50Ms: ms, p99Ms: ms };
  }
  const { p50, p99, max } = read(percentilesSchema, written, key);
  if (p99 < p50) refuse(topmost([child(written, "p99"), child(written, "p50")], written), "p99 must be at least p50");
  if (p50 === 0 && p99 > 0) refuse(at(written, "p50"), "p50 must be above 0 when p99 is");
  if (max !== undefined && max < p99)
    refuse(topmost([child(written, "max"), child(written, "p99")], written), "max must be at least p99");
  return { p50Ms: p50, p99Ms: p99, ...(max !== undefined && { maxMs: max }) };
}

function readSubscription(
  written: Tree | undefined,
  config: ConsumerSettings,
  byDefault: string[],
  context: Context,
): Subscription {
  const everyTopic = context.topics.specs.map((topic) => topic.name);
  if (written === undefined) return { topics: byDefault, regex: null };
  if (!(written.value instanceof Map)) {
    const topics = read(nameList, written, "subscribe");
    for (const [index, topic] of topics.entries()) context.topics.partitionsOf(topic, at(written, index));
    return { topics, regex: null };
  }
  const { regex } = read(regexSchema, written, "subscribe");
  const place = at(written, "regex");
  if (config["group.protocol"] !== "consumer") refuse(place, "a regex subscription needs group.protocol: consumer");
  const error = regexError(regex);
  if (error !== null) refuse(place, `${quote(regex)} is not an RE2 regular expression: ${error}`);
  const topics = everyTopic.filter(topicMatcher(regex));
  if (topics.length === 0) context.notices.add(`${place.where}: the regex matches no topic`);
  return { topics, regex };
}
