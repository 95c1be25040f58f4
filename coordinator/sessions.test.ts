import fc from "fast-check";
import { expect, test } from "vitest";
import { Code } from "../protocol/errors.ts";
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

const offsetsOf = (offsets: number[]) => [
  { name: "a", partitions: offsets.map((committedOffset, partitionIndex) => ({ partitionIndex, committedOffset })) },
];
/** An empty group accepts a commit without a generation, and refuses one with. */
const sender = (fenced: boolean) => ({ groupId: "g", memberId: "", generationIdOrMemberEpoch: fenced ? 7 : -1 });
const errorIn = (reply) => reply.topics[0]?.partitions[0].errorCode ?? Code.NONE;
const stored = (broker: TestBroker) => broker.send("OffsetFetch", { groupId: "g", topics: null }).reply;

test("commits in sessions store what whole ones would, among refusals and other writers", () => {
  const step = fc.record({
    member: fc.nat(1),
    moves: fc.array(fc.record({ partitionAt: fc.nat(3), committedOffset: fc.nat(99) }), { maxLength: 2 }),
    kind: fc.constantFrom("plain", "plain", "plain", "fenced", "alone"),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 30, size: "max" }), (steps) => {
      const [broker, model] = [new TestBroker(), new TestBroker()];
      const members = [0, 1].map(() => ({ send: connect(broker), offsets: [0, 0, 0, 0], opened: false }));
      for (const { member: index, moves, kind } of steps) {
        const member = members[index];
        const who = sender(kind === "fenced");
        let whole = offsetsOf([100, 101]);
        let sent: object = { topics: whole };
        if (kind !== "alone") {
          for (const { partitionAt, committedOffset } of moves) member.offsets[partitionAt] = committedOffset;
          whole = offsetsOf(member.offsets);
          sent = member.opened
            ? { topics: [], moves: moves.map((move) => ({ topicAt: 0, ...move })) }
            : { topics: whole, opensSession: true };
          member.opened = true;
        }
        const reply = member.send("OffsetCommit", { ...who, ...sent })();
        expect(errorIn(reply)).toBe(errorIn(model.send("OffsetCommit", { ...who, topics: whole }).reply));
        expect(stored(broker)).toEqual(stored(model));
      }
    }),
    { seed: 1 },
  );
});

test("a commit in a session writes only what moved, and ignores a place that is not in its list", () => {
  const broker = new TestBroker();
  const send = connect(broker);
  send("OffsetCommit", { ...sender(false), topics: offsetsOf([1, 2, 3]), opensSession: true });
  const written = [];
  broker.coordinator.topics.store.persist = (record) => written.push(record);
  const moves = [1, 3, -1].map((partitionAt) => ({ topicAt: 0, partitionAt, committedOffset: 9 }));
  send("OffsetCommit", { ...sender(false), topics: [], moves });
  expect(written).toEqual([
    { groupId: "g", offsets: [{ name: "a", partitions: [{ partitionIndex: 1, committedOffset: 9 }] }] },
  ]);
});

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
