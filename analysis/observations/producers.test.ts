import { expect, test } from "vitest";
import { emptyTopic } from "../../model/scenario.ts";
import { Producers } from "./producers.ts";

test("records that a real cluster stored late reached the log then, and the others when they were due", () => {
  const producers = new Producers([{ ...emptyTopic("orders", 1), rate: 10, batchEveryMs: 1_000 }], 1);
  const batchesOf = () => [0, 21, 22, 39, 40, 70].map((offset) => producers.of("orders").batchOf(0, offset));
  const due = batchesOf();
  const ranges = [{ topic: "orders", partition: 0, from: 22, to: 40 }];
  producers.see({ type: "feed-delayed", atMs: 6_000, dueMs: due[2].arrivalMs, ranges });
  const late = batchesOf();
  expect(late.map(({ arrivalMs }) => arrivalMs)).toEqual(
    due.map(({ arrivalMs }, index) => (index === 2 || index === 3 ? 6_000 : arrivalMs)),
  );
  expect([late[1].to, late[3].to]).toEqual([22, 40]);
});
