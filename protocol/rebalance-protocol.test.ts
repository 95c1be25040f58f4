import { expect, test } from "vitest";
import { isEagerAssignor, isEagerStrategy } from "./rebalance-protocol.ts";

test.each([
  ["range", true],
  ["sticky", true],
  ["cooperative-sticky", false],
  ["RoundRobinAssigner", true],
  ["MyCooperativeAssignor", false],
  ["stream", false],
  ["non-cooperative", true],
  ["com.example.NonCooperativeAssignor", true],
  ["com.cooperativebank.JoinAssignor", true],
  ["com.example.JoinCooperativeAssignor", false],
  ["constructor", true],
])("the assignor %s is eager: %s", (name, eager) => {
  expect(isEagerAssignor(name)).toBe(eager);
});

test("one eager assignor makes a strategy eager", () => {
  expect(isEagerStrategy(["cooperative-sticky", "range"])).toBe(true);
  expect(isEagerStrategy(["cooperative-sticky"])).toBe(false);
});
