// A small KafkaJS service for tests. Each argument switches on one behaviour.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Kafka, logLevel, Partitioners } from "kafkajs";

const { env } = process;
const has = (option) => process.argv.includes(option);
const kafka = new Kafka({ brokers: [env.KAFKA_BOOTSTRAP_SERVERS], logLevel: logLevel.ERROR, retry: { retries: 2 } });
const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });

async function handle({ key, value }) {
  const id = String(key);
  console.log(`received ${id}`);
  if (!has("no-work")) await sleep(10);
  const isPoison = !String(value).startsWith("{");
  if (has("produce")) {
    await producer.send({
      topic: isPoison ? "orders-dlt" : "invoices",
      messages: [{ value: `invoice for ${id}` }],
    });
  }
  if (has("database")) appendFileSync(env.DATABASE, `${id}\n`);
  console.log(`done ${id}`);
}

async function consume() {
  const config = has("own-settings") ? {} : JSON.parse(env.KAFKA_CONSUMER_CONFIG);
  const sessionTimeout = Number(config["session.timeout.ms"] ?? 20_000);
  const consumer = kafka.consumer({ groupId: "lab", sessionTimeout, heartbeatInterval: 200, maxWaitTimeInMs: 100 });
  await consumer.connect();
  await consumer.subscribe({ topic: "orders", fromBeginning: true });
  await consumer.run({
    autoCommit: false,
    async eachBatch({ batch: { topic, partition, messages }, heartbeat }) {
      const commit = ({ offset }) => consumer.commitOffsets([{ topic, partition, offset: `${Number(offset) + 1}` }]);
      for (const [index, message] of messages.entries()) {
        await handle(message);
        if (index % 5 === 4 || index === messages.length - 1) await commit(message).then(heartbeat);
      }
    },
  });
}

if (has("feed") || env.MEMBER_NAME?.startsWith("producer")) {
  await producer.connect();
  const keys = [...Array.from({ length: 300 }, (_, number) => `order-${number}`), "7"];
  await producer.send({ topic: "orders", messages: keys.map((key) => ({ key, value: "{}" })) });
  if (has("feed")) await producer.disconnect();
} else {
  if (has("produce")) await producer.connect();
  await Promise.all(Array.from({ length: has("three-consumers") ? 3 : 1 }, consume));
}
