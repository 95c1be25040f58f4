import { dirname, isAbsolute, join } from "node:path";
import type { UserAssignors } from "../../model/scenario.ts";
import { CLASSIC_ONLY_SETTINGS } from "../../protocol/settings.ts";
import { foldKeys } from "../config-file/ignored.ts";
import { readPartialConfig } from "../config-file/read.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import { readMentioned } from "../text-file.ts";
import { at, child, entriesOf, merge, type Tree, withEntry, withoutKeys } from "../tree.ts";
import { LAYER } from "./layers.ts";
import { mapAt, present, presentEntries, read } from "./read.ts";
import { poolSchema } from "./schema.ts";

/** Replaces each pool's `configFile` with the settings in that file. The pool's own keys override them. */
export function inlineConfigFiles(
  file: Tree,
  scenarioPath: string,
  notices: Set<string>,
  assignors: UserAssignors,
): Tree {
  const members = mapAt(file, "members");
  const pools = presentEntries(members).filter(([, pool]) => present(pool, "configFile") !== undefined);
  return pools.reduce((tree, [name, pool]) => {
    const inlined = inline(name, pool, dirname(scenarioPath), notices, assignors);
    return withEntry(tree, "members", withEntry(at(tree, "members"), name, inlined));
  }, file);
}

function inline(name: string, pool: Tree, folder: string, notices: Set<string>, assignors: UserAssignors): Tree {
  const { configFile = "", client, concurrency } = read(poolSchema, pool, `pool ${name}`);
  const path = isAbsolute(configFile) ? configFile : join(folder, configFile);
  const mention = at(pool, "configFile");
  const file = readPartialConfig(readMentioned(path, mention), path, {
    assignors,
    client: present(pool, "client") && client,
    concurrency: present(pool, "concurrency") && concurrency,
  });
  for (const warning of file.warnings) notices.add(warning);
  if (file.ignored.length > 0) notices.add(`${path}: ignored ${foldKeys(file.ignored).join(", ")}`);

  const fromFile = (value: Tree["value"], where = mention.where): Tree => ({ where, layer: LAYER.configFile, value });
  const own = (key: string): string => String(present(child(pool, "config"), key)?.value).toLowerCase();
  // A framework's defaults must not contradict the pool's own commit mode or protocol.
  const yielding = ["enable.auto.commit", ...(own("group.protocol") === "consumer" ? CLASSIC_ONLY_SETTINGS : [])];
  const settings = new Map<string, Tree>();
  for (const key of CONSUMER_KEYS) {
    const source = file.sources[key];
    if (key in file.settings && (source || !yielding.includes(key))) {
      settings.set(key, fromFile(String(file.settings[key]), source?.where));
    }
  }
  const under = (tree: Tree, values: Record<string, string | number | boolean | null>): Tree =>
    Object.entries(values)
      .filter(([key, value]) => value !== null && !present(tree, key))
      .reduce((result, [key, value]) => withEntry(result, key, fromFile(String(value))), tree);
  const inlined = under(
    withEntry(withoutKeys(pool, "configFile"), "config", merge(fromFile(settings), mapAt(pool, "config"))),
    { client: file.client, count: file.deployment?.replicas ?? null, concurrency: file.concurrency, names: file.names },
  );
  const { commit, commitOnRevoke, idleBetweenPollsMs } = file.app;
  const isImplied = commit === "auto" || (commit === "sync" && settings.has("enable.auto.commit"));
  const isAutoCommit = own("enable.auto.commit") === "true" || present(mapAt(pool, "app"), "commit")?.value === "auto";
  const app = under(mapAt(pool, "app"), {
    commit: isImplied || isAutoCommit ? null : commit,
    commitOnRevoke: commitOnRevoke && !isAutoCommit ? true : null,
    idleBetweenPolls: idleBetweenPollsMs > 0 ? `${idleBetweenPollsMs}ms` : null,
  });
  return entriesOf(app).size > 0 ? withEntry(inlined, "app", app) : inlined;
}
