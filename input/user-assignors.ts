// Reads `--assignor name=file`. Only the command line and the library can name a module, and a scenario never can.
import { existsSync, realpathSync } from "node:fs";
import type { UserAssignors } from "../model/scenario.ts";
import { loadAssignor } from "../ports/user-assignor.ts";
import { ASSIGNOR_NAMES } from "../protocol/settings.ts";
import { BadInput } from "../util/failures.ts";
import { assignorKey } from "./setting-values.ts";
import { quote } from "./wording.ts";

/** Each is `name=file`. The modules are loaded here too, so that a broken one is refused before anything is played. */
export function readUserAssignors(flags: string[] = []): UserAssignors {
  const paths = new Map<string, string>();
  for (const flag of flags) {
    const [, name, file] = /^([A-Za-z][\w.$-]{0,199})=(.+)$/s.exec(flag) ?? [];
    if (name === undefined || file === undefined)
      throw new BadInput(`--assignor takes a name and a file, such as joined=./joined.mjs, not ${quote(flag)}.`);
    const taken = [...ASSIGNOR_NAMES, ...paths.keys()].find((other) => assignorKey(other) === assignorKey(name));
    if (taken) throw new BadInput(`--assignor ${name}: there already is an assignor named ${taken}.`);
    if (!existsSync(file)) throw new BadInput(`--assignor ${name}: there is no file ${quote(file)}.`);
    const path = realpathSync(file);
    try {
      loadAssignor(path);
    } catch (error) {
      throw new BadInput(`Your assignor ${name} (${file}) ${(error as Error).message}.`);
    }
    paths.set(name, path);
  }
  return Object.fromEntries(paths);
}
