import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Outbox } from "./outbox.ts";

function open() {
  const [writes, answered] = [[], []];
  const outbox = new Outbox((messages) => writes.push([...messages]));
  const answer = (id) => outbox.sendThen(id, () => answered.push(writes.flat().includes(id) ? id : "unreported"));
  return { outbox, writes, answered, answer };
}

test("a large group's answers go out in order, each after its report, in few writes", async () => {
  const { writes, answered, answer } = open();
  const ids = Array.from({ length: 200 }, (_, id) => id);
  ids.forEach(answer);
  expect(answered).toHaveLength(192);
  await nextTurn();
  expect(answered).toEqual(ids);
  expect(writes).toHaveLength(4);
});

test("any other message is written at once, behind those that wait", () => {
  const { outbox, writes, answered, answer } = open();
  answer("exchange");
  outbox.send("state");
  expect([writes, answered]).toEqual([[["exchange", "state"]], ["exchange"]]);
});
