// Reads a pool's liveness probe and autoscaler.
import type { AutoscaleSpec, LivenessSpec } from "../../model/controllers.ts";
import type { ClientName, Pool } from "../../model/scenario.ts";
import { at, refuse, type Tree, topmost } from "../tree.ts";
import { present, read } from "./read.ts";
import { autoscaleSchema, livenessSchema } from "./schema.ts";

export function readLiveness(pool: Tree, client: ClientName): LivenessSpec | null {
  const written = present(pool, "liveness");
  if (!written) return null;
  const { needs, within, grace } = read(livenessSchema, written, "liveness");
  if (needs === "polling" && client === "app") {
    refuse(
      at(written, "needs"),
      "needs: polling is not possible: this pool runs your own program (client: app), whose polls the lab cannot see; use needs: assignment, or remove the probe",
    );
  }
  return { needs, withinMs: within, graceMs: grace };
}

export function readAutoscale(pool: Tree, count: number): AutoscaleSpec | null {
  const written = present(pool, "autoscale");
  if (!written) return null;
  const { min, max, lagPerReplica, every, stabilize, grace } = read(autoscaleSchema, written, "autoscale");
  const [minPlace, maxPlace] = [at(written, "min"), at(written, "max")];
  if (min === 0) refuse(minPlace, "min must be at least 1: the lab does not model KEDA's scaling to zero");
  if (min > max) refuse(topmost([minPlace, maxPlace], minPlace), `min (${min}) cannot be above max (${max})`);
  const countPlace = present(pool, "count");
  if (countPlace && (count < min || count > max)) {
    refuse(
      topmost([countPlace, count < min ? minPlace : maxPlace], countPlace),
      `count is ${count}, but autoscale keeps the pool from ${min} to ${max}; without count it starts at min`,
    );
  }
  return { min, max, lagPerReplica, everyMs: every, stabilizeMs: stabilize, graceMs: grace };
}

export function checkOneGroup({ name, autoscale }: Pool, config: Pool["config"], written: Tree): void {
  if (autoscale && config["group.id"].includes("$member"))
    refuse(written, `autoscale goes by the lag of one group, but each member of pool ${name} has its own group.id`);
}
