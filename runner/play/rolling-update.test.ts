import { describe, expect, test } from "vitest";
import { play } from "../testing.ts";

function scenario(pool, ...timeline) {
  const topics = { orders: { partitions: 12 } };
  return JSON.stringify({ duration: "2m", topics, members: { w: { startup: "10s", ...pool } }, timeline });
}

const rollout = (keys = {}) => ({ at: "20s", do: "rollout", target: "w", ...keys });

/** For each second in which something happened: how many replicas were started, and how many were told to stop. */
function moves(text) {
  const { events, summary } = play(text);
  const bySecond = {};
  for (const { type, atMs, step } of events) {
    if (step === null || (type !== "process-started" && type !== "process-signalled")) continue;
    bySecond[Math.floor(atMs / 1000)] ??= [0, 0];
    bySecond[Math.floor(atMs / 1000)][type === "process-started" ? 0 : 1]++;
  }
  return { bySecond, left: Object.keys(summary.assignment).length, events };
}

describe("a Deployment", () => {
  test("by default rounds a quarter up for the surge, and down for the unavailable", () => {
    const { bySecond, left } = moves(scenario({ names: "fresh", count: 10 }, rollout()));
    expect([bySecond, left]).toEqual([{ 20: [5, 2], 30: [5, 5], 40: [0, 3] }, 10]);
  });

  test("with nothing unavailable stops an old replica only once a new one is ready", () => {
    const { bySecond } = moves(scenario({ names: "fresh", count: 2 }, rollout({ maxSurge: 1, maxUnavailable: 0 })));
    expect(bySecond).toEqual({ 20: [1, 0], 30: [1, 1], 40: [0, 1] });
  });

  test("lets one be unavailable if both bounds round to 0", () => {
    const { bySecond } = moves(scenario({ names: "fresh", count: 2 }, rollout({ maxSurge: 0, maxUnavailable: "10%" })));
    expect(bySecond).toEqual({ 20: [1, 1], 30: [1, 1] });
  });

  test.each([2, 9])("ends with %i replicas if it is scaled to that meanwhile", (to) => {
    const scale = { at: "25s", do: "scale", target: "w", to };
    expect(moves(scenario({ names: "fresh", count: 6 }, rollout(), scale)).left).toBe(to);
  });

  test("stalls when the new replicas fail, and a later rollout replaces them first", () => {
    const refused = rollout({ maxSurge: 0, maxUnavailable: 1, config: { "session.timeout.ms": 5000 } });
    const pool = { names: "fresh", count: 6 };
    // Each is ready for a moment before the coordinator refuses it, so one more is started.
    expect(moves(scenario(pool, refused)).left).toBe(4);
    const fixed = rollout({ at: "70s", config: { "session.timeout.ms": 6000 } });
    expect(moves(scenario(pool, refused, fixed)).left).toBe(6);
  });
});

test("a StatefulSet replaces one replica at a time, from the highest number down", () => {
  const { events } = moves(scenario({ count: 3 }, rollout()));
  const starts = events.filter(({ type, step }) => type === "process-started" && step === 0);
  expect(starts.map(({ member, atMs }) => `${Math.floor(atMs / 1000)} ${member}`)).toEqual([
    "20 w-2",
    "30 w-1",
    "40 w-0",
  ]);
});

test.each([
  [{ names: "fresh" }, { maxSurge: 0, maxUnavailable: "0%" }, "maxUnavailable cannot be 0 when maxSurge is 0"],
  [{ names: "fresh" }, { maxUnavailable: "120%" }, "maxUnavailable cannot be more than 100%"],
  [{ names: "fresh" }, { maxSurge: "a few" }, "must be a number of replicas or a percentage"],
  [{}, { maxSurge: 1 }, "pool w needs names: fresh"],
  [{}, { every: "10s", maxUnavailable: 1 }, "maxUnavailable cannot go with every"],
  [{}, { batch: 2 }, "batch needs every"],
  [{ count: 12 }, {}, "the last replica of this rollout starts at 130s, after the end"],
])("a pool %j refuses a rollout with %j", (pool, keys, message) => {
  expect(() => play(scenario(pool, rollout(keys)))).toThrow(message);
});
