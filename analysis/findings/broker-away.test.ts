import { expect, test } from "vitest";
import { readLog } from "../observations/run.ts";
import { playSteps } from "../testing.ts";
import { diagnose } from "./diagnose.ts";

/** A group whose coordinator moves in a rebalance at 10 s, as a log of a real cluster has it: with no step behind the move. */
function diagnoseWith(brokerEvents) {
  const { events } = playSteps([
    "at: 10s, do: scale, target: worker, to: 4",
    "at: 10s, when: completing-rebalance, do: restart, target: coordinator, down: 1s",
  ]);
  const [start, ...rest] = events.filter(({ type }) => !/^(step-|fault-|process-signalled)/.test(type));
  return diagnose(readLog([{ ...start, kafka: {} }, ...rest, ...brokerEvents]));
}

test("the rebalances after a moved coordinator are put down to the broker that went away", () => {
  const { findings, history } = diagnoseWith([
    { type: "broker-left", broker: 2, atMs: 11_000 },
    { type: "broker-joined", broker: 2, atMs: 19_000 },
  ]);
  expect(history.find(({ cause }) => cause === "coordinator-restarted").fault).toMatchObject({
    kind: "broker-away",
    step: null,
    startMs: 11_000,
    endMs: 19_000,
  });
  expect(findings.find(({ kind }) => kind === "broker-away").message).toMatch(
    /^Broker 2 was away for 8 s from 11 s\. .*That cost/,
  );
});

test("a broker that went away at another time is shown, and blamed for nothing", () => {
  const { findings, history } = diagnoseWith([{ type: "broker-left", broker: 3, atMs: 28_000 }]);
  expect(history.find(({ cause }) => cause === "coordinator-restarted").fault).toBeNull();
  expect(findings.find(({ kind }) => kind === "broker-away")).toMatchObject({
    message: "Broker 3 was away from 28 s on.",
    cost: null,
  });
});
