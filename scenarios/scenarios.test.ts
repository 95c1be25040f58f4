import { describe, expect, test } from "vitest";
import { bundledPaths } from "../runner/scenario/bundled.ts";
import { openScenario } from "../runner/scenario/load.ts";
import { play } from "../runner/testing.ts";

describe.each([...bundledPaths().keys()])("%s", (name) => {
  const { text, variants } = openScenario(name);
  test.each([null, ...variants])("passes under --sim with variant %s", (variant) => {
    const { summary } = play(text, { variant });
    expect(summary.reasons).toEqual([]);
    expect(summary.expectations.length).toBeGreaterThan(0);
  });
});
