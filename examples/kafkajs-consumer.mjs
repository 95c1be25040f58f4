// A KafkaJS consumer that takes its setup from the environment. It needs `npm install kafkajs`.
//
//   KAFKA_BOOTSTRAP_SERVERS  host:port, with commas between several
//   KAFKA_GROUP_ID
//   KAFKA_TOPICS             with commas between several
//   KAFKA_CONSUMER_CONFIG    optional: a JSON object of strings, by the Java client's names
//   MEMBER_NAME              optional: the client id, unless the config has one
//   REBALANCE_LAB_ACKS       optional: a file that gets a JSON line for each finished record
//   WORK_MS                  optional: how long each record takes
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Kafka } from "kafkajs";

const { env } = process;
const config = JSON.parse(env.KAFKA_CONSUMER_CONFIG ?? "{}");
const workMs = Number(env.WORK_MS ?? 0);

function required(name) {
  if (!env[name]) throw new Error(`${name} is not set`);
  return env[name];
}

/** Takes a setting out of the config. Undefined leaves KafkaJS at its default. */
function take(name, parse = Number) {
  const value = config[name];
  delete config[name];
  return value === undefined ? undefined : parse(value);
}

/** Your own work goes here. KafkaJS sends no heartbeat until it returns. */
async function handle({ topic, partition, message }) {
  if (workMs > 0) await sleep(workMs);
  const ack = { topic, partition, offset: Number(message.offset) };
  if (env.REBALANCE_LAB_ACKS) appendFileSync(env.REBALANCE_LAB_ACKS, `${JSON.stringify(ack)}\n`);
  if (!autoCommit) await consumer.commitOffsets([{ ...ack, offset: String(ack.offset + 1) }]).catch(unlessFenced);
}

/** KafkaJS stops for good if such an error leaves the handler. Its next heartbeat makes it join the group again. */
function unlessFenced(error) {
  const { type } = error.cause ?? error;
  if (!["UNKNOWN_MEMBER_ID", "ILLEGAL_GENERATION", "REBALANCE_IN_PROGRESS"].includes(type)) throw error;
}

const retry = {
  initialRetryTime: take("retry.backoff.ms") ?? 300,
  maxRetryTime: take("retry.backoff.max.ms") ?? 30_000,
};
const consumer = new Kafka({
  brokers: required("KAFKA_BOOTSTRAP_SERVERS").split(","),
  clientId: take("client.id", String) ?? env.MEMBER_NAME,
  requestTimeout: take("request.timeout.ms"),
  retry,
}).consumer({
  groupId: required("KAFKA_GROUP_ID"),
  sessionTimeout: take("session.timeout.ms"),
  heartbeatInterval: take("heartbeat.interval.ms"),
  rebalanceTimeout: take("rebalance.timeout.ms"),
  metadataMaxAge: take("metadata.max.age.ms"),
  maxWaitTimeInMs: take("fetch.max.wait.ms"),
  maxBytesPerPartition: take("max.partition.fetch.bytes"),
});
const fromBeginning = take("auto.offset.reset", String) === "earliest";
const autoCommit = take("enable.auto.commit", String) !== "false";
const autoCommitInterval = take("auto.commit.interval.ms");
take("group.id");
for (const name of Object.keys(config)) console.error(`Ignored ${name}: this consumer does not pass it to KafkaJS.`);

consumer.on(consumer.events.CRASH, ({ payload }) => {
  if (!payload.restart) process.exit(1);
});
for (const signal of ["SIGTERM", "SIGINT"]) {
  process.once(signal, async () => {
    // Finishes the record in hand, commits, and leaves the group.
    await consumer.disconnect();
    process.exit();
  });
}

await consumer.connect();
await consumer.subscribe({ topics: required("KAFKA_TOPICS").split(","), fromBeginning });
await consumer.run({ autoCommit, autoCommitInterval, eachMessage: handle });
