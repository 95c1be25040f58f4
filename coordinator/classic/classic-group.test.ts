import { describe, expect, test } from "vitest";
import { Code, errorName } from "../../protocol/errors.ts";
import { Store } from "../store.ts";
import { TestBroker } from "../testing.ts";

const SESSION_MS = 10_000;
const REBALANCE_MS = 30_000;
const protocols = (names, tag = 0) => names.map((name) => ({ name, metadata: Uint8Array.of(tag) }));

class Rig extends TestBroker {
  join(fields = {}, version = undefined) {
    const base = { groupId: "g", memberId: "", groupInstanceId: null, sessionTimeoutMs: SESSION_MS };
    const rest = { rebalanceTimeoutMs: REBALANCE_MS, protocolType: "consumer", protocols: protocols(["range"]) };
    return this.send("JoinGroup", { ...base, ...rest, ...fields }, version);
  }
  /** A dynamic member's handshake and join. */
  enter(fields = {}) {
    const { memberId } = this.join(fields).reply;
    return { memberId, call: this.join({ ...fields, memberId }) };
  }
  sync(who, fields = {}) {
    return this.send("SyncGroup", { groupId: "g", groupInstanceId: null, assignments: [], ...who, ...fields });
  }
  heartbeat(who) {
    return errorName(this.send("Heartbeat", { groupId: "g", groupInstanceId: null, ...who }).reply.errorCode);
  }
  commit({ generationId, ...who }, version = undefined, offset = 7) {
    const topics = [{ name: "a", partitions: [{ partitionIndex: 0, committedOffset: offset }] }];
    const body = { groupId: "g", groupInstanceId: null, generationIdOrMemberEpoch: generationId, topics, ...who };
    return errorName(this.send("OffsetCommit", body, version).reply.topics[0].partitions[0].errorCode);
  }
  committed() {
    const body = { groupId: "g", topics: [{ name: "a", partitionIndexes: [0] }] };
    return this.send("OffsetFetch", body).reply.topics[0].partitions[0].committedOffset;
  }
  leave(memberId, groupInstanceId = null) {
    const { members } = this.send("LeaveGroup", { groupId: "g", members: [{ memberId, groupInstanceId }] }).reply;
    return errorName(members[0].errorCode);
  }
  state() {
    return this.events.findLast(({ type }) => type === "group-state")?.state;
  }
  removals() {
    return this.events
      .filter(({ type }) => type === "member-removed")
      .map(({ memberId, reason }) => [memberId, reason]);
  }
  /** Generation 2, CompletingRebalance: a dynamic leader, and a static follower with instance id `s`. */
  completing() {
    const { memberId } = this.enter();
    const follower = this.join({ groupInstanceId: "s" });
    this.join({ memberId });
    this.leader = { memberId, generationId: 2 };
    this.follower = { memberId: follower.reply.memberId, groupInstanceId: "s", generationId: 2 };
    return this;
  }
  stable() {
    this.completing();
    this.sync(this.leader, { assignments: [{ memberId: this.follower.memberId, assignment: Uint8Array.of(9) }] });
    this.sync(this.follower);
    return this;
  }
  preparing() {
    this.stable().enter();
    return this;
  }
  empty() {
    this.stable().leave(this.leader.memberId);
    this.leave("", "s");
    return this;
  }
  /** Lets time pass while these members keep their sessions alive. */
  idle(durationMs, ...alive) {
    for (let left = durationMs; left > 0; left -= 1000) {
      this.clock.advance(Math.min(left, 1000));
      for (const who of alive) this.heartbeat(who);
    }
  }
}

const code = ({ reply }) => (reply ? errorName(reply.errorCode) : "parked");
const UNKNOWN = "UNKNOWN_MEMBER_ID";
const thrice = (error) => [error, error, error];

describe("Heartbeat, SyncGroup and OffsetCommit are checked in Kafka's order", () => {
  const stranger = (generationId) => () => ({ memberId: "x", generationId });
  const follower = (fields) => (rig) => ({ ...rig.follower, ...fields });
  test.each([
    ["no such group", null, stranger(1), [UNKNOWN, UNKNOWN, "GROUP_ID_NOT_FOUND"]],
    ["no such group, no generation", null, stranger(-1), [UNKNOWN, UNKNOWN, "NONE"]],
    ["Empty", "empty", stranger(3), thrice(UNKNOWN)],
    ["Empty, no generation", "empty", stranger(-1), [UNKNOWN, UNKNOWN, "NONE"]],
    ["an instance id that is not registered", "stable", follower({ groupInstanceId: "t" }), thrice(UNKNOWN)],
    [
      "an instance id of another member",
      "stable",
      follower({ memberId: "x", generationId: 1 }),
      thrice("FENCED_INSTANCE_ID"),
    ],
    ["an unknown member of the present generation", "stable", stranger(2), thrice(UNKNOWN)],
    ["an unknown member of an old generation", "stable", stranger(1), thrice(UNKNOWN)],
    ["an administrator in a live group", "stable", () => ({ memberId: "", generationId: -1 }), thrice(UNKNOWN)],
    [
      "a pending member",
      "stable",
      (rig) => ({ memberId: rig.join().reply.memberId, generationId: 2 }),
      thrice(UNKNOWN),
    ],
    ["an older generation", "stable", follower({ generationId: 1 }), thrice("ILLEGAL_GENERATION")],
    ["a newer generation", "preparing", follower({ generationId: 3 }), thrice("ILLEGAL_GENERATION")],
    [
      "another protocol name",
      "preparing",
      follower({ protocolName: "x" }),
      ["REBALANCE_IN_PROGRESS", "INCONSISTENT_GROUP_PROTOCOL", "NONE"],
    ],
    [
      "another protocol type",
      "stable",
      follower({ protocolType: "x" }),
      ["NONE", "INCONSISTENT_GROUP_PROTOCOL", "NONE"],
    ],
    ["PreparingRebalance", "preparing", follower(), ["REBALANCE_IN_PROGRESS", "REBALANCE_IN_PROGRESS", "NONE"]],
    ["CompletingRebalance", "completing", follower(), ["NONE", "parked", "REBALANCE_IN_PROGRESS"]],
    ["Stable", "stable", follower(), thrice("NONE")],
  ])("%s", (_, state, sender, expected) => {
    const rig = new Rig();
    if (state) rig[state]();
    const who = sender(rig);
    expect([rig.heartbeat(who), code(rig.sync(who)), rig.commit(who)]).toEqual(expected);
    expect(rig.committed()).toBe(expected[2] === "NONE" ? 7 : -1);
  });

  test("Dead: an unloaded group sends everybody to find the coordinator again", () => {
    const rig = new Rig().preparing();
    const parked = rig.join(rig.leader);
    rig.coordinator.groups.unload();
    const { follower: who } = rig;
    expect([rig.heartbeat(who), code(rig.sync(who)), rig.commit(who), code(rig.join())]).toEqual(
      Array(4).fill("COORDINATOR_NOT_AVAILABLE"),
    );
    expect(code(parked)).toBe("NOT_COORDINATOR");
  });

  test("below version 9, a commit to no such group gets ILLEGAL_GENERATION", () => {
    expect(new Rig().commit({ memberId: "x", generationId: 1 }, 8)).toBe("ILLEGAL_GENERATION");
  });

  test("generation-first answers a stale stranger with ILLEGAL_GENERATION", () => {
    const rig = new Rig({ fencing: "generation-first" }).stable();
    const [stale, current] = [stranger(1)(), stranger(2)()];
    expect([rig.heartbeat(stale), rig.commit(stale)]).toEqual(["ILLEGAL_GENERATION", "ILLEGAL_GENERATION"]);
    expect([rig.heartbeat(current), rig.commit(current)]).toEqual([UNKNOWN, UNKNOWN]);
  });

  test("a commit is not checked for ownership or direction", () => {
    const rig = new Rig().stable();
    expect([rig.commit(rig.leader, 9, 50), rig.commit(rig.follower, 9, 3), rig.committed()]).toEqual([
      "NONE",
      "NONE",
      3,
    ]);
  });
});

describe("JoinGroup", () => {
  test.each([
    ["an empty group id", { groupId: "", sessionTimeoutMs: 1 }, "INVALID_GROUP_ID"],
    ["a short session", { sessionTimeoutMs: 5_999, memberId: "x" }, "INVALID_SESSION_TIMEOUT"],
    ["a long session", { sessionTimeoutMs: 1_800_001 }, "INVALID_SESSION_TIMEOUT"],
    ["the shortest session", { sessionTimeoutMs: 6_000 }, "MEMBER_ID_REQUIRED"],
    ["an id for no such group", { groupId: "h", memberId: "x" }, UNKNOWN],
    ["another protocol type", { protocolType: "connect", memberId: "x" }, "INCONSISTENT_GROUP_PROTOCOL"],
    ["no shared assignor", { protocols: protocols(["sticky"]) }, "INCONSISTENT_GROUP_PROTOCOL"],
    ["an unknown id", { memberId: "x" }, UNKNOWN],
    ["an unknown instance id", { memberId: "x", groupInstanceId: "t" }, UNKNOWN],
    ["another's instance id", { memberId: "x", groupInstanceId: "s" }, "FENCED_INSTANCE_ID"],
  ])("with %s leaves the group undisturbed", (_, fields, expected) => {
    const rig = new Rig().stable();
    expect([code(rig.join(fields)), rig.state()]).toEqual([expected, "Stable"]);
  });

  test("a full group refuses a newcomer and a restarted static member, but not a known id", () => {
    const rig = new Rig({ "group.max.size": 2 }).stable();
    const refused = [rig.join({ protocols: [] }), rig.join({ groupInstanceId: "s" })];
    expect(refused.map(code)).toEqual(["GROUP_MAX_SIZE_REACHED", "GROUP_MAX_SIZE_REACHED"]);
    expect(code(rig.join(rig.follower))).toBe("NONE");
  });

  test.each([
    ["stable", "follower", 0, "Stable"],
    ["stable", "follower", 1, "PreparingRebalance"],
    ["stable", "leader", 0, "PreparingRebalance"],
    ["completing", "leader", 0, "CompletingRebalance"],
    ["completing", "follower", 1, "PreparingRebalance"],
  ])("in a %s group, the %s with metadata %i leaves it %s", (state, who, tag, expected) => {
    const rig = new Rig()[state]();
    const call = rig.join({ ...rig[who], protocols: protocols(["range"], tag) });
    expect([rig.state(), call.reply?.generationId]).toEqual([
      expected,
      expected === "PreparingRebalance" ? undefined : 2,
    ]);
  });

  test("below version 4 there is no handshake", () => {
    expect(new Rig().join({}, 3).reply).toMatchObject({ errorCode: Code.NONE, generationId: 1 });
  });

  test("joins at 0 s and 1 s complete at 6 s, and only the leader is told the members", () => {
    const rig = new Rig({ "group.initial.rebalance.delay.ms": 3_000 });
    const first = rig.enter();
    rig.clock.advance(1_000);
    const second = rig.enter();
    rig.clock.advance(4_999);
    expect(code(first.call)).toBe("parked");
    rig.clock.advance(1);
    expect([first, second].map(({ call }) => [call.reply.leader, call.reply.members.length])).toEqual([
      [first.memberId, 2],
      [first.memberId, 0],
    ]);
  });

  test("the assignor with most first votes wins, among those that all list", () => {
    const rig = new Rig({ "group.initial.rebalance.delay.ms": 1_000 });
    const lists = [
      ["sticky", "range", "roundrobin"],
      ["roundrobin", "range"],
      ["roundrobin", "range"],
    ];
    const calls = lists.map((names) => rig.enter({ protocols: protocols(names) }).call);
    rig.clock.advance(2_000);
    expect(calls[0].reply.protocolName).toBe("roundrobin");
  });
});

describe("the barrier", () => {
  test("a pending id holds it open until its session lapses", () => {
    const rig = new Rig().stable();
    rig.join();
    const calls = [rig.join(rig.leader), rig.join(rig.follower)];
    rig.clock.advance(SESSION_MS - 1);
    expect(calls.map(code)).toEqual(["parked", "parked"]);
    rig.clock.advance(1);
    expect(calls.map(code)).toEqual(["NONE", "NONE"]);
  });

  test("at the rebalance timeout it removes dynamic members, keeps static ones, and elects a leader who joined", () => {
    const rig = new Rig().stable();
    const { memberId, call } = rig.enter();
    rig.idle(REBALANCE_MS - 1, rig.leader, rig.follower);
    expect(code(call)).toBe("parked");
    rig.clock.advance(1);
    expect(call.reply).toMatchObject({ generationId: 3, leader: memberId, members: { length: 2 } });
    expect([rig.heartbeat(rig.leader), rig.heartbeat(rig.follower)]).toEqual([UNKNOWN, "ILLEGAL_GENERATION"]);
  });

  test("with only absent static members it waits on, without a new generation", () => {
    const rig = new Rig().stable();
    rig.leave(rig.leader.memberId);
    rig.idle(2 * REBALANCE_MS + 1_000, rig.follower);
    expect(rig.join(rig.follower).reply.generationId).toBe(3);
  });

  test("a member that never syncs is removed a rebalance timeout later, even from a Stable group", () => {
    const rig = new Rig().completing();
    rig.sync(rig.leader);
    rig.idle(REBALANCE_MS - 1, rig.leader, rig.follower);
    expect(rig.state()).toBe("Stable");
    rig.clock.advance(1);
    expect([rig.state(), rig.removals()]).toEqual(["PreparingRebalance", [[rig.follower.memberId, "sync-timeout"]]]);
  });

  test("a new rebalance refuses parked SyncGroups", () => {
    const rig = new Rig().completing();
    const parked = rig.sync(rig.follower);
    rig.enter();
    expect(code(parked)).toBe("REBALANCE_IN_PROGRESS");
  });
});

describe("sessions", () => {
  test.each([
    ["a heartbeat", (rig) => rig.heartbeat(rig.follower), SESSION_MS],
    ["a commit", (rig) => rig.commit(rig.follower), SESSION_MS],
    ["a fenced heartbeat", (rig) => rig.heartbeat({ ...rig.follower, generationId: 1 }), SESSION_MS - 4_000],
  ])("one counts from the last accepted contact: %s at 4 s", (_, contact, leftMs) => {
    const rig = new Rig().stable();
    rig.idle(4_000, rig.leader);
    contact(rig);
    rig.idle(leftMs - 1, rig.leader);
    expect(rig.removals()).toEqual([]);
    rig.clock.advance(1);
    expect(rig.removals()).toEqual([[rig.follower.memberId, "session-timeout"]]);
  });

  test("a parked member does not expire, but a first join does after 300 s", () => {
    const rig = new Rig().stable();
    const newcomer = rig.enter({ rebalanceTimeoutMs: 600_000 });
    const parked = rig.join(rig.leader);
    rig.idle(300_000, rig.follower);
    expect([code(parked), code(newcomer.call)]).toEqual(["parked", UNKNOWN]);
  });
});

describe("a static restart", () => {
  test("in a Stable group inherits the assignment and fences the old id", () => {
    const rig = new Rig().stable();
    const { memberId, generationId } = rig.join({ groupInstanceId: "s", protocols: protocols(["range"], 1) }).reply;
    expect([generationId, rig.state(), rig.heartbeat(rig.follower)]).toEqual([2, "Stable", "FENCED_INSTANCE_ID"]);
    expect([...rig.sync({ ...rig.follower, memberId }).reply.assignment]).toEqual([9]);
  });

  test("of the leader skips the assignment, or below version 9 is not told that it leads", () => {
    const rig = new Rig();
    const first = rig.join({ groupInstanceId: "s" }).reply;
    rig.sync({ memberId: first.memberId, generationId: 1 });
    const second = rig.join({ groupInstanceId: "s" }).reply;
    expect(second).toMatchObject({ leader: second.memberId, skipAssignment: true });
    expect(rig.join({ groupInstanceId: "s" }, 8).reply).toMatchObject({ leader: second.memberId, members: [] });
  });

  test("while the group completes a rebalance starts another, and fences the parked request", () => {
    const rig = new Rig().completing();
    const parked = rig.sync(rig.follower);
    rig.join({ groupInstanceId: "s" });
    expect([code(parked), rig.state()]).toEqual(["FENCED_INSTANCE_ID", "PreparingRebalance"]);
  });
});

describe("a restarted coordinator", () => {
  test("has the offsets and the last assignment, and refuses a generation that it had not stored", () => {
    const store = new Store();
    const before = new Rig({}, store).stable();
    before.commit(before.leader);
    before.join(before.leader);
    expect(before.join(before.follower).reply.generationId).toBe(3);

    const after = new Rig({}, store, 1);
    expect([after.committed(), after.heartbeat(before.leader)]).toEqual([7, "NONE"]);
    expect(after.heartbeat({ ...before.follower, generationId: 3 })).toBe("ILLEGAL_GENERATION");
  });

  test("knows a group that never got its first assignment, as an empty one", () => {
    const store = new Store();
    const { memberId } = new Rig({}, store).enter();
    const after = new Rig({}, store, 1);
    expect([after.state(), after.commit({ memberId, generationId: 1 })]).toEqual(["Empty", UNKNOWN]);
  });
});

test("groups do not disturb each other", () => {
  const rig = new Rig().stable();
  expect(rig.enter({ groupId: "h" }).call.reply.generationId).toBe(1);
  expect(rig.heartbeat(rig.leader)).toBe("NONE");
});
