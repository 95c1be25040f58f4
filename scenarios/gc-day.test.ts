import { expect, test } from "vitest";
import { openScenario } from "../input/scenario/load.ts";
import { play } from "../runner/testing.ts";

const HEARTBEAT_S = 3;
/** One pause a minute, from the first minute on. */
const PAUSES = 24 * 60 - 1;
const [MEDIAN_S, P99_S, LONGEST_S] = [0.2, 8, 55];
const SIGMA = Math.log(P99_S / MEDIAN_S) / 2.326348;

/** The time since the last heartbeat is uniform up to one interval, and counts towards the session as the pause does. */
function chanceOfEviction(pauseS, sessionS) {
  return Math.min(1, Math.max(0, (pauseS + HEARTBEAT_S - sessionS) / HEARTBEAT_S));
}

/** Integrates over the standard normal distribution, of which a pause's logarithm is a multiple. */
function evictionsPerDay(sessionS) {
  let chance = 0;
  for (let z = -6; z < 6; z += 0.001) {
    const pauseS = Math.min(LONGEST_S, MEDIAN_S * Math.exp(SIGMA * z));
    chance += (chanceOfEviction(pauseS, sessionS) * Math.exp(-(z * z) / 2) * 0.001) / Math.sqrt(2 * Math.PI);
  }
  return PAUSES * chance;
}

/** GC_DAYS=50 plays that many days, which narrows the sampling error. */
const DAYS = Number(process.env.GC_DAYS ?? 1);

test.each([
  [null, 6, 38],
  ["session-10s", 10, 13],
  ["session-45s", 45, 0.5],
])("gc-day with variant %s evicts as often as the arithmetic says", (variant, sessionS, stated) => {
  expect(evictionsPerDay(sessionS) / stated).toBeCloseTo(1, 1);
  let evictions = 0;
  const chances = [];
  for (let day = 0; day < DAYS; day++) {
    const { summary, of } = play(openScenario("gc-day").text, { variant, seed: 2 + day });
    expect(of("step-fired").length).toBe(PAUSES);
    evictions += summary.metrics.evictions.sessionTimeout;
    chances.push(...of("step-fired").map(({ forMs }) => chanceOfEviction(forMs / 1000, sessionS)));
  }
  const expected = DAYS * evictionsPerDay(sessionS);
  if (DAYS > 1) console.log(`session ${sessionS} s: ${evictions / DAYS} a day, against ${expected / DAYS}`);
  expect(Math.abs(evictions - expected)).toBeLessThan(3 * Math.sqrt(expected) + 1);

  // Given the pauses that were drawn, only the phases are left to chance. That is tight enough to need the phase term.
  const mean = chances.reduce((sum, chance) => sum + chance, 0);
  const variance = chances.reduce((sum, chance) => sum + chance * (1 - chance), 0);
  expect(Math.abs(evictions - mean)).toBeLessThan(3 * Math.sqrt(variance) + 0.5);
});
