// Frameworks and clients whose rules the lab does not have. Their keys look like a plain consumer's, but are not.
import { refuse } from "../../tree.ts";
import type { Entry } from "../entry.ts";
import type { Input } from "./framework.ts";

const PASTE_LOG =
  "paste the `ConsumerConfig values:` block that the client logs when it starts, and add --concurrency and --commit, which that block lacks";
export const PASTE_INSTEAD = `For a JVM client, ${PASTE_LOG}. For another client, paste its settings as lines of key=value, and add --client.`;
const AS_A_PROGRAM = "To see how it rebalances, run it as a program: rebalance-lab run SCENARIO -- COMMAND";

export function refuseStreams(origin: { where: string }): never {
  return refuse(
    origin,
    `this is Kafka Streams, which has its own assignor that the lab does not play. ${AS_A_PROGRAM}. For exactly_once_v2 or group.protocol=streams, add --kafka HOST:PORT`,
  );
}

/** These patterns are tried on keys in lower case, with dots in place of dashes and underscores. */
const STREAMS_KEY =
  /(^|\.)(num\.stream\.threads|num\.standby\.replicas|processing\.guarantee|default\.(key|value)\.serde)$|^((kafka\.)?streams\.|kafka\.)?application\.id$|kafka\.streams\./;
const JVM_FRAMEWORKS: [string, RegExp][] = [
  ["Micronaut", /^micronaut\.|^kafka\.consumers\.default\./],
  ["Akka or Pekko", /^(akka|pekko)\.kafka\./],
  ["Camel", /^camel\.component\.kafka\./],
  ["MirrorMaker", /->/],
];
const OWN_ASSIGNMENT: [string, RegExp][] = [
  ["Flink", /^scan\.startup\.mode$|^flink\./],
  ["Spark", /^spark\.|^startingoffsets$/],
];
const OTHER_CLIENTS: [string, RegExp][] = [
  ["kafka-python or aiokafka", /\bAIOKafkaConsumer\b|\b(group_id|session_timeout_ms|max_poll_\w+)["']? *[=:]/],
  ["Sarama", /\bsarama\.|\.Consumer\.Group\./],
  ["kafka-go", /\bReaderConfig\b|\bGroupID:/],
  ["franz-go", /\bkgo\./],
];

function dotted({ key }: Entry): string {
  return key.toLowerCase().replace(/_|-(?!>)/g, ".");
}

export function isBroker(entries: Entry[]): boolean {
  return entries.some((entry) =>
    /^(kafka\.(cfg\.)?)?(process\.roles|advertised\.listeners|log\.dirs)$/.test(dotted(entry)),
  );
}

export function streamsKey(entries: Entry[]): Entry | undefined {
  return entries.find((entry) => STREAMS_KEY.test(dotted(entry)) || entry.value.includes("StreamsPartitionAssignor"));
}

/** Refuses a file that no framework of the lab has claimed, if it belongs to one that the lab lacks. */
export function refuseUnsupported({ entries, format, text, fileName }: Input): void {
  const file = { where: fileName };
  const streams = streamsKey(entries);
  if (streams) refuseStreams(streams);
  if (isBroker(entries)) refuse(file, "this is a broker's config; give the consumer's");
  const hasKey = (pattern: RegExp): boolean => entries.some((entry) => pattern.test(dotted(entry)));
  if (hasKey(/^(acks|(key|value)\.serializer)$/) && !hasKey(/group|poll|session|offset|deserializer/)) {
    refuse(file, "this is a producer's config; give the consumer's");
  }
  const namedBy = (table: [string, RegExp][]): string | undefined => table.find(([, pattern]) => hasKey(pattern))?.[0];
  const framework = format === "code" && text.includes("@KafkaListener") ? "@KafkaListener" : namedBy(JVM_FRAMEWORKS);
  if (framework) refuse(file, `this is a config of ${framework}, whose rules the lab does not have; ${PASTE_LOG}`);
  const engine = namedBy(OWN_ASSIGNMENT);
  if (engine) refuse(file, `this is a config of ${engine}, which assigns partitions itself and so never rebalances`);
  const client = format === "code" ? OTHER_CLIENTS.find(([, pattern]) => pattern.test(text))?.[0] : undefined;
  if (client) refuse(file, `this is a config of ${client}, a client that the lab does not model. ${AS_A_PROGRAM}`);
}
