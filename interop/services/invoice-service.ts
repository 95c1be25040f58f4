import { copyFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Place, succeed } from "../../cli/test-process.ts";
import { packagePath } from "../../util/package.ts";
import { cached } from "../kafka/classpath.ts";

export const EXAMPLE = packagePath("examples", "invoice-service");
const JAR = "invoice-service.jar";

/** Builds a copy of the example with Maven, so that nothing is written into examples/. Resolves to the jar's path. */
export async function exampleJar(): Promise<string> {
  const sources = readdirSync(join(EXAMPLE, "src"), { recursive: true, encoding: "utf8" })
    .filter((file) => /\.(java|yaml)$/.test(file))
    .map((file) => join(EXAMPLE, "src", file));
  const folder = await cached("invoice-service", [join(EXAMPLE, "pom.xml"), ...sources.sort()], async (draft) => {
    const cwd = join(draft, "project");
    for (const part of ["pom.xml", "src"]) cpSync(join(EXAMPLE, part), join(cwd, part), { recursive: true });
    await succeed("mvn", ["-B", "-q", "package"], { cwd });
    copyFileSync(join(cwd, "target", JAR), join(draft, JAR));
    rmSync(cwd, { recursive: true });
  });
  return join(folder, JAR);
}

/** Builds the committed Dockerfile in `context`, a new folder. */
export async function buildExampleImage(name: string, context: string, engine: Place): Promise<void> {
  mkdirSync(join(context, "target"), { recursive: true });
  copyFileSync(await exampleJar(), join(context, "target", JAR));
  copyFileSync(join(EXAMPLE, "Dockerfile"), join(context, "Dockerfile"));
  await succeed("docker", ["build", "--tag", name, context], engine);
}

/** The ids of the orders that a replica has logged with these words. */
export function loggedIds(runFolder: string, member: string, words: string): string[] {
  const log = readFileSync(join(runFolder, "members", `${member}.log`), "utf8");
  return Array.from(log.matchAll(new RegExp(`${words} .*?([\\da-f-]{36})`, "g")), ([, id]) => id as string);
}
