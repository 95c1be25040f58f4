// Confluent's JavaScript client. It runs librdkafka, and takes KafkaJS's options in a block named kafkaJS.
import { OWN_NAMES, settingName } from "../../../model/spelling.ts";
import { refuse } from "../../tree.ts";
import { quote } from "../../wording.ts";
import type { Entry } from "../entry.ts";
import { type Match, matchSettings } from "../names.ts";
import { ValueReader } from "../value-reader.ts";
import { type Framework, type Input, PLAIN_LOOP } from "./framework.ts";
import { usableMatches } from "./plain.ts";

const BLOCK = "kafkaJS";

function isInBlock({ path }: Entry): boolean {
  return path.includes(BLOCK);
}

function optionOf(match: Match): Match {
  const { entry, setting } = match;
  const name = entry.path.slice(entry.path.indexOf(BLOCK) + 1).join(".");
  if (name.replace("Assignors", "Assigners") !== OWN_NAMES.kafkajs[setting]) {
    refuse(entry, `the client refuses ${quote(name)} inside ${BLOCK}; librdkafka's keys stand beside that block`);
  }
  return {
    ...match,
    dialect: "kafkajs",
    setting: setting === "rebalance.timeout.ms" ? "max.poll.interval.ms" : setting,
  };
}

export function confluentJavascript({ entries, fileName, warnings }: Input): Framework | null {
  const all = matchSettings(entries);
  const options = all.filter(({ entry }) => isInBlock(entry)).map(optionOf);
  const groups = all.filter(({ setting }) => setting === "group.id");
  const home = (options.find(({ setting }) => setting === "group.id") ?? options[0])?.entry;
  if (home === undefined) return null;
  if (new Set(groups.map(({ entry }) => entry.value)).size > 1) {
    refuse({ where: fileName }, "several consumers: it has more than one group id; keep only the one to study");
  }
  warnings.push(
    `${fileName}: this client lets one record take the poll limit, but gives librdkafka twice that, so a hang may be noticed twice as late as the lab shows`,
  );
  const outside = all.filter(({ entry }) => !isInBlock(entry));
  return {
    name: "confluent-kafka-javascript",
    client: "librdkafka",
    dialect: "librdkafka",
    values: new ValueReader(entries, warnings),
    matches: [...options, ...usableMatches(outside, "librdkafka", warnings)],
    isLayered: true,
    defaults: {
      "session.timeout.ms": 30_000,
      "partition.assignment.strategy": ["roundrobin"],
      "request.timeout.ms": 30_000,
      "retry.backoff.ms": 300,
      "retry.backoff.max.ms": 30_000,
      "reconnect.backoff.ms": 300,
      "reconnect.backoff.max.ms": 30_000,
    },
    // librdkafka needs a poll limit of at least the session, and gets twice the one that is given.
    adjust(settings) {
      const { "session.timeout.ms": sessionMs = 0, "max.poll.interval.ms": pollMs = Infinity } = settings;
      return pollMs < sessionMs && 2 * pollMs >= sessionMs
        ? { ...settings, "max.poll.interval.ms": sessionMs }
        : settings;
    },
    concurrency: null,
    loop: PLAIN_LOOP,
    home,
    pathOf: (setting) => [...home.path.slice(0, home.path.indexOf(BLOCK)), settingName(setting, "librdkafka")],
  };
}
