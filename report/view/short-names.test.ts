import fc from "fast-check";
import { expect, test } from "vitest";
import { shortNames } from "./short-names.ts";

const shorten = (names, room) => [...shortNames(names, (text) => text.length <= room).values()];

test("a short name keeps the words that differ, and its number", () => {
  const names = ["west", "east"].flatMap((side) => [3, 12].map((n) => `payments-eu-${side}-settlement-consumer-${n}`));
  expect(shorten(names, 18)).toEqual([
    "…west…consumer-3",
    "…west…consumer-12",
    "…east…consumer-3",
    "…east…consumer-12",
  ]);
  expect(shorten(["worker-1", "worker-10"], 18)).toEqual(["worker-1", "worker-10"]);
});

test("different names stay different, and fit", () => {
  const word = fc.constantFrom(
    "orders",
    "eu",
    "settlementRequests",
    "aaaaaaaaaaaaaaaaXaaaaaaaaaaaaaaaa",
    "aaaaaaaaaaaaaaaaYaaaaaaaaaaaaaaaa",
  );
  const name = fc
    .tuple(fc.array(word, { minLength: 1, maxLength: 6 }), fc.nat(20))
    .map((parts) => parts.flat().join("-"));
  const property = fc.property(fc.uniqueArray(name, { maxLength: 12 }), (names) => {
    const short = shorten(names, 14);
    expect(new Set(short).size).toBe(names.length);
    expect(short.filter((each) => each.length > 14)).toEqual([]);
  });
  fc.assert(property, { seed: 1 });
});
