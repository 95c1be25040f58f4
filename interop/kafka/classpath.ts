import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, rm } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { LabFailure } from "../../util/failures.ts";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const CACHE = join(HERE, "..", ".cache");

export async function build(program: string, args: string[]): Promise<void> {
  try {
    await promisify(execFile)(program, args);
  } catch (error) {
    const { code, stdout, stderr } = error as { code: unknown; stdout: string; stderr: string };
    if (code === "ENOENT") {
      throw new LabFailure(`Real Kafka needs a JDK (17 or later) and Maven, but ${program} is not on PATH.`);
    }
    throw new LabFailure(`${program} could not prepare real Kafka:\n${stdout}${stderr}`);
  }
}

/** A folder named after the contents of `inputs`. It appears whole or not at all, also when processes race. */
export async function cached(name: string, inputs: string[], fill: (folder: string) => Promise<void>): Promise<string> {
  const hash = createHash("sha256");
  for (const input of inputs) hash.update(await readFile(input));
  const folder = join(CACHE, `${name}-${hash.digest("hex").slice(0, 12)}`);
  if (existsSync(folder)) return folder;
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${folder}-draft-`);
  try {
    await fill(draft);
    await rename(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return folder;
}

async function fetchJars(pom: string): Promise<string> {
  const folder = await cached("kafka-jars", [pom], (draft) =>
    build("mvn", ["-B", "-q", "-f", pom, "dependency:copy-dependencies", `-DoutputDirectory=${draft}`]),
  );
  return join(folder, "*");
}

/** Kafka 3.9's broker alone. The first call fetches it. */
export function oldBrokerClasspath(): Promise<string> {
  return fetchJars(join(HERE, "pom-3.9.xml"));
}

/** Kafka's broker, tools and clients, and the compiled driver. The first call fetches and builds them. */
export async function kafkaClasspath(): Promise<string> {
  const pom = join(HERE, "pom.xml");
  const jars = await fetchJars(pom);
  const sources = (await readdir(join(HERE, "driver"))).sort().map((file) => join(HERE, "driver", file));
  const classes = await cached("kafka-driver", [pom, ...sources], (folder) =>
    build("javac", ["-proc:none", "-cp", jars, "-d", folder, ...sources]),
  );
  return [classes, jars].join(delimiter);
}
