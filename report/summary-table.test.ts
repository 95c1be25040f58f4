import { expect, test } from "vitest";
import { runTitle } from "./summary-table.ts";

const RUN = { scenario: "crash", variant: null, mode: "sim", seed: 1, broker: "lab" };

test("the fencing order is named only when it is not Kafka's", () => {
  expect(runTitle({ ...RUN, fencing: "member-first" })).toBe("crash: simulated, seed 1");
  expect(runTitle({ ...RUN, fencing: "generation-first" })).toBe(
    "crash: simulated, seed 1, fencing generation-first (not Kafka's order)",
  );
});
