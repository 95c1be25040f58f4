// Reads how fast a rollout goes: at fixed intervals, or within Kubernetes' bounds.
import { DEFAULT_BOUNDS } from "../../model/rolling-update.ts";
import type { FixedPace, Pool, RollingBounds } from "../../model/scenario.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { present } from "./read.ts";
import { replicaLimit, type WrittenStep } from "./schema.ts";

const FIXED_PACE_KEYS = ["batch", "down", "surge"];
const BOUND_KEYS = ["maxSurge", "maxUnavailable"];

/** Bounds as they are typed, such as `25%`, with the defaults for those that are left out. */
export function readBounds(typed: { maxSurge?: string; maxUnavailable?: string }, names: Pool["names"]): RollingBounds {
  const given = Object.entries(typed).map(([key, text]) => [key, replicaLimit.parse(text)]);
  return { ...DEFAULT_BOUNDS[names], ...Object.fromEntries(given) };
}

export function readPace(
  step: Extract<WrittenStep, { do: "rollout" }>,
  written: Tree,
  pool: Pool,
): FixedPace | RollingBounds {
  const { every, batch, down, surge } = step;
  const misplaced = (every === undefined ? FIXED_PACE_KEYS : BOUND_KEYS).find((key) => present(written, key));
  if (misplaced !== undefined) {
    const reason =
      every === undefined
        ? "needs every; without it, maxSurge and maxUnavailable set the pace"
        : "cannot go with every: such a rollout goes on as new replicas become ready";
    refuse(at(written, misplaced), `${misplaced} ${reason}`);
  }
  const defaults = DEFAULT_BOUNDS[pool.names];
  const { maxSurge = defaults.maxSurge, maxUnavailable = defaults.maxUnavailable } = step;
  if (pool.names !== "fresh" && (surge || maxSurge.amount > 0)) {
    const reason = `a surge runs old and new side by side, so pool ${pool.name} needs names: fresh`;
    refuse(at(written, surge ? "surge" : "maxSurge"), reason);
  }
  if (every !== undefined) return { downMs: down, everyMs: every, batch, surge };
  if (maxSurge.amount === 0 && maxUnavailable.amount === 0) {
    refuse(
      at(written, "maxUnavailable"),
      "maxUnavailable cannot be 0 when maxSurge is 0: no replica could be replaced",
    );
  }
  if (maxUnavailable.isPercent && maxUnavailable.amount > 100) {
    refuse(at(written, "maxUnavailable"), "maxUnavailable cannot be more than 100%");
  }
  return { maxSurge, maxUnavailable };
}
