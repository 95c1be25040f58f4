// A KafkaJS consumer with a bug: it commits each batch before it has processed it, so a crash or a rebalance loses the rest.
//
//   rebalance-lab run examples/does-it-lose.yaml -- node examples/commit-first-consumer.mjs
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Kafka } from "kafkajs";

const { env } = process;
const config = JSON.parse(env.KAFKA_CONSUMER_CONFIG);
const consumer = new Kafka({ brokers: [env.KAFKA_BOOTSTRAP_SERVERS] }).consumer({
  groupId: env.KAFKA_GROUP_ID,
  sessionTimeout: Number(config["session.timeout.ms"] ?? 30_000),
  heartbeatInterval: Number(config["heartbeat.interval.ms"] ?? 3_000),
  maxWaitTimeInMs: Number(config["fetch.max.wait.ms"] ?? 500),
});

await consumer.subscribe({ topics: env.KAFKA_TOPICS.split(",") });
await consumer.run({
  autoCommit: false,
  async eachBatch({ batch, heartbeat }) {
    const { topic, partition, messages } = batch;
    // The bug. Move this below the loop, and a crash repeats records in place of losing them.
    await consumer.commitOffsets([{ topic, partition, offset: String(Number(batch.lastOffset()) + 1) }]);
    for (const message of messages) {
      await sleep(Number(env.WORK_MS ?? 20));
      appendFileSync(env.REBALANCE_LAB_ACKS, `${message.value}\n`);
      await heartbeat();
    }
  },
});
