import { expect, test } from "vitest";
import { FetchEpoch } from "../protocol/messages.ts";
import { Connection } from "./connection.ts";
import { TestBroker } from "./testing.ts";

function connect(broker: TestBroker) {
  const heard = [];
  const link = { send: (reply) => heard.push(reply), close() {} };
  const connection = new Connection(broker.coordinator, broker.clock, link);
  return (api, body) => {
    connection.message({ api, body, clientId: "c", member: "m" });
    return () => heard.shift();
  };
}

test("an incremental fetch still reads the partitions that it leaves out", () => {
  const broker = new TestBroker();
  const send = connect(broker);
  const fetch = (sessionEpoch: number, offsets: Record<number, number>) => {
    const partitions = Object.entries(offsets).map(([partition, fetchOffset]) => ({
      partition: Number(partition),
      fetchOffset,
      partitionMaxBytes: 1e6,
    }));
    const reply = send("Fetch", { maxWaitMs: 500, sessionEpoch, topics: [{ topic: "a", partitions }] });
    broker.clock.advance(500);
    return reply().responses.map(({ partitionIndex, fetchOffset }) => [partitionIndex, fetchOffset]);
  };
  expect(fetch(FetchEpoch.FULL, { 0: 100, 2: 40 })).toEqual([[2, 40]]);
  expect(fetch(FetchEpoch.INCREMENTAL, { 2: 100 })).toEqual([]);
  broker.coordinator.command({ do: "change-topic", topic: "a", partitions: 4, rate: 400, atMs: 0 });
  broker.clock.advance(1_000);
  expect(fetch(FetchEpoch.INCREMENTAL, {})).toEqual([
    [0, 100],
    [2, 100],
  ]);
});
