import { afterEach, expect, test, vi } from "vitest";
import { CurrentRun } from "../analysis/observations/current-run.ts";
import { play } from "../runner/testing.ts";
import { toCsv } from "./csv.ts";
import { Narrator } from "./narrator.ts";
import { statusLine } from "./status-line.ts";
import { summaryLines } from "./summary-table.ts";
import { painter } from "./text.ts";

afterEach(() => vi.unstubAllEnvs());

function playWith(count, step) {
  return play(`duration: 40s
topics: { a: { partitions: 40, rate: 400 } }
members: { w: { count: ${count}, config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1000 }, app: { commit: async } } }
timeline: [${step}]`);
}

function narration({ events }) {
  const narrator = new Narrator();
  return events.flatMap((event) => narrator.tell(event)?.text ?? []);
}

test("a healed link's refusals are told once for each kind of request", () => {
  const played = playWith(2, "{ at: 10s, do: isolate, target: w-1, link: coordinator, for: 15s }");
  expect(played.summary.metrics.errors.UNKNOWN_MEMBER_ID).toBeGreaterThan(10);
  expect(
    narration(played)
      .filter((text) => text.includes("refused"))
      .sort(),
  ).toEqual([
    "w-1 is refused: UNKNOWN_MEMBER_ID for its Heartbeat of generation 1",
    "w-1 is refused: UNKNOWN_MEMBER_ID for its OffsetCommit of generation 1",
  ]);
});

test("a large group's evictions take a few lines", () => {
  const played = playWith(40, "{ at: 10s, do: pause, target: w, for: 15s }");
  expect(played.summary.metrics.evictions.sessionTimeout).toBe(40);
  expect(narration(played)).toContain("  and more like this");
  expect(narration(played).length).toBeLessThan(30);
});

test("the status line shows the progress and the group's state", () => {
  const run = new CurrentRun();
  for (const event of playWith(3, "{ at: 8s, do: kill, target: w-1 }").events)
    if (event.atMs <= 20_000) run.apply(event);
  expect(statusLine(run, 20_000)).toMatch(/^█{10}░{10} 20\/40 s {2}Stable, generation 2, 2 members, lag \d+$/);
});

test("a change that went well is no finding, but its cause is told", () => {
  const { summary } = playWith(2, "{ at: 10s, do: scale, target: w, to: 3 }");
  const text = summaryLines({ ...summary, findings: [] }, (_, words) => words).join("\n");
  expect(text).toContain("Why it rebalanced\n  At 10 s: w-2 joined because the w pool was scaled to 3.");
  expect(text).toContain("PASS  the scenario sets no expectations");
});

test("colour is for terminals, and not under NO_COLOR", () => {
  vi.stubEnv("NO_COLOR", "");
  expect(painter({ isTTY: false })("red", "x")).toBe("x");
  expect(painter({ isTTY: true })("red", "x")).toBe("\x1b[31mx\x1b[39m");
  vi.stubEnv("NO_COLOR", "1");
  expect(painter({ isTTY: true })("red", "x")).toBe("x");
});

test("in a CSV, formulas and escapes stay text, and numbers stay numbers", () => {
  expect(
    toCsv(
      ["=a", "b"],
      [
        ["=1+1", -2],
        ['@x,"y"', null],
        ["\x1b[2J", 0],
      ],
    ),
  ).toBe(`'=a,b\n'=1+1,-2\n"'@x,""y""",\n\\u001b[2J,0\n`);
});
