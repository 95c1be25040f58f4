import { expect, test } from "vitest";
import { Connection } from "./connection.ts";
import { TestBroker } from "./testing.ts";

const from = { clientId: "c", member: "m" };
const fetchAt = (fetchOffset) => ({
  ...from,
  api: "Fetch",
  body: {
    maxWaitMs: 500,
    topics: [{ topic: "a", partitions: [{ partition: 0, fetchOffset, partitionMaxBytes: 30_000 }] }],
  },
});
const find = { ...from, api: "FindCoordinator", body: { key: "g" } };

function connect() {
  const broker = new TestBroker();
  const heard = [];
  const link = { send: (reply) => heard.push(reply), close: () => heard.push("closed") };
  return { broker, heard, connection: new Connection(broker.coordinator, broker.clock, link) };
}

test("a parked request holds up those behind it", () => {
  const { broker, heard, connection } = connect();
  connection.message(fetchAt(100));
  connection.message(find);
  broker.clock.advance(499);
  expect(heard).toEqual([]);
  broker.clock.advance(1);
  expect(heard).toEqual([{ responses: [] }, { errorCode: 0 }]);
});

test("a fetch returns what fits in its byte limit", () => {
  const { heard, connection } = connect();
  connection.message(fetchAt(10));
  expect(heard[0].responses).toMatchObject([{ fetchOffset: 10, nextOffset: 40 }]);
});

test.each(["request", "reply"])("a dropped %s takes its connection with it", (lose) => {
  const { broker, heard, connection } = connect();
  broker.coordinator.command({ do: "drop", member: "m", api: "FindCoordinator", lose, count: 1 });
  connection.message(find);
  connection.message(fetchAt(0));
  expect(heard).toEqual(["closed"]);
  expect(broker.coordinator.drops("m", "FindCoordinator", lose)).toBe(false);
});
