// The keys of `app` that add to its work: a shared dependency, failing records and rebalance callbacks.
import type { AppSpec, DependencySpec } from "../../model/scenario.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { duration } from "../values.ts";
import { quote, unknownName } from "../wording.ts";
import { present, read } from "./read.ts";
import { callbackSchema, failuresSchema } from "./schema.ts";

export function readUses(uses: string | undefined, app: Tree, dependencies: DependencySpec[]): Pick<AppSpec, "uses"> {
  if (uses === undefined) return {};
  const names = dependencies.map(({ name }) => name);
  if (names.length === 0) refuse(at(app, "uses"), `uses names ${quote(uses)}, but the scenario has no dependencies`);
  if (!names.includes(uses)) refuse(at(app, "uses"), unknownName("dependency", uses, names));
  return { uses };
}

export function readFailures(app: Tree): Pick<AppSpec, "failures"> {
  const written = present(app, "failures");
  if (!written) return {};
  const { share, retries, backoff } = read(failuresSchema, written, "failures");
  return share === 0 ? {} : { failures: { share, retries, backoffMs: backoff } };
}

/** A bare duration is a `fixed` time. */
export function readCallback(app: Tree, key: "onAssign" | "onRevoke"): { fixed: number; each: number } {
  const written = present(app, key);
  if (written?.value instanceof Map) return read(callbackSchema, written, key);
  return { fixed: written ? read(duration, written, key) : 0, each: 0 };
}
