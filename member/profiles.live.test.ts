import { afterAll, expect, test } from "vitest";
import { Workbench } from "../cli/testing.ts";

const bench = new Workbench();
afterAll(() => bench.remove());

test("live, a blocked thread silences KafkaJS but not librdkafka", async () => {
  const pool = (client: string): string => `
  ${client}:
    client: ${client}
    config: { group.id: ${client}, session.timeout.ms: 3000, heartbeat.interval.ms: 1000 }
    app: { record: 5ms }`;
  const file = bench.write(
    "profiles.yaml",
    `duration: 14s
topics: { a: { partitions: 2, backlog: 10000 } }
coordinator: { group.initial.rebalance.delay.ms: 0, group.min.session.timeout.ms: 1000 }
members:${pool("librdkafka")}${pool("kafkajs")}
timeline:
  - { at: 3500ms, when: stable, do: scale, target: librdkafka, to: 2 }
  - { at: 3500ms, when: stable, do: scale, target: kafkajs, to: 2 }
  - { at: 9s, do: stall, target: [librdkafka-0, kafkajs-0] }
expect:
  groups.librdkafka.rebalances: 1
  groups.librdkafka.records.processed: { atLeast: 1000 }
  groups.librdkafka.records.duplicated: 0
  groups.kafkajs.records.processed: { atLeast: 1000 }
  records.skipped: 0
`,
  );
  const { summary, events } = await bench.play(file, "--network", "embedded");
  expect([summary.verdict, summary.reasons]).toEqual(["pass", []]);
  expect(events.filter(({ type }) => type === "member-removed")).toMatchObject([
    { member: "kafkajs-0", reason: "session-timeout" },
  ]);
});
