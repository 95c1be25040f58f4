import { describe, expect, it } from "vitest";
import { decodeAssignment, decodeSubscription, encodeAssignment, encodeSubscription } from "../consumer-protocol.ts";
import { groupByTopic, partitionNames, type TopicPartitions } from "../partitions.ts";
import { ASSIGNOR_NAMES, type AssignorName } from "../settings.ts";
import { stickyUserData } from "./claims.ts";
import { assignGroup, joinProtocols } from "./classic.ts";
import { joinedMember } from "./testing.ts";

interface Joiner {
  topics?: string[];
  /** Such as `a0 a1 b0`. */
  had?: string;
  generation?: number;
  instance?: string;
  metadata?: Uint8Array;
}

function parse(had: string): TopicPartitions {
  return groupByTopic((had.match(/\w+/g) ?? []).map((name) => ({ topic: name[0], partition: Number(name.slice(1)) })));
}

function assign(assignor: AssignorName, counts: Record<string, number>, joiners: Record<string, Joiner>) {
  const members = Object.entries(joiners).map(([memberId, joiner]) => {
    const { topics = Object.keys(counts), had, generation = 1 } = joiner;
    const { metadata } = joinedMember(assignor, memberId, topics, had ? { partitions: parse(had), generation } : null);
    return { memberId, groupInstanceId: joiner.instance ?? null, metadata: joiner.metadata ?? metadata };
  });
  const { assignments } = assignGroup(assignor, members, new Map(Object.entries(counts)));
  return Object.fromEntries(
    assignments.map(({ memberId, assignment }) => {
      const { partitions } = decodeAssignment(assignment);
      expect(assignment).toEqual(encodeAssignment(partitions));
      return [memberId, partitionNames(partitions).join(" ").replaceAll("-", "")];
    }),
  );
}

describe("range", () => {
  it("gives the first member the extra partition of every topic", () => {
    expect(assign("range", { a: 3, b: 3 }, { B: {}, A: {} })).toEqual({ A: "a0 a1 b0 b1", B: "a2 b2" });
  });

  it("puts static members first, in string order", () => {
    const members = { A: {}, B: { instance: "pod-2" }, C: { instance: "pod-10" } };
    expect(assign("range", { a: 5 }, members)).toEqual({ C: "a0 a1", B: "a2 a3", A: "a4" });
  });
});

describe("roundrobin", () => {
  it("keeps one cursor over all topics and skips nonsubscribers", () => {
    const members = { A: { topics: ["a"] }, B: {} };
    expect(assign("roundrobin", { a: 3, b: 2 }, members)).toEqual({ A: "a0 a2", B: "a1 b0 b1" });
  });
});

describe("sticky", () => {
  it("deals a fresh group in a circle", () => {
    expect(assign("sticky", { a: 3, b: 4 }, { A: {}, B: {} })).toEqual({ A: "a0 a2 b1 b3", B: "a1 b0 b2" });
  });

  it("lets owners keep their lowest partition numbers", () => {
    const members = { A: { had: "a0 a2 b1 b3" }, B: { had: "a1 b0 b2" }, C: {}, D: {} };
    expect(assign("sticky", { a: 3, b: 4 }, members)).toEqual({ A: "a0 b1", B: "a1 b0", C: "a2 b3", D: "b2" });
  });

  it("takes unreadable user data for no claim", () => {
    const metadata = encodeSubscription({ topics: ["a"], userData: Uint8Array.of(9, 9), owned: [], generation: 1 });
    expect(assign("sticky", { a: 2 }, { A: { metadata }, B: { had: "a0" } })).toEqual({ A: "a1", B: "a0" });
  });
});

describe("cooperative-sticky", () => {
  it("revokes in one round and hands over in the next", () => {
    const first = assign("cooperative-sticky", { a: 6 }, { A: { had: "a0 a1 a2" }, B: { had: "a3 a4 a5" }, C: {} });
    expect(first).toEqual({ A: "a0 a1", B: "a3 a4", C: "" });
    const second = assign("cooperative-sticky", { a: 6 }, { A: { had: first.A }, B: { had: first.B }, C: {} });
    expect(second).toEqual({ A: "a0 a1", B: "a3 a4", C: "a2 a5" });
  });

  it("withholds a partition claimed twice in one generation", () => {
    const members = { A: { had: "a0 a1" }, B: { had: "a0 a2" }, C: {} };
    expect(assign("cooperative-sticky", { a: 3 }, members)).toEqual({ A: "a1", B: "a2", C: "" });
  });

  it.each([
    ["Java", () => Uint8Array.of(0, 0, 0, 5)],
    ["librdkafka and franz-go", () => stickyUserData({ partitions: parse("a0 a1"), generation: 5 })],
  ])("finds the generation in the user data of %s", (_, userData) => {
    const metadata = encodeSubscription({ topics: ["a"], userData: userData(), owned: parse("a0 a1"), generation: -1 });
    const members = { A: { metadata }, B: { had: "a1 a2", generation: 4 } };
    expect(assign("cooperative-sticky", { a: 4 }, members)).toEqual({ A: "a0 a1", B: "a2 a3" });
  });
});

describe.each(["sticky", "cooperative-sticky"] as const)("claims under %s", (assignor) => {
  it("go to the higher generation", () => {
    const members = { A: { had: "a0 a1", generation: 5 }, B: { had: "a1 a2", generation: 4 } };
    expect(assign(assignor, { a: 4 }, members)).toEqual({ A: "a0 a1", B: "a2 a3" });
  });

  it("count for nothing on partitions that do not exist", () => {
    expect(assign(assignor, { a: 2 }, { A: { had: "a1 a7 z0" }, B: {} })).toEqual({ A: "a1", B: "a0" });
  });
});

it.each(ASSIGNOR_NAMES)("%s reports an unknown topic but assigns none of it", (assignor) => {
  const metadata = encodeSubscription({ topics: ["z", "a"], userData: null, owned: [], generation: -1 });
  const members = [{ memberId: "A", groupInstanceId: null, metadata }];
  expect(assignGroup(assignor, members, new Map([["a", 1]]))).toEqual({
    topics: ["a", "z"],
    assignments: [{ memberId: "A", assignment: encodeAssignment(parse("a0")) }],
  });
});

it("sends each assignor's own user data", () => {
  const userData = (lastAssignment: { partitions: TopicPartitions; generation: number } | null) =>
    joinProtocols(ASSIGNOR_NAMES, { topics: ["a"], owned: [], generation: -1, lastAssignment }).map(({ metadata }) => {
      const bytes = decodeSubscription(metadata).userData;
      return bytes && Buffer.from(bytes).toString("hex");
    });
  expect(userData(null)).toEqual([null, null, null, "ffffffff"]);
  const sticky = "00000001 0001 61 00000001 00000002 00000007".replaceAll(" ", "");
  expect(userData({ partitions: parse("a2"), generation: 7 })).toEqual([null, null, sticky, "00000007"]);
});
