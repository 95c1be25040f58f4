// Checks that a `refuse` step asks for an answer that Kafka can give, and that its members can react to.
import { type GroupApi, isModelled, KAFKA_ERRORS, whyImpossible } from "../../model/refusals.ts";
import type { Pool, Refuse } from "../../model/scenario.ts";
import type { ErrorName } from "../../protocol/errors.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { quote } from "../wording.ts";

type GroupRefusal = Refuse & { api: GroupApi };

export function readRefuse(step: { request: GroupApi; error: string; count: number }, written: Tree): GroupRefusal {
  const { request: api, count } = step;
  const errors: readonly ErrorName[] = KAFKA_ERRORS[api];
  const error = errors.find((name) => name === step.error);
  if (error) return { do: "refuse", api, error, count };
  const choices = errors.join(", ");
  return refuse(
    at(written, "error"),
    `${quote(step.error)} is none of Kafka's answers to ${api}, which are ${choices}`,
  );
}

/** `pools` are those that a target can hit, each with every configuration that its members have had so far. */
export function checkRefusable(
  { api, error }: GroupRefusal,
  pools: { pool: Pool; configs: Pool["config"][] }[],
  written: Tree,
): void {
  for (const { pool, configs } of pools) {
    // A user's program has settings of its own.
    if (pool.client === "app") continue;
    const reasons = configs.map((config) => whyImpossible(api, error, config));
    if (!reasons.includes(null))
      refuse(at(written, "error"), `Kafka never answers ${api} with ${error} for pool ${pool.name}: ${reasons[0]}`);
    if (!isModelled(pool.client, api, error)) {
      const reason = `the lab does not model what a ${pool.client} client does when ${api} is answered with ${error}`;
      refuse(at(written, "error"), `${reason}; run your own program in pool ${pool.name} (client: app) to find out`);
    }
  }
}
