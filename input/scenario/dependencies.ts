import type { DependencySpec } from "../../model/scenario.ts";
import { LIMITS } from "../limits.ts";
import { refuse, type Tree } from "../tree.ts";
import { overLimit } from "../wording.ts";
import { presentEntries, read } from "./read.ts";
import { dependencySchema } from "./schema.ts";

export function readDependencies(section: Tree): DependencySpec[] {
  const entries = presentEntries(section);
  if (entries.length > LIMITS.dependencies) refuse(section, overLimit("dependencies", LIMITS.dependencies));
  return entries.map(([name, entry]) => ({ name, ...read(dependencySchema, entry, `dependency ${name}`) }));
}
