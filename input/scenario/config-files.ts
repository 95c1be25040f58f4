import { dirname, isAbsolute, join } from "node:path";
import { BadInput } from "../../util/failures.ts";
import { readPartialConfig } from "../config-file/read.ts";
import { CONSUMER_KEYS } from "../setting-values.ts";
import { readTextFile } from "../text-file.ts";
import { at, child, merge, refuse, type Tree, withEntry, withoutKeys } from "../tree.ts";
import { LAYER } from "./layers.ts";
import { mapAt, present, presentEntries, read } from "./read.ts";
import { poolSchema } from "./schema.ts";

/** Replaces each pool's `configFile` with the settings in that file. The pool's own keys override them. */
export function inlineConfigFiles(file: Tree, scenarioPath: string, notices: Set<string>): Tree {
  const members = mapAt(file, "members");
  const pools = presentEntries(members).filter(([, pool]) => present(pool, "configFile") !== undefined);
  return pools.reduce((tree, [name, pool]) => {
    const inlined = inline(name, pool, dirname(scenarioPath), notices);
    return withEntry(tree, "members", withEntry(at(tree, "members"), name, inlined));
  }, file);
}

function inline(name: string, pool: Tree, folder: string, notices: Set<string>): Tree {
  const { configFile = "", client } = read(poolSchema, pool, `pool ${name}`);
  const path = isAbsolute(configFile) ? configFile : join(folder, configFile);
  const mention = at(pool, "configFile");
  const file = readPartialConfig(readMentioned(path, mention), path, present(pool, "client") ? { client } : {});
  for (const warning of file.warnings) notices.add(warning);
  if (file.ignored.length > 0) notices.add(`${path}: ignored ${file.ignored.join(", ")}`);

  const fromFile = (value: Tree["value"], where = mention.where): Tree => ({ where, layer: LAYER.configFile, value });
  const settings = new Map<string, Tree>();
  for (const key of CONSUMER_KEYS) {
    if (key in file.settings) settings.set(key, fromFile(String(file.settings[key]), file.sources[key]?.where));
  }
  let inlined = withEntry(withoutKeys(pool, "configFile"), "config", merge(fromFile(settings), mapAt(pool, "config")));
  for (const key of ["client", "concurrency", "names"] as const) {
    const value = file[key];
    if (value !== null && !present(pool, key)) inlined = withEntry(inlined, key, fromFile(String(value)));
  }
  // Only Spring has commit modes that do not follow from enable.auto.commit.
  const saysMore = file.commit !== (file.settings["enable.auto.commit"] === false ? "sync" : "auto");
  const autoCommit = present(child(pool, "config"), "enable.auto.commit")?.value;
  const app = mapAt(pool, "app");
  if (!saysMore || present(app, "commit") || /^true$/i.test(String(autoCommit))) return inlined;
  return withEntry(inlined, "app", withEntry(app, "commit", fromFile(file.commit)));
}

function readMentioned(path: string, mention: Tree): string {
  try {
    return readTextFile(path);
  } catch (error) {
    if (error instanceof BadInput) refuse(mention, error.message);
    throw error;
  }
}
