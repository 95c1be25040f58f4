import { describe, expect, it } from "vitest";
import { evictsAt } from "./breaking-points.ts";
import { applyChanges } from "./config.ts";
import { playEvent } from "./events.ts";
import { worsening } from "./figures.ts";
import { GOALS } from "./goals.ts";
import { CLOSE_CALL_SEEDS, SEEDS } from "./noise.ts";
import { busiestPair } from "./probes.ts";
import { constantTime } from "./setup.ts";
import { configOf, labFrom } from "./testing.ts";
import { compareWeeks } from "./week.ts";

const lab = labFrom(1);
const JAVA = "max.poll.records=500";
const groupOf = (partitions, rate) => ({ replicas: 2, topics: { topic: { partitions, rate } } });

describe("a full poll", () => {
  // How much the first polls of a burst hold depends on how many partitions a member has.
  it.each([4, 6])("of 500 records evicts from 600 ms a record on, with %i partitions", async (partitions) => {
    const pair = await busiestPair(lab.play, configOf(JAVA, groupOf(partitions, 4)).setup);
    const evicts = await Promise.all([590, 610, 1_000, 1_400].map((ms) => evictsAt(lab.play, pair, ms)));
    expect(evicts).toEqual([false, true, true, true]);
  });

  it("evicts if the longest record takes what is left of the poll interval", async () => {
    const pair = await busiestPair(lab.play, configOf(JAVA, groupOf(4, 1)).setup);
    const evicts = await Promise.all([90_000, 110_000].map((longestMs) => evictsAt(lab.play, pair, 400, longestMs)));
    expect(evicts).toEqual([false, true]);
  });
});

describe("a bound on delay", () => {
  const isMet = (perWeek, group, maxDelayMs) =>
    GOALS["max-delay"].isMet({ ...lab, perWeek }, configOf(JAVA, group, { maxDelayMs }).setup, 1);

  it("is missed by an outage during which no record happened to arrive", async () => {
    const group = groupOf(2, 0.001);
    expect([await isMet({ crash: 1 }, group, 20_000), await isMet({ crash: 1 }, group, 60_000)]).toEqual([false, true]);
  });

  it("holds between events too", async () => {
    expect(await isMet({ slowdown: 1 }, { ...groupOf(2, 1), record: constantTime(500) }, 400)).toBe(false);
  });

  it("is not met by the luck of the first seeds", async () => {
    const group = groupOf(2, 4);
    const results = await playEvent(lab.play, configOf(JAVA, group).setup, "scale-out", CLOSE_CALL_SEEDS);
    const delaysMs = results.map(({ longestDelayMs }) => longestDelayMs);
    expect(await isMet({ "scale-out": 1 }, group, Math.max(...delaysMs.slice(0, SEEDS)))).toBe(false);
    expect(await isMet({ "scale-out": 1 }, group, Math.max(...delaysMs))).toBe(true);
  });
});

it("weighs a scale-in, which leaves a static member's partitions unread for its session", async () => {
  const today = configOf(JAVA, {
    replicas: 2,
    topics: { topic: { partitions: 6, rate: 12 } },
    names: "stable",
    startupMs: 1_000,
  });
  const { setup } = applyChanges(today, { "group.instance.id": "$member" });
  const outcomeWith = async (perWeek) => (await compareWeeks(lab.play, perWeek, today.setup, setup)).outcome;
  expect(await outcomeWith({ crash: 1 })).toBe("better");
  expect(await outcomeWith({ crash: 1, "scale-in": 20 })).toBe("worse");
});

it("waits out the session after a crash if the instance id is random", async () => {
  const longestMs = async (id) => {
    const { setup } = configOf(`${JAVA}\ngroup.instance.id=\${${id}}`, groupOf(2, 4));
    return (await playEvent(lab.play, setup, "crash", 1))[0].longestDelayMs;
  };
  expect(await longestMs("HOSTNAME")).toBeLessThan(15_000);
  expect(await longestMs("random.uuid")).toBeGreaterThan(40_000);
});

it("counts duplicates where there were none as a price, except in a crash", () => {
  const priceIn = (name) => worsening({ name, label: "", samples: [0, 0, 0] }, { name, label: "", samples: [0, 6, 0] });
  expect([priceIn("scale-out.duplicates"), priceIn("crash.duplicates")]).toEqual([2, 0]);
});
