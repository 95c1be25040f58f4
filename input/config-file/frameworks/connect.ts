// Kafka Connect: a worker's `consumer.` keys and a sink connector's `consumer.override.` keys.
import { CONSUMER_KEYS } from "../../setting-values.ts";
import { refuse } from "../../tree.ts";
import { type Entry, isVariable, variableName } from "../entry.ts";
import { matchOf } from "../names.ts";
import { ValueReader } from "../value-reader.ts";
import { type Framework, type Input, PLAIN_LOOP } from "./framework.ts";

const OWN_KEY =
  /(connector.class|(config|offset|status).storage.topic|offset.storage.file.filename|(?<!internal.|override.)(key|value).converter|consumer.override.[\w.]+)$/i;

export function connect({ entries, fileName, warnings }: Input): Framework | null {
  const home = entries.find(({ key }) => OWN_KEY.test(key));
  if (home === undefined) return null;
  // Images take the keys as variables that start with CONNECT_, and the REST API takes them under `config`.
  const prefix = home.key.slice(0, home.key.search(OWN_KEY));
  const parents = home.path.slice(0, -1);
  const keyOf = (name: string): string => prefix + (isVariable(home) ? variableName(name) : name);
  const find = (name: string): Entry[] => entries.filter(({ key }) => key === keyOf(name));
  const classes = entries.filter(({ key }) => key.endsWith("connector.class"));
  const isElsewhere = (entry: Entry): boolean =>
    OWN_KEY.test(entry.key) && !isVariable(entry) && (entry.section !== home.section || !entry.key.startsWith(prefix));
  if (classes.length > 1 || entries.some(isElsewhere)) {
    refuse({ where: fileName }, "several consumers: it has several configs of Kafka Connect; keep only one");
  }
  if (classes[0] && find("topics").length + find("topics.regex").length === 0) {
    refuse(classes[0], "this Kafka Connect connector names no topics, so it is a source, which has no consumer group");
  }
  const isConnector = classes.length > 0 || /consumer.override/i.test(home.key);
  const isWorker = !isConnector || entries.some(({ key }) => /(config|offset).storage/i.test(key));
  const layers = [...(isWorker ? ["consumer."] : []), ...(isConnector ? ["consumer.override."] : [])];
  const otherFile = isConnector ? "the worker's consumer.* keys apply too" : "a connector may override these keys";
  warnings.push(
    `${fileName}: each sink task of Kafka Connect is one consumer, and ${otherFile}. Connect commits every offset.flush.interval.ms and the lab after every poll, so a real crash repeats more records`,
  );
  return {
    name: "Kafka Connect",
    client: "java",
    dialect: "java",
    values: new ValueReader(entries, warnings),
    matches: CONSUMER_KEYS.flatMap((setting) =>
      layers.flatMap((layer) => find(layer + setting)).map((entry) => matchOf(entry, setting)),
    ),
    isLayered: true,
    defaults: { "enable.auto.commit": false, "auto.offset.reset": "earliest" },
    concurrency: null,
    loop: { ...PLAIN_LOOP, commit: "async", commitOnRevoke: true },
    unavailable: { "group.instance.id": "Kafka Connect gives every task the same id, so tasks would fence each other" },
    home,
    pathOf(setting) {
      const key = keyOf(layers.at(-1) + setting);
      return prefix === `${parents.join(".")}.` ? [...parents, key.slice(prefix.length)] : [key];
    },
  };
}
