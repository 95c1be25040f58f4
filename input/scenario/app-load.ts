// The keys of `app` that add to its work: a shared dependency, failing records, workers and rebalance callbacks.
import { lacksHeartbeatThread } from "../../model/clients.ts";
import type { AppSpec, ClientName, DependencySpec, WorkersSpec } from "../../model/scenario.ts";
import { at, refuse, type Tree } from "../tree.ts";
import { duration } from "../values.ts";
import { quote, unknownName } from "../wording.ts";
import { present, read } from "./read.ts";
import { callbackSchema, failuresSchema, workersSchema } from "./schema.ts";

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

/** `autoCommits` is undefined if the scenario does not say. Auto-commit knows only what was polled. */
export function readWorkers(app: Tree, autoCommits: boolean | undefined): WorkersSpec | undefined {
  const written = present(app, "workers");
  if (!written) return undefined;
  const { count, queue, drain, commit = autoCommits ? "polled" : "finished" } = read(workersSchema, written, "workers");
  if (autoCommits && commit === "finished")
    refuse(
      at(written, "commit"),
      "commit: finished needs auto-commit turned off, since that commits all that was polled",
    );
  return { count, queue, drainMs: drain, commit };
}

export function checkWorkers({ workers, commit }: AppSpec, client: ClientName, app: Tree): void {
  if (!workers) return;
  if (lacksHeartbeatThread(client))
    refuse(at(app, "workers"), `workers need a client with a poll loop, and the lab plays ${client} with eachMessage`);
  if (commit === "per-record")
    refuse(at(app, "commit"), "commit: per-record is not possible with workers, which finish records out of order");
}
