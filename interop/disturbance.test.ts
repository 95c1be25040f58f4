// What the machine does to a run must never pass for a finding.
import { spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { expect, it, onTestFinished } from "vitest";
import { ofType } from "../analysis/observations/processes.ts";
import { readLog } from "../analysis/observations/run.ts";
import { summarize } from "../analysis/summary.ts";
import { livingProcesses } from "../cli/testing.ts";
import { parseScenario } from "../input/scenario/load.ts";
import type { LabEvent } from "../model/events.ts";
import { playLive } from "../runner/live/live-run.ts";

const TIGHT = `
duration: 5s
topics: { orders: { partitions: 6, rate: 120 } }
coordinator: { group.initial.rebalance.delay.ms: 200, group.min.session.timeout.ms: 1 }
members:
  worker:
    count: 3
    config: { session.timeout.ms: 60, heartbeat.interval.ms: 20 }
    app: { record: 2ms }
`;

/** `settled` runs once, a moment after the group has formed. */
async function play(set: string[], settled = (): void => {}) {
  const { scenario } = parseScenario(TIGHT, "tight.yaml").resolve({ set });
  const events: LabEvent[] = [];
  let due = true;
  const event = (each: LabEvent): void => {
    events.push(each);
    if (!due || each.atMs < 1_000 || ofType(events, "positioned").length < 3) return;
    due = false;
    settled();
  };
  await playLive(scenario, { kind: "embedded", url: null, seed: 1, event });
  const summary = summarize(readLog(events), null);
  return {
    ...summary,
    late: ofType(events, "timer-late"),
    removed: ofType(events, "member-removed").map(({ member }) => member),
  };
}

/** One of the processes that this one started. */
function childPid(entry: string): number {
  const child = livingProcesses().find(({ parent, command }) => parent === process.pid && command.includes(entry));
  if (child === undefined) throw new Error(`Found no ${entry} process.`);
  return child.pid;
}

it("is right or disturbed with every core saturated", async () => {
  // They end by themselves too, should this test be killed.
  const spin = "for (const end = Date.now() + 20000; Date.now() < end; );";
  const busy = Array.from({ length: 3 * availableParallelism() }, () => spawn(process.execPath, ["-e", spin]));
  onTestFinished(() => {
    for (const child of busy) child.kill("SIGKILL");
  });
  const { verdict, reasons, metrics, removed } = await play([]);
  expect(busy.map(({ exitCode }) => exitCode)).toEqual(busy.map(() => null));
  expect(metrics.timerLatenessMs.count).toBeGreaterThan(0);
  if (verdict === "disturbed") expect(reasons[0]).toMatch(/ran \d+ ms late/);
  else expect({ verdict, removed }).toEqual({ verdict: "pass", removed: [] });
});

it.each([
  { how: "for a while", frozenMs: 1_500 },
  { how: "to the end", frozenMs: null },
])("is disturbed, and names the member, when one is frozen from outside $how", async ({ frozenMs }) => {
  const { verdict, reasons, removed } = await play(["session.timeout.ms=1000", "heartbeat.interval.ms=400"], () => {
    const pid = childPid("member.cjs");
    process.kill(pid, "SIGSTOP");
    if (frozenMs !== null) setTimeout(() => process.kill(pid, "SIGCONT"), frozenMs);
  });
  expect(verdict).toBe("disturbed");
  expect(reasons.join("\n")).toMatch(new RegExp(`${removed[0]} ran \\d{4} ms late`));
});

it("is disturbed, and names the coordinator, when that is frozen from outside to the end", async () => {
  const { verdict, reasons, late } = await play(["session.timeout.ms=1000", "heartbeat.interval.ms=400"], () =>
    process.kill(childPid("coordinator.cjs"), "SIGSTOP"),
  );
  expect(verdict).toBe("disturbed");
  expect(reasons.join("\n")).toMatch(/coordinator ran \d{4} ms late/);
  // The probe gets no answer either, which is all that a frozen proxy would show.
  expect(late.filter(({ process, lateMs }) => process === "proxy" && lateMs > 1_000)).not.toEqual([]);
});
