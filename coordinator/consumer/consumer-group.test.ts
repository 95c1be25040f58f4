import { describe, expect, test } from "vitest";
import { errorName } from "../../protocol/errors.ts";
import { countPartitions } from "../../protocol/partitions.ts";
import { Store } from "../store.ts";
import type { ConsumerGroup } from "./consumer-group.ts";
import { ConsumerRig, REBALANCE_MS } from "./testing.ts";

const AT_ONCE = { "group.consumer.assignment.interval.ms": 0 };
const SESSION_MS = 45_000;
const ALL = [0, 1, 2, 3];

/** A, at epoch 2, has been told to give up 2 and 3. B waits for them at epoch 3. */
function revoking(store = new Store()) {
  const rig = new ConsumerRig(AT_ONCE, store);
  expect(rig.enter("A")).toEqual([2, ALL]);
  expect(rig.enter("B")).toEqual([3, []]);
  expect(rig.beat("A", 2)).toEqual([2, [0, 1]]);
  return rig;
}

function stable() {
  const rig = revoking();
  expect(rig.beat("A", 2, { owns: [0, 1] })).toEqual([3, null]);
  expect(rig.beat("B", 3)).toEqual([3, [2, 3]]);
  return rig;
}

describe("reconciliation", () => {
  test("a partition is granted only once its owner has said that it no longer owns it", () => {
    const rig = revoking();
    const replies = [rig.beat("A", 2), rig.beat("A", 2, { owns: [0, 1, 2] }), rig.beat("B", 3)];
    expect([...replies, rig.state()]).toEqual([[2, null], [2, null], [3, null], "consumer Reconciling"]);
    expect(stable().state()).toBe("consumer Stable");
  });

  test("an acknowledgement that meets a further revocation leaves the epoch", () => {
    const rig = revoking();
    rig.enter("C");
    rig.enter("D");
    expect([rig.beat("A", 2), rig.beat("A", 2, { owns: [0, 1] })]).toEqual([
      [2, null],
      [2, [0]],
    ]);
  });

  test("within the assignment interval a joiner gets the old epoch, but a dropped topic is revoked at once", () => {
    const rig = new ConsumerRig();
    rig.enter("A");
    expect([rig.enter("B"), rig.state()]).toEqual([[2, []], "consumer Assigning"]);
    expect(rig.beat("A", 2, { subscribedTopicNames: [] })).toEqual([2, []]);
    rig.clock.advance(999);
    expect(rig.beat("B", 2)).toEqual([2, null]);
    rig.clock.advance(1);
    expect(rig.beat("B", 2)).toEqual([4, null]);
  });

  test("a group that was emptied assigns at once", () => {
    const rig = new ConsumerRig();
    rig.enter("A");
    expect([rig.beat("A", -1), rig.state(), rig.enter("B")]).toEqual([[-1, null], "consumer Empty", [4, ALL]]);
  });

  test("new partitions and a new preferred assignor each raise the epoch", () => {
    const rig = new ConsumerRig(AT_ONCE);
    rig.enter("A");
    rig.coordinator.command({ do: "change-topic", topic: "a", atMs: 0, partitions: 5, rate: 0 });
    expect(rig.beat("A", 2)).toEqual([3, [...ALL, 4]]);
    expect(rig.beat("A", 3, { serverAssignor: "uniform" })).toEqual([3, null]);
    expect(rig.beat("A", 3, { serverAssignor: "range" })).toEqual([4, null]);
  });
});

test.each([
  ["no member id", "", 0, {}, "INVALID_REQUEST"],
  ["a join without its fields", "C", 0, {}, "INVALID_REQUEST"],
  ["epoch -2 without an instance id", "A", -2, {}, "INVALID_REQUEST"],
  ["epoch -3", "A", -3, {}, "INVALID_REQUEST"],
  ["an unknown assignor", "A", 3, { serverAssignor: "sticky" }, "UNSUPPORTED_ASSIGNOR"],
  ["a bad regex", "A", 3, { subscribedTopicRegex: "(?=a)" }, "INVALID_REGULAR_EXPRESSION"],
  ["an unknown group", "A", 3, { groupId: "h" }, "GROUP_ID_NOT_FOUND"],
  ["an unknown member", "C", 3, {}, "UNKNOWN_MEMBER_ID"],
  ["an unknown instance", "A", 3, { instanceId: "s" }, "UNKNOWN_MEMBER_ID"],
  ["a later epoch", "A", 4, {}, "FENCED_MEMBER_EPOCH"],
  ["the previous epoch, and no owned list", "A", 2, {}, "FENCED_MEMBER_EPOCH"],
  ["the previous epoch, and another's partition", "A", 2, { owns: [1, 2] }, "FENCED_MEMBER_EPOCH"],
  ["the previous epoch, after a lost reply", "A", 2, { owns: [0, 1] }, [3, null]],
  ["an epoch before that", "A", 1, { owns: [0, 1] }, "FENCED_MEMBER_EPOCH"],
])("a heartbeat with %s leaves the group as it is", (_, memberId, epoch, fields, expected) => {
  const rig = stable();
  expect([rig.beat(memberId, epoch, fields), rig.state()]).toEqual([expected, "consumer Stable"]);
});

test("a full group refuses a newcomer, but not a member that joins again", () => {
  const rig = new ConsumerRig({ "group.consumer.max.size": 1 });
  expect([rig.enter("A"), rig.enter("B"), rig.enter("A")]).toEqual([[2, ALL], "GROUP_MAX_SIZE_REACHED", [2, ALL]]);
});

describe("timers", () => {
  test("heartbeats do not extend the time to revoke", () => {
    const rig = revoking();
    rig.clock.advance(REBALANCE_MS - 1);
    expect(rig.beat("A", 2)).toEqual([2, null]);
    rig.clock.advance(1);
    expect([rig.removals(), rig.beat("B", 3)]).toEqual([["A rebalance-timeout"], [4, ALL]]);
  });

  test("a commit does not renew a session", () => {
    const rig = stable();
    rig.clock.advance(SESSION_MS - 1);
    expect([rig.commit("A", 3, [0]), rig.beat("B", 3)]).toEqual(["NONE", [3, null]]);
    rig.clock.advance(1);
    expect(rig.removals()).toEqual(["A session-timeout"]);
  });
});

describe("offsets", () => {
  test.each([
    ["its epoch, for another's partition", "A", 3, [2], "NONE"],
    ["an older epoch, for what it has held since", "A", 2, [0, 1], "NONE"],
    ["an older epoch, for one that it gave up", "A", 2, [0, 2], "STALE_MEMBER_EPOCH"],
    ["an epoch from before the grant", "B", 2, [2], "STALE_MEMBER_EPOCH"],
    ["a later epoch", "A", 4, [0], "STALE_MEMBER_EPOCH"],
    ["no membership", "", -1, [0], "UNKNOWN_MEMBER_ID"],
  ])("a commit with %s", (_, memberId, epoch, partitions, expected) => {
    expect(stable().commit(memberId, epoch, partitions)).toBe(expected);
  });

  test("a commit needs version 9", () => {
    expect(stable().commit("A", 3, [0], 8)).toBe("UNSUPPORTED_VERSION");
  });

  test("an offset fetch needs the exact epoch, or no identity", () => {
    const rig = stable();
    const senders = [{}, { memberId: "A", memberEpoch: 3 }, { memberId: "A", memberEpoch: 2 }, { memberId: "C" }];
    const codes = senders.map((who) => rig.send("OffsetFetch", { groupId: "g", topics: null, ...who }).reply.errorCode);
    expect(codes.map(errorName)).toEqual(["NONE", "NONE", "STALE_MEMBER_EPOCH", "UNKNOWN_MEMBER_ID"]);
  });
});

test("a static member's id is free only after it has left, and its successor causes no rebalance", () => {
  const rig = new ConsumerRig(AT_ONCE);
  const s = { instanceId: "s" };
  rig.enter("A", s);
  expect([rig.enter("B", s), rig.enter("A", s)]).toEqual(["UNRELEASED_INSTANCE_ID", "UNRELEASED_INSTANCE_ID"]);
  expect([rig.beat("A", -2, s), rig.enter("B", s), rig.beat("A", 2, s)]).toEqual([
    [-2, null],
    [2, ALL],
    "FENCED_INSTANCE_ID",
  ]);
  expect([rig.beat("B", -1, s), rig.state()]).toEqual([[-1, null], "consumer Empty"]);
});

test("a regex is resolved after the reply, against whole names, and a second one ten seconds later", () => {
  const rig = new ConsumerRig(AT_ONCE);
  const byRegex = (regex) => ({ subscribedTopicNames: null, subscribedTopicRegex: regex });
  expect([rig.enter("A", byRegex("[ab]")), rig.beat("A", 1)]).toEqual([
    [1, []],
    [2, ALL],
  ]);
  rig.enter("B", byRegex("a|b"));
  rig.enter("C", byRegex("b*"));
  rig.clock.advance(10_000);
  expect([rig.beat("A", 2), rig.beat("A", 2)]).toEqual([
    [2, null],
    [2, null],
  ]);
  rig.clock.advance(1);
  expect([rig.beat("A", 2), rig.beat("A", 2)]).toEqual([
    [2, null],
    [2, [0, 1]],
  ]);
});

describe("storage", () => {
  test("a restart in the middle of a hand-over loses nothing", () => {
    const store = new Store();
    const before = revoking(store).coordinator.groups.all().get("g").describe();
    const rig = new ConsumerRig(AT_ONCE, store, 1);
    expect(rig.coordinator.groups.all().get("g").describe()).toEqual(before);
    expect(before.members[1]).toMatchObject({
      targetAssignment: { topicPartitions: [{ topicName: "a", partitions: [2, 3] }] },
    });
    expect(rig.beat("B", 3)).toEqual([3, null]);
    rig.clock.advance(REBALANCE_MS);
    expect(rig.removals()).toEqual(["A rebalance-timeout"]);
  });

  test("a request is one write, and a routine heartbeat is neither written nor logged", () => {
    const store = new Store();
    let writes = 0;
    store.persist = () => writes++;
    const rig = revoking(store);
    const logged = rig.events.length;
    rig.beat("A", 2);
    expect([writes, rig.events.length]).toEqual([3, logged]);
  });
});

describe("a member without topics whose join meets a due target", () => {
  function targets(newcomer: string, fields = {}, ofC = ["a"]) {
    const rig = new ConsumerRig();
    rig.enter("B", fields);
    rig.enter("C", { ...fields, subscribedTopicNames: ofC });
    rig.clock.advance(1_000);
    expect(rig.enter(newcomer, { ...fields, subscribedTopicNames: [] })).toEqual([3, []]);
    const { registry } = (rig.coordinator.groups.all().get("g") as ConsumerGroup).epochs;
    return ["B", "C", newcomer].map((id) => countPartitions(registry.targets.targetOf(id)));
  }

  // Java's HashMap visits Q before B, and D after it.
  test("leaves everything unassigned if the assignor visits it first", () => {
    expect(targets("Q")).toEqual([0, 0, 0]);
    expect(targets("A", { serverAssignor: "range" })).toEqual([0, 0, 0]);
  });

  test("is otherwise dealt a share that it does not read", () => {
    expect(targets("D")).toEqual([2, 1, 1]);
    expect(targets("Q", { serverAssignor: "range" })).toEqual([2, 1, 1]);
  });

  test("does no harm where subscriptions differed already", () => {
    expect(targets("Q", {}, ["a", "b"])).toEqual([2, 2, 0]);
  });
});
