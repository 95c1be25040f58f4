import { describe, expect, test } from "vitest";
import { openScenario } from "../../input/scenario/load.ts";
import { play } from "../testing.ts";

function run(pool, timeline, seed = 1) {
  const config = { "session.timeout.ms": 6000, "heartbeat.interval.ms": 1000 };
  const members = { w: { count: 2, config, ...pool } };
  const result = play(
    JSON.stringify({ duration: "60s", topics: { a: { partitions: 4, rate: 8 } }, members, timeline }),
    { seed },
  );
  const processes = result.observed.events
    .filter(({ type, atMs }) => atMs > 0 && (type === "process-started" || type === "process-exited"))
    .map(({ atMs, member, reason }) => `${Math.round(atMs / 1000)} ${member} ${reason ?? "started"}`);
  return { ...result, processes };
}

const rollout = (fields) => [{ at: "10s", do: "rollout", target: "w", every: "10s", ...fields }];

describe("a rollout", () => {
  test("replaces one batch at a time", () => {
    expect(run({ count: 3 }, rollout({ down: "2s", batch: 2 })).processes.sort()).toEqual([
      "10 w-0 closed",
      "10 w-1 closed",
      "12 w-0 started",
      "12 w-1 started",
      "20 w-2 closed",
      "22 w-2 started",
    ]);
  });

  test("gives fresh names the next unused numbers", () => {
    expect(run({ names: "fresh" }, rollout()).processes).toEqual([
      "10 w-0 closed",
      "10 w-2 started",
      "20 w-1 closed",
      "20 w-3 started",
    ]);
  });

  test("with a surge stops the old member once the new one has its assignment", () => {
    const { of } = run({ names: "fresh", startup: "4s" }, rollout({ at: "20s", surge: true }));
    const exits = of("process-exited");
    expect(exits.map(({ member }) => member)).toEqual(["w-0", "w-1"]);
    ["w-2", "w-3"].forEach((successor, index) => {
      const assignedMs = of("assigned").find(({ member }) => member === successor).atMs;
      expect(assignedMs).toBeGreaterThan(24_000 + index * 10_000);
      expect(exits[index].atMs).toBeCloseTo(assignedMs, -2);
    });
  });

  test("that mends a failed surge stops the members which that one left running", () => {
    const surge = (at, sessionMs) => rollout({ at, surge: true, config: { "session.timeout.ms": sessionMs } });
    const { summary } = run({ names: "fresh" }, [...surge("10s", 5000), ...surge("30s", 6000)]);
    expect([summary.metrics.failedMembers, Object.keys(summary.assignment)]).toEqual([2, ["w-4", "w-5"]]);
  });

  test("leaves old members in their pool until a surge has replaced them", () => {
    const timeline = [...rollout({ surge: true }), { at: "12s", do: "scale", target: "w", to: 0 }];
    expect(run({ names: "fresh", startup: "8s" }, timeline).summary.assignment).toEqual({});
  });

  test("kills a member that outstays its grace period", () => {
    const timeline = [{ at: "9s", do: "stall", target: "w-0" }, ...rollout({ grace: "5s" })];
    expect(run({}, timeline).processes.slice(0, 2)).toEqual(["15 w-0 killed", "15 w-0 started"]);
  });

  test("starts the new members with the new settings", () => {
    const { of } = run({}, rollout({ config: { "session.timeout.ms": 9000 } }));
    expect(of("member-added").map(({ sessionTimeoutMs }) => sessionTimeoutMs)).toEqual([6000, 6000, 9000, 9000]);
  });
});

describe("a process that comes back at once is not taken for the old one", () => {
  test.each([
    ["a static rollout", { config: { "group.instance.id": "$member" } }, rollout()],
    ["a restart by SIGKILL", {}, [{ at: "10s", do: "restart", signal: "kill", target: "w-0" }]],
    ["restartAfter: 0", { restartAfter: 0 }, [{ at: "10s", do: "kill", target: "w-0" }]],
  ])("after %s", (_, pool, timeline) => {
    const { overlapMs, recoveryMs } = run(pool, timeline).summary.metrics;
    expect([overlapMs, recoveryMs.count]).toEqual([0, 4]);
  });
});

describe("a pool", () => {
  test("that starts empty has the lag that builds up meanwhile", () => {
    const { summary } = run({ count: 0 }, [{ at: "30s", do: "scale", target: "w", to: 1 }]);
    expect(summary.metrics.lag.max).toBeGreaterThan(30 * 8);
  });

  test("in a crash loop restarts once a second at most", () => {
    const { summary } = run({ count: 1, restartAfter: 0, config: { "session.timeout.ms": 5000 } }, []);
    expect(summary.metrics.failedMembers).toBe(60);
  });

  test.each(["start", "restart"])("counts a replica again that a %s has brought back", (step) => {
    const timeline = [
      { at: "10s", do: "scale", target: "w", to: 1 },
      { at: "20s", do: step, target: "w-1" },
      { at: "30s", do: "scale", target: "w", to: 1 },
    ];
    expect(run({}, timeline).processes).toEqual(["10 w-1 closed", "20 w-1 started", "30 w-1 closed"]);
  });

  test("with restartAfter comes back from a kill, but not from a stop", () => {
    const timeline = [
      { at: "10s", do: "kill", target: "w-0" },
      { at: "20s", do: "stop", target: "w-1" },
    ];
    expect(run({ restartAfter: "3s" }, timeline).processes).toEqual([
      "10 w-0 killed",
      "13 w-0 started",
      "20 w-1 closed",
    ]);
  });

  test("with concurrency has its replica's members hit together", () => {
    expect(run({ concurrency: 2 }, [{ at: "10s", do: "kill", target: "w-1" }]).processes).toEqual([
      "10 w-1/0 killed",
      "10 w-1/1 killed",
    ]);
  });

  test("shrinks from the top and grows into the gaps", () => {
    const timeline = [
      { at: "10s", do: "scale", target: "w", to: 1 },
      { at: "20s", do: "scale", target: "w", to: 3 },
    ];
    expect(run({}, timeline).processes).toEqual(["10 w-1 closed", "20 w-1 started", "20 w-2 started"]);
  });

  test("passes its slow link on to newcomers, but not its partition", () => {
    const hit = (fault) =>
      run({}, [
        { at: "10s", target: "w", for: "4s", ...fault },
        { at: "11s", do: "scale", target: "w", to: 3 },
      ]).of("fault-started").length;
    expect([hit({ do: "latency", delay: "10ms" }), hit({ do: "isolate" })]).toEqual([3, 2]);
  });
});

describe("a step", () => {
  test("with `within` fires at a time that the seed decides", () => {
    const times = [1, 2, 1].map(
      (seed) => run({}, [{ at: "10s", within: "3s", do: "kill", target: "w-0" }], seed).of("step-fired")[0].atMs,
    );
    expect([times[0] === times[2], times[0] === times[1]]).toEqual([true, false]);
    for (const atMs of times) expect(Math.abs(atMs - 11_500)).toBeLessThan(1_500);
  });

  test("that never fires, or finds nothing to hit, fails the run", () => {
    const timeline = [
      { at: "10s", do: "kill", target: "w-0" },
      { at: "11s", do: "pause", target: "w-0", for: "1s" },
      { at: "40s", when: "completing-rebalance", do: "kill", target: "leader" },
    ];
    expect(run({}, timeline).summary).toMatchObject({
      verdict: "fail",
      reasons: ["step 2 (pause at 11 s) found no process to pause", "step 3 (kill at 40 s) never fired"],
    });
  });

  test("whose fault nobody felt fails the run", () => {
    const timeline = [
      { at: "10s", do: "drop", target: "w-0", request: "JoinGroup" },
      { at: "40s", do: "stop", target: "w-0" },
      { at: "45s", do: "isolate", target: "w-0" },
    ];
    expect(run({ count: 1 }, timeline).summary.reasons).toEqual([
      "step 1 (drop at 10 s) met no JoinGroup request to drop",
      "step 3 (isolate at 45 s) found no process to isolate",
    ]);
  });

  test("that pauses the coordinator for over a session evicts everybody, whatever the phase, as it does live", () => {
    for (const at of ["20500ms", "21500ms", "22500ms"]) {
      const { summary } = run({}, [{ at, do: "pause", target: "coordinator", for: "8s" }]);
      expect(summary.metrics.evictions.sessionTimeout).toBe(2);
    }
  });

  test("with `when` waits for a coordinator that is down", () => {
    const timeline = [
      { at: "10s", do: "restart", target: "coordinator", down: "5s" },
      { at: "12s", when: "stable", do: "kill", target: "w-0" },
    ];
    expect(run({}, timeline).processes).toContain("15 w-0 killed");
  });

  test("that overlaps another pause holds the member until the later one ends", () => {
    const timeline = [
      { at: "10s", do: "pause", target: "w-0", for: "4s" },
      { at: "13s", do: "pause", target: "w-0", for: "4s" },
    ];
    expect(run({}, timeline).summary.metrics.evictions.sessionTimeout).toBe(1);
  });
});

test("one seed gives one log, byte for byte, and another seed another", () => {
  const log = (seed) => JSON.stringify(play(openScenario("tour").text, { seed }).events.slice(1));
  const [first, again, other] = [7, 7, 8].map(log);
  expect([first === again, first === other]).toEqual([true, false]);
});
