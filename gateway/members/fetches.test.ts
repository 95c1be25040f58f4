import { expect, test } from "vitest";
import { batchOf } from "../../coordinator/wire/testing.ts";
import { Code } from "../../protocol/errors.ts";
import { FetchEpoch } from "../../protocol/messages.ts";
import { withBaseOffset } from "../../protocol/wire/record-batch.ts";
import { RunNames } from "../client/run-names.ts";
import { Fetches } from "./fetches.ts";

test("a member's fetches follow the leader, and get no offset error from a replica that is behind", async () => {
  let leaderId = 1;
  const brokers = [1, 2].map((nodeId) => ({ nodeId, host: "broker", port: nodeId }));
  const directory = {
    metadata: async () => ({ brokers, topics: [{ name: "t", partitions: [{ partitionIndex: 0, leaderId }] }] }),
  };
  const connectionTo = async ({ port }) => ({
    async send(_, { topics }, { maxVersion = Infinity }) {
      // These are a follower's answers in Kafka.
      const errorCode = maxVersion >= 11 ? Code.OFFSET_OUT_OF_RANGE : Code.NOT_LEADER_OR_FOLLOWER;
      const records = withBaseOffset(batchOf([{}]), topics[0].partitions[0].fetchOffset);
      const partition = port === leaderId ? { errorCode: Code.NONE, records } : { errorCode };
      return { responses: [{ topic: "t", partitions: [{ partitionIndex: 0, ...partition }] }] };
    },
  });
  const fetches = new Fetches({ connectionTo }, directory, new RunNames(""));
  const fetchFrom = async (fetchOffset) => {
    const topics = [{ topic: "t", partitions: [{ partition: 0, fetchOffset, partitionMaxBytes: 1_000 }] }];
    return (await fetches.fetch({ maxWaitMs: 30_000, sessionEpoch: FetchEpoch.INCREMENTAL, topics }, "c")).responses;
  };
  expect(await fetchFrom(7)).toMatchObject([{ errorCode: Code.NONE, nextOffset: 8 }]);
  leaderId = 2;
  expect(await fetchFrom(8)).toMatchObject([{ errorCode: Code.NONE, nextOffset: 9 }]);
});
