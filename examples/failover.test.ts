// A vitest file that puts two KafkaJS consumers through a network partition. It needs `npm install -D vitest kafkajs`.
import { Kafka, logLevel } from "kafkajs";
import { startLab } from "rebalance-lab";
import { expect, onTestFinished, test, vi } from "vitest";

test("when one consumer is cut off, the other takes over and misses nothing", { timeout: 60_000 }, async () => {
  const lab = await startLab({
    topics: { orders: { partitions: 4 } },
    coordinator: { "group.initial.rebalance.delay.ms": 0, "group.min.session.timeout.ms": 1_000 },
  });
  onTestFinished(async () => void (await lab.close()));

  const seen = new Set<string>();
  for (const name of ["a", "b"]) {
    const kafka = new Kafka({ brokers: [await lab.bootstrapFor(name)], logLevel: logLevel.NOTHING });
    const timeouts = { sessionTimeout: 3_000, heartbeatInterval: 500, maxWaitTimeInMs: 100 };
    const consumer = kafka.consumer({ groupId: "billing", ...timeouts });
    onTestFinished(() => consumer.disconnect());
    await consumer.subscribe({ topics: ["orders"], fromBeginning: true });
    await consumer.run({ eachMessage: async ({ message }) => void seen.add(String(message.value)) });
  }
  await lab.stable("billing", { members: 2 });

  const cut = await lab.inject({ do: "isolate", target: "a" });
  const producer = new Kafka({ brokers: [lab.bootstrap], logLevel: logLevel.NOTHING }).producer();
  await producer.connect();
  const messages = [0, 1, 2, 3].map((partition) => ({ partition, value: `order ${partition}` }));
  await producer.send({ topic: "orders", messages });
  await producer.disconnect();

  const { assignment } = await lab.stable("billing", { members: 1 });
  expect(assignment).toEqual({ b: { orders: [0, 1, 2, 3] } });
  await vi.waitFor(() => expect(seen.size).toBe(4), 10_000);

  await cut.heal();
  await lab.stable("billing", { members: 2 });
  const { metrics, findings } = await lab.summary();
  expect(metrics.evictions.sessionTimeout).toBe(1);
  expect(findings.map(({ kind }) => kind)).toContain("cut-off");
});
