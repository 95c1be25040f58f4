// A transactional KafkaJS feed, and a service that uses transactions badly, for run.test.ts.
// The first argument says which one to run, and the second is its transaction timeout.
import { Kafka, logLevel, Partitioners } from "kafkajs";

const kafka = new Kafka({ brokers: [process.env.KAFKA_BOOTSTRAP_SERVERS], logLevel: logLevel.ERROR });

async function transactionalProducer(transactionalId) {
  const options = {
    transactionalId,
    transactionTimeout: Number(process.argv[3] ?? 60_000),
    createPartitioner: Partitioners.DefaultPartitioner,
  };
  const producer = kafka.producer({ ...options, idempotent: true, maxInFlightRequests: 1 });
  await producer.connect();
  return producer;
}

/** Partition 0 gets 40 committed payments around 5 aborted ones. Partition 1 gets 2. */
async function feed() {
  const producer = await transactionalProducer("payments-feed");
  const plan = [
    [0, 20, "commit"],
    [0, 5, "abort"],
    [0, 20, "commit"],
    [1, 2, "commit"],
  ];
  let number = 0;
  for (const [partition, count, outcome] of plan) {
    const transaction = await producer.transaction();
    const messages = Array.from({ length: count }, () => ({ partition, key: `payment-${number++}`, value: "{}" }));
    await transaction.send({ topic: "payments", messages });
    await transaction[outcome]();
  }
  await producer.disconnect();
}

/** Commits its offsets outside its transactions, and never ends the transaction of partition 1. */
async function serve() {
  const consumer = kafka.consumer({ groupId: "payments", maxWaitTimeInMs: 100 });
  await consumer.connect();
  await consumer.subscribe({ topic: "payments", fromBeginning: true });
  const keys = [[], []];
  const finish = async (partition, offset) => {
    const producer = await transactionalProducer(`receipts-${partition}`);
    const transaction = await producer.transaction();
    await transaction.send({ topic: "receipts", messages: keys[partition].map((value) => ({ value })) });
    if (partition === 0) await transaction.commit();
    await consumer.commitOffsets([{ topic: "payments", partition, offset }]);
  };
  await consumer.run({
    autoCommit: false,
    async eachMessage({ partition, message }) {
      // The offset that is committed is the one after the last marker.
      if (keys[partition].push(message.key) === [40, 2][partition])
        await finish(partition, `${Number(message.offset) + 2}`);
    },
  });
}

await (process.argv[2] === "feed" ? feed() : serve());
