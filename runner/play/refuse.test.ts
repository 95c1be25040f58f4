import { describe, expect, test } from "vitest";
import { playSteps } from "../../analysis/testing.ts";

const refuse = (request, error, more = "at: 10s") =>
  `${more}, do: refuse, target: worker-1, request: ${request}, error: ${error}`;
const KIP848 = ["group.protocol=consumer"];

/** A scenario must be valid before `--set` applies, so the step comes with the settings that it needs. */
const playWith = (step, set) => playSteps([], [...set, `timeline=[{ ${step} }]`]);

describe("refuse", () => {
  test.each([
    ["Heartbeat", "NOT_COORDINATOR", []],
    ["OffsetCommit", "NOT_COORDINATOR", []],
    ["OffsetCommit", "COORDINATOR_LOAD_IN_PROGRESS", []],
    ["ConsumerGroupHeartbeat", "COORDINATOR_LOAD_IN_PROGRESS", KIP848],
    ["ConsumerGroupHeartbeat", "COORDINATOR_NOT_AVAILABLE", KIP848],
  ])("%s with %s is sent again, and nothing else happens", (request, error, set) => {
    const { of, summary } = playWith(refuse(request, error, "at: 10s, count: 3"), set);
    expect(of("error-injected").length).toBe(3);
    expect(of("disconnected").length).toBe(error === "COORDINATOR_LOAD_IN_PROGRESS" ? 0 : 3);
    expect([summary.reasons, summary.history, of("commit-failed")]).toEqual([[], [], []]);
    expect(summary.findings.map(({ kind, steps }) => [kind, steps])).toEqual([["injected-error", [0]]]);
  });

  test("never reaches the handler, so the coordinator waits a session for the id that the member gave up", () => {
    const { summary } = playSteps([refuse("Heartbeat", "UNKNOWN_MEMBER_ID")]);
    const named = [...summary.history, ...summary.evictions].map(({ fault }) => [fault?.kind, fault?.step]);
    expect(named).toEqual([
      ["refuse", 0],
      ["refuse", 0],
    ]);
    expect(summary.findings[0].message).toContain("evicted 1 member id when session.timeout.ms");
  });

  test("costs the partitions that a fenced member gives up, even if it is let back in without a rebalance", () => {
    const { summary } = playSteps([refuse("Heartbeat", "ILLEGAL_GENERATION")], ["members.worker.app.onAssign=1s"]);
    const { cost } = summary.findings.find(({ kind }) => kind === "injected-error");
    expect([cost.rebalances, Math.round(cost.pausedPartitionSeconds)]).toEqual([0, 2]);
  });

  test("a fatal error is put down to the step, and not to a setting", () => {
    const steps = [refuse("JoinGroup", "GROUP_MAX_SIZE_REACHED"), "at: 11s, do: stop, target: worker-2"];
    const { findings } = playSteps(steps).summary;
    expect(findings.find(({ kind }) => kind === "injected-error").message).toContain("worker-1 failed");
    expect(findings.map(({ kind }) => kind)).not.toContain("refused-member");
  });

  test("survives a restart of the coordinator, with what is left of its count", () => {
    const restart = "at: 10150ms, do: restart, target: coordinator, signal: kill, down: 1s";
    const { of, summary } = playSteps([
      refuse("OffsetCommit", "COORDINATOR_LOAD_IN_PROGRESS", "at: 9500ms, count: 8"),
      restart,
    ]);
    const before = of("error-injected").filter(({ atMs }) => atMs < 10_150).length;
    expect([before > 0 && before < 8, of("error-injected").length, summary.reasons]).toEqual([true, 8, []]);
  });

  test("that meets no request fails the run", () => {
    expect(playSteps([refuse("JoinGroup", "NOT_COORDINATOR")]).summary.reasons).toEqual([
      "step 1 (refuse at 10 s) met no JoinGroup request to refuse",
    ]);
  });

  test.each([
    ["Fetch", "NOT_COORDINATOR", [], "request"],
    ["Heartbeat", "COORDINATOR_LOAD_IN_PROGRESS", [], "is none of Kafka's answers to Heartbeat"],
    ["OffsetFetch", "STALE_MEMBER_EPOCH", [], "it uses group.protocol=classic"],
    ["Heartbeat", "NOT_COORDINATOR", KIP848, "it uses group.protocol=consumer"],
    ["Heartbeat", "FENCED_INSTANCE_ID", [], "it has no group.instance.id"],
    ["Heartbeat", "UNKNOWN_SERVER_ERROR", [], "does not model what a java client does"],
  ])("%s with %s is refused with its line", (request, error, set, reason) => {
    expect(() => playSteps([refuse(request, error)], set)).toThrow(new RegExp(`test.yaml:12.*${reason}`));
  });
});
