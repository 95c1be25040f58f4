import { expect, test } from "vitest";
import { VirtualClock } from "../netsim/virtual-clock.ts";
import { Outbox } from "./outbox.ts";

function sentFor(...steps) {
  const sent = [];
  const outbox = new Outbox(new VirtualClock(), (message) => sent.push(message.idle ?? message.kind));
  for (const step of [true, ...steps]) {
    if (typeof step === "number") outbox.blockUntil(step);
    else outbox.post(typeof step === "boolean" ? { kind: "polled", idle: step } : { kind: step });
  }
  return sent.slice(1);
}

test("a brief batch goes untold", () => {
  expect(sentFor(false, 5, true, false, 20, true)).toEqual([]);
});

test("a long batch, a stall or a commit starts the poll timer first", () => {
  expect(sentFor(false, 21, true)).toEqual([false, true]);
  expect(sentFor(false, Infinity)).toEqual([false]);
  expect(sentFor(false, 5, "commit", true)).toEqual([false, "commit", true]);
});
