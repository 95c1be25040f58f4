import { describe, expect, it } from "vitest";
import {
  decodeAssignment,
  decodeSubscription,
  encodeAssignment,
  encodeSubscription,
  tryDecodeAssignment,
  tryDecodeSubscription,
} from "./consumer-protocol.ts";
import { BadFrame } from "./wire/limits.ts";

const hex = (text: string) => new Uint8Array(Buffer.from(text.replaceAll(" ", ""), "hex"));

const TOPICS = "00000002 0001 61 0002 c3a9";
const PARTITIONS = "00000002 0001 61 00000002 00000002 0000000a 0001 62 00000001 00000000";
const SUBSCRIPTION = hex(`0003 ${TOPICS} 00000001 ff ${PARTITIONS} 00000007 ffff`);
const ASSIGNMENT = hex(`0003 ${PARTITIONS} ffffffff`);
const partitions = [
  { topic: "a", partitions: [2, 10] },
  { topic: "b", partitions: [0] },
];

describe("a subscription", () => {
  it("is written sorted, as version 3", () => {
    const owned = [partitions[1], { topic: "a", partitions: [10, 2] }];
    expect(encodeSubscription({ topics: ["é", "a"], userData: hex("ff"), owned, generation: 7 })).toEqual(SUBSCRIPTION);
  });

  it.each([
    [0, "", [], -1],
    [1, PARTITIONS, partitions, -1],
    [2, `${PARTITIONS} 00000007`, partitions, 7],
    [3, `${PARTITIONS} 00000007 0001 72`, partitions, 7],
    [9, `${PARTITIONS} 00000007 ffff abcdef`, partitions, 7],
  ])("is read in version %i", (version, rest, owned, generation) => {
    const bytes = hex(`eeee 000${version} ${TOPICS} 00000001 ff ${rest}`).subarray(2);
    expect(decodeSubscription(bytes)).toEqual({ topics: ["a", "é"], userData: hex("ff"), owned, generation });
  });
});

describe("an assignment", () => {
  it("is written and read", () => {
    expect(encodeAssignment(partitions)).toEqual(ASSIGNMENT);
    expect(decodeAssignment(ASSIGNMENT)).toEqual({ partitions, userData: null });
  });

  it("is empty when it has no bytes", () => {
    expect(decodeAssignment(hex(""))).toEqual({ partitions: [], userData: null });
  });

  it("loses its empty and repeated topics", () => {
    const bytes = hex("0000 00000003 0001 61 00000001 00000002 0001 62 00000000 0001 61 00000001 0000000a ffffffff");
    expect(decodeAssignment(bytes).partitions).toEqual([partitions[0]]);
  });
});

describe("malformed bytes", () => {
  it("are refused wherever they are cut short", () => {
    for (let end = 0; end < SUBSCRIPTION.length; end++)
      expect(tryDecodeSubscription(SUBSCRIPTION.subarray(0, end))).toBeNull();
    for (let end = 1; end < ASSIGNMENT.length; end++)
      expect(tryDecodeAssignment(ASSIGNMENT.subarray(0, end))).toBeNull();
  });

  it.each([
    "ffff 00000000 ffffffff",
    "0000 7fffffff",
    "0000 ffffffff ffffffff",
    "0000 00000001 ffff",
    "0000 00000000 7fffffff",
  ])("throw a BadFrame: %s", (text) => {
    expect(() => decodeSubscription(hex(text))).toThrow(BadFrame);
    expect(() => decodeAssignment(hex(text))).toThrow(BadFrame);
  });
});
