import { describe, expect, test } from "vitest";
import { encodeAssignment } from "../../protocol/consumer-protocol.ts";
import { errorName } from "../../protocol/errors.ts";
import { Store } from "../store.ts";
import { ConsumerRig, REBALANCE_MS } from "./testing.ts";

const ALL = [0, 1, 2, 3];
const WHOLE = encodeAssignment([{ topic: "a", partitions: ALL }]);

/** One classic member, with instance id `s`, has everything in generation 1. */
function classic(settings = {}, assignment = WHOLE) {
  const store = new Store();
  const rig = new ConsumerRig({ "group.consumer.assignment.interval.ms": 0, ...settings }, store);
  const { memberId } = rig.classicJoin("", "s").reply;
  const at = (generationId) => ({ memberId, groupInstanceId: "s", generationId });
  rig.send("SyncGroup", { groupId: "g", ...at(1), assignments: [{ memberId, assignment }] });
  return { rig, store, memberId, at };
}

/** It has handed half to N, a KIP-848 member, and both are at epoch 2. */
function mixed(settings = {}) {
  const group = classic(settings);
  const { rig, memberId, at } = group;
  expect([rig.enter("N", { instanceId: "n" }), rig.classicBeat(at(1))]).toEqual([[2, []], "REBALANCE_IN_PROGRESS"]);
  expect(rig.classicJoin(memberId, "s", ALL).reply).toMatchObject({ generationId: 1, leader: "", members: [] });
  expect([rig.classicSync(at(1)), rig.beat("N", 2)]).toEqual([
    [0, 1],
    [2, null],
  ]);
  expect(rig.classicJoin(memberId, "s", [0, 1]).reply.generationId).toBe(2);
  expect([rig.classicSync(at(2)), rig.beat("N", 2), rig.state()]).toEqual([[0, 1], [2, [2, 3]], "consumer Stable"]);
  return group;
}

describe("an upgrade is refused", () => {
  const withUserData = Uint8Array.of(...WHOLE.slice(0, -4), 0, 0, 0, 1, 7);
  test.each([
    ["by policy", { "group.consumer.migration.policy": "downgrade" }, WHOLE, "GROUP_ID_NOT_FOUND"],
    ["for user data in an assignment", {}, withUserData, "GROUP_ID_NOT_FOUND"],
    ["for a malformed assignment", {}, Uint8Array.of(1), "GROUP_ID_NOT_FOUND"],
    ["for want of room", { "group.consumer.max.size": 1 }, WHOLE, "GROUP_MAX_SIZE_REACHED"],
  ])("%s", (_, settings, assignment, expected) => {
    const { rig, at } = classic(settings, assignment);
    expect([rig.enter("N"), rig.state(), rig.classicBeat(at(1))]).toEqual([expected, "classic Stable", "NONE"]);
  });

  test("before the first barrier has closed, after the parked joins were turned away", () => {
    const rig = new ConsumerRig({ "group.initial.rebalance.delay.ms": 3_000 });
    const parked = rig.classicJoin("", "s");
    expect([rig.enter("N"), errorName(parked.reply.errorCode)]).toEqual([
      "UNKNOWN_SERVER_ERROR",
      "REBALANCE_IN_PROGRESS",
    ]);
  });
});

describe("a classic member of a mixed group", () => {
  test("is fenced by generation", () => {
    const { rig, at, memberId } = mixed();
    const refusals = [rig.classicBeat(at(1)), rig.classicSync(at(3)), rig.commit(memberId, 1, [2])];
    expect(refusals).toEqual(Array(3).fill("ILLEGAL_GENERATION"));
    expect(rig.classicBeat({ memberId: "N", generationId: 2 })).toBe("UNKNOWN_MEMBER_ID");
  });

  test.each([
    ["join again", "rebalance-timeout"],
    ["sync", "sync-timeout"],
  ])("that does not %s in time is removed", (step, reason) => {
    const { rig, at, memberId } = classic();
    rig.enter("N");
    rig.classicBeat(at(1));
    if (step === "sync") rig.classicJoin(memberId, "s");
    rig.clock.advance(REBALANCE_MS - 1);
    expect(rig.removals()).toEqual([]);
    rig.clock.advance(1);
    expect(rig.removals()).toEqual([`${memberId} ${reason}`]);
  });
});

describe("a downgrade", () => {
  test("follows the last new member's leave, and is what a restart finds", () => {
    const { rig, at, store } = mixed();
    rig.beat("N", -1);
    expect([rig.state(), rig.classicBeat(at(2))]).toEqual(["classic PreparingRebalance", "REBALANCE_IN_PROGRESS"]);
    expect([...store.groups.get("g").entries.keys()]).toEqual(["classic"]);
    expect(new ConsumerRig({}, store, 1).classicSync(at(2))).toEqual([0, 1]);
  });

  test("after a restart sendsAssignment the log that a classic member has its own session timeout again", () => {
    const { rig: before, store, memberId } = mixed();
    const timeoutIn = ({ events }) =>
      events.findLast((event) => event.type === "member-added" && event.memberId === memberId)?.sessionTimeoutMs;
    const rig = new ConsumerRig({ "group.consumer.session.timeout.ms": 59_000 }, store, 1);
    rig.beat("N", -1);
    expect(timeoutIn(rig)).toBe(timeoutIn(before));
  });

  test("by a static replacement needs no rebalance", () => {
    const { rig } = mixed();
    const { memberId, generationId } = rig.classicJoin("", "n").reply;
    expect([rig.state(), rig.classicSync({ memberId, generationId })]).toEqual(["classic Stable", [2, 3]]);
  });

  test("does not happen under the upgrade policy", () => {
    const { rig } = mixed({ "group.consumer.migration.policy": "upgrade" });
    rig.beat("N", -1);
    expect(rig.state()).toBe("consumer Assigning");
  });
});

test("with migration disabled, only an empty group changes its protocol", () => {
  const rig = new ConsumerRig({ "group.consumer.migration.policy": "disabled" });
  rig.enter("N");
  expect(errorName(rig.classicJoin("", "s").reply.errorCode)).toBe("INCONSISTENT_GROUP_PROTOCOL");
  rig.beat("N", -1);
  expect(rig.classicJoin("", "s").reply.generationId).toBe(1);
});
