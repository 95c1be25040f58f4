import type { Target } from "../../model/scenario.ts";
import { refuse, type Tree } from "../tree.ts";
import { quote, unknownName } from "../wording.ts";
import type { Context } from "./consumer.ts";
import type { Pools } from "./pools.ts";

const NUMBERED = /^(.+)-(0|[1-9]\d*)(?:\/(0|[1-9]\d*))?$/;

export function readTarget(typed: string, written: Tree, pools: Pools, context: Context): Target {
  if (typed === "coordinator" || typed === "leader") return { kind: typed };
  if (pools.has(typed)) return { kind: "pool", pool: typed };
  const [, pool = "", indexText, slotText] = NUMBERED.exec(typed) ?? [];
  const plan = pools.get(pool);
  if (plan === undefined) {
    const number = /\d+(\/\d+)?$/.exec(typed)?.[0] ?? "0";
    const replicas = [...pools.keys()].map((name) => `${name}-${number.replace(/^0+(?=\d)/, "")}`);
    refuse(written, unknownName("target", typed, [...pools.keys(), ...replicas, "leader", "coordinator"]));
  }
  const index = Number(indexText);
  const unknown = (cause: string, instead: string): never =>
    refuse(written, `unknown target ${quote(typed)}: ${cause}; did you mean ${quote(instead)}?`);
  context.lastChecks.push(() => {
    if (index < plan.indexLimit) return;
    unknown(
      `the pool never has more than ${plan.indexLimit}, counted from 0`,
      plan.indexLimit > 0 ? `${pool}-${plan.indexLimit - 1}` : pool,
    );
  });
  if (slotText === undefined) return { kind: "replica", pool, index };
  const slot = Number(slotText);
  const { concurrency } = plan.pool;
  if (concurrency === 1 || slot >= concurrency) {
    unknown(
      `the pool's concurrency is ${concurrency}`,
      `${pool}-${index}${concurrency > 1 ? `/${concurrency - 1}` : ""}`,
    );
  }
  return { kind: "member", pool, index, slot };
}
