// The coordinator's real events for clients that delete things, with acks added, through the whole analysis.
import { expect, test } from "vitest";
import { batchOf, WireTestBroker } from "../../coordinator/wire/testing.ts";
import { emptyTopic } from "../../model/scenario.ts";
import { encodeAssignment, encodeSubscription } from "../../protocol/consumer-protocol.ts";
import { summarize } from "../summary.ts";
import { playSteps } from "../testing.ts";
import { readLog } from "./run.ts";

const [START] = playSteps([]).observed.events;

/** One client, `m`, in group `g`, which reads topic `p`. Each action takes a second. */
class Client {
  broker = new WireTestBroker(undefined, 0, { topics: [] });
  log = [{ ...START, scenario: { ...START.scenario, standing: true, pools: [], topics: [emptyTopic("other", 1)] } }];
  member = { groupId: "g", memberId: "", generationId: -1 };

  call(api, version, body) {
    const { reply } = this.broker.call(api, version, body);
    return this.record(reply);
  }

  record(reply?) {
    const atMs = this.broker.clock.nowMs();
    this.log.push(...this.broker.events.splice(0).map((event) => ({ ...event, atMs })));
    this.broker.clock.advance(1_000);
    return reply;
  }

  add(event) {
    this.broker.events.push({ member: "m", group: "g", ...event });
    this.record();
  }

  join(partitions: number[]) {
    const metadata = encodeSubscription({ topics: ["p"], userData: null, owned: [], generation: -1 });
    const join = { protocolType: "consumer", protocols: [{ name: "range", metadata }], sessionTimeoutMs: 45_000 };
    const { memberId, generationId } = this.call("JoinGroup", 0, { ...this.member, ...join });
    this.member = { groupId: "g", memberId, generationId };
    const assignment = encodeAssignment(partitions.length > 0 ? [{ topic: "p", partitions }] : []);
    this.call("SyncGroup", 0, { ...this.member, assignments: [{ memberId, assignment }] });
    const positions = partitions.map((partition) => ({ topic: "p", partition, from: 0, committed: -1 }));
    this.add({ type: "fetch-started", positions });
  }

  leave() {
    this.call("LeaveGroup", 0, this.member);
    this.member.memberId = "";
  }

  produce(count: number) {
    this.broker.produce("p", batchOf(Array(count).fill({})));
  }

  finish(from: number, to: number) {
    const nowMs = this.broker.clock.nowMs();
    this.add({ type: "processed", topic: "p", partition: 0, from, to, startMs: nowMs, endMs: nowMs });
  }

  commit(committedOffset: number) {
    const topics = [{ name: "p", partitions: [{ committedOffset }] }];
    this.call("OffsetCommit", 8, { ...this.member, generationIdOrMemberEpoch: this.member.generationId, topics });
  }

  end() {
    this.broker.coordinator.command({ do: "sample" });
    this.broker.events.splice(-1, 1, { type: "run-ended", reason: "completed", message: null });
    this.record();
    const run = readLog(this.log);
    return { group: run.groups.find(({ group }) => group === "g"), summary: summarize(run, null) };
  }
}

test("a deleted group starts again at generation 1, and what it skipped before stays lost", () => {
  const client = new Client();
  client.produce(10);
  client.join([0, 1]);
  client.finish(0, 7);
  client.commit(10);
  client.leave();
  client.call("DeleteGroups", 2, { groupsNames: ["g"] });
  client.join([0, 1]);
  const { group, summary } = client.end();
  expect(client.member.generationId).toBe(1);
  expect(summary.violations).toEqual([]);
  expect(group.records.skipped).toMatchObject([{ from: 7, to: 10, byReset: false }]);
});

test("a deleted topic leaves no outage or unowned partition, and is named as the rebalance's cause", () => {
  const client = new Client();
  client.join([0, 1]);
  client.call("DeleteTopics", 5, { topicNames: ["p"] });
  client.join([]);
  const { group, summary } = client.end();
  expect([group.outages, group.unownedPartitions, summary.violations]).toEqual([[], 0, []]);
  expect(group.rebalances.at(-1).cause).toBe("topic-deleted");
});

test("a topic that is created again is judged apart from the deleted one", () => {
  const client = new Client();
  client.produce(10);
  client.join([0, 1]);
  client.finish(1, 8);
  client.commit(8);
  client.call("DeleteTopics", 5, { topicNames: ["p"] });
  client.call("Metadata", 12, { topics: [{ name: "p" }] });
  client.finish(8, 10);
  client.join([0]);
  client.produce(4);
  client.finish(0, 4);
  client.commit(4);
  const { group, summary } = client.end();
  expect(group.records).toMatchObject({ duplicates: [], beyondEnd: [], skipped: [{ from: 0, to: 1 }] });
  expect([group.unownedPartitions, summary.metrics.unrecovered, summary.violations]).toEqual([0, 0, []]);
});
