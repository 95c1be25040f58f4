import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { packagePath } from "../util/package.ts";

/** Installs a package from conda-forge into the cache, unless `program` is there, and returns the folder that has it. */
export async function condaBinDir(spec: string, program: string): Promise<string> {
  const prefix = packagePath("interop", ".cache", spec.replace("=", "-"));
  if (!existsSync(join(prefix, "bin", program)))
    await promisify(execFile)("micromamba", ["create", "--quiet", "-y", "-p", prefix, "-c", "conda-forge", spec]);
  return join(prefix, "bin");
}
