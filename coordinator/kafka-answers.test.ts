// Corners in which random sequences showed what real Kafka 4.4 answers (interop/conformance).
import { expect, test } from "vitest";
import { Code } from "../protocol/errors.ts";
import { ConsumerRig } from "./consumer/testing.ts";
import { consumerGroupDescribe, describeGroups } from "./wire/describe.ts";
import type { WireRequest } from "./wire/request.ts";

const ALL = [0, 1, 2, 3];

function newRig(): ConsumerRig {
  return new ConsumerRig({ "group.consumer.assignment.interval.ms": 0 });
}

function described({ coordinator }: ConsumerRig) {
  const request = { groupIds: ["g"], includeAuthorizedOperations: false };
  return consumerGroupDescribe(coordinator.groups, request).groups?.[0];
}

/** Static members `a` and `b`, who have closed the barrier of generation 2, which `a` leads. */
function completing(rig: ConsumerRig): [a: string, b: string] {
  const a = rig.classicJoin("", "a").reply?.memberId ?? "";
  const b = rig.classicJoin("", "b");
  rig.classicJoin(a, "a");
  return [a, b.reply?.memberId ?? ""];
}

test("a member is described with the partitions that it has yet to revoke", () => {
  const rig = newRig();
  rig.enter("A");
  rig.enter("B");
  expect(rig.beat("A", 2)).toEqual([2, [0, 1]]);
  expect(described(rig)?.members?.[0]?.assignment).toMatchObject({ topicPartitions: [{ partitions: ALL }] });
});

test("a classic member is described with its assignment during a rebalance too", () => {
  const rig = newRig();
  const [memberId] = completing(rig);
  const assignment = Uint8Array.of(7);
  const assignments = [{ memberId, assignment }];
  rig.send("SyncGroup", { groupId: "g", memberId, groupInstanceId: null, generationId: 2, assignments });
  rig.classicJoin("", "c");
  const request = { apiVersion: 6, body: { groups: ["g"] } } as WireRequest<"DescribeGroups">;
  const [group] = describeGroups(rig.coordinator.groups, request).groups ?? [];
  expect([group?.groupState, group?.members?.[0]?.memberAssignment]).toEqual(["PreparingRebalance", assignment]);
});

test("at one vote for each assignor, every heartbeat of the loser raises the epoch", () => {
  const rig = newRig();
  rig.enter("A", { serverAssignor: "uniform" });
  rig.enter("B", { serverAssignor: "range" });
  expect([rig.beat("B", 3)[0], rig.beat("B", 4)[0]]).toEqual([4, 5]);
  rig.beat("A", 2);
  expect(described(rig)).toMatchObject({ groupEpoch: 5, assignorName: "uniform" });
});

test("a commit to no known partition creates no group", () => {
  const rig = newRig();
  expect(rig.commit("", -1, [9])).toBe("UNKNOWN_TOPIC_OR_PARTITION");
  expect(rig.coordinator.groups.all().size).toBe(0);
});

test("the parked SyncGroup of a member that leaves is never answered", () => {
  const rig = newRig();
  const [, memberId] = completing(rig);
  const sync = rig.send("SyncGroup", {
    groupId: "g",
    memberId,
    groupInstanceId: "b",
    generationId: 2,
    assignments: [],
  });
  rig.send("LeaveGroup", { groupId: "g", members: [{ memberId, groupInstanceId: "b" }] });
  expect([rig.state(), sync.reply]).toEqual(["classic PreparingRebalance", undefined]);
});

test("a classic join with an unknown id deletes an empty consumer group", () => {
  const rig = newRig();
  rig.enter("A");
  rig.beat("A", -1);
  expect(rig.classicJoin("gone", null).reply?.errorCode).toBe(Code.UNKNOWN_MEMBER_ID);
  expect(rig.enter("A")).toEqual([2, ALL]);
});

test("a consumer group refuses a malformed subscription as inconsistent", () => {
  const rig = newRig();
  rig.enter("A");
  const { reply } = rig.send("JoinGroup", {
    groupId: "g",
    memberId: "",
    groupInstanceId: "b",
    sessionTimeoutMs: 10_000,
    rebalanceTimeoutMs: 10_000,
    protocolType: "consumer",
    protocols: [{ name: "range", metadata: Uint8Array.of(0) }],
  });
  expect(reply?.errorCode).toBe(Code.INCONSISTENT_GROUP_PROTOCOL);
});

test("a downgrade by a static member with new topics goes on from the epoch before its join", () => {
  const rig = newRig();
  rig.enter("A", { instanceId: "a", subscribedTopicNames: ["other"] });
  const memberId = rig.classicJoin("", "a").reply?.memberId ?? "";
  expect(rig.classicBeat({ memberId, generationId: 2 })).toBe("REBALANCE_IN_PROGRESS");
});

test("a member that joins again under a new instance id is not given its target at once", () => {
  const rig = newRig();
  rig.enter("A");
  rig.enter("B");
  rig.beat("A", 2, { owns: [0, 1] });
  expect(rig.enter("B", { instanceId: "b" })).toEqual([3, []]);
});

test("a member that joins again with a released instance id takes that member's place", () => {
  const rig = newRig();
  rig.enter("A", { instanceId: "a" });
  rig.enter("B");
  rig.beat("A", -2, { instanceId: "a" });
  expect(rig.enter("B", { instanceId: "a" })).toEqual([3, [0, 1]]);
  expect(described(rig)?.members).toMatchObject([{ memberId: "B", instanceId: "a" }]);
});

test("what that member held before is free only at its next heartbeat", () => {
  const rig = newRig();
  rig.enter("B");
  rig.enter("A", { instanceId: "a" });
  rig.beat("A", -2, { instanceId: "a" });
  expect(rig.enter("B", { instanceId: "a" })).toEqual([3, []]);
  expect(rig.beat("B", 3)).toEqual([3, [2, 3]]);
});

test("a member of a full classic group can upgrade it under its own id", () => {
  const rig = new ConsumerRig({ "group.consumer.max.size": 1 });
  const memberId = rig.classicJoin("", "a").reply?.memberId ?? "";
  expect(rig.enter("stranger")).toBe("GROUP_MAX_SIZE_REACHED");
  expect(rig.enter(memberId)).toEqual([1, []]);
});
