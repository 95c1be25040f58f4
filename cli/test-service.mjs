// A small KafkaJS service for service.live.test.ts. Each argument switches on one behaviour or bug.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Kafka, logLevel, Partitioners } from "kafkajs";

const { env } = process;
const has = (option) => process.argv.includes(option);
const kafka = new Kafka({ brokers: [env.KAFKA_BOOTSTRAP_SERVERS], logLevel: logLevel.ERROR, retry: { retries: 2 } });
const transactional = has("transactional") && { transactionalId: "billing" };
const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner, ...transactional });
let buffer = "";

function print(line) {
  buffer += `${line}\n`;
  if (has("buffered") && buffer.length < 1_000) return;
  process.stdout.write(buffer);
  buffer = "";
}

async function handle({ key, value }) {
  const id = String(key);
  print(`received ${id}`);
  await sleep(10);
  if (transactional) await producer.transaction();
  const isPoison = !String(value).startsWith("{");
  if (has("produce")) {
    const invoice = has("own-ids") ? "an invoice" : `invoice for ${id}`;
    await producer.send({
      topic: isPoison ? "orders-dlt" : "invoices",
      messages: [{ value: isPoison ? id : invoice }],
    });
  }
  if (has("database")) appendFileSync(env.DATABASE, `${id}\n`);
  print(`done ${id}`);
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
      if (has("commit-first")) await commit(messages.at(-1));
      for (const [index, message] of messages.entries()) {
        await handle(message);
        if (has("commit-first")) await heartbeat().catch(() => {});
        else if (index % 5 === 4 || index === messages.length - 1) await commit(message).then(heartbeat);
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
