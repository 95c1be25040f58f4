import { hash } from "node:crypto";
import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { xoroshiro128plusFromState } from "pure-rand/generator/xoroshiro128plus";
import type { Random } from "./ports.ts";

type Key = (string | number)[];

function digest(key: Key): Buffer {
  return hash("sha256", JSON.stringify(key), "buffer");
}

/** Each key has its own random sequence, so that drawing one more number for one purpose does not change the others. */
export function seededRandom(...key: Key): Random {
  const bytes = digest(key);
  const generator = xoroshiro128plusFromState([0, 4, 8, 12].map((offset) => bytes.readInt32LE(offset)));
  return () => uniformFloat64(generator);
}

export function seededUuid(...key: Key): string {
  return digest(key)
    .toString("hex", 0, 16)
    .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
