import { execFile } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { cached } from "../kafka/classpath.ts";

const run = promisify(execFile);
const REQUIREMENTS = fileURLToPath(new URL("requirements.txt", import.meta.url));
const EXAMPLES = fileURLToPath(new URL("../../examples", import.meta.url));

export type RealClient = "kafkajs" | "librdkafka";

/** A Python that has confluent-kafka, and with it librdkafka. The first call installs them. */
export async function confluentKafkaPython(): Promise<string> {
  const python = (venv: string): string => join(venv, "bin", "python");
  return python(
    await cached("confluent-kafka", [REQUIREMENTS], async (venv) => {
      await run("python3", ["-m", "venv", venv]);
      await run(python(venv), ["-m", "pip", "install", "--only-binary=:all:", "--requirement", REQUIREMENTS]);
    }),
  );
}

/** The program and arguments that run this client's example consumer. */
export async function exampleCommand(client: RealClient): Promise<[string, string]> {
  return client === "kafkajs"
    ? [process.execPath, join(EXAMPLES, "kafkajs-consumer.mjs")]
    : [await confluentKafkaPython(), join(EXAMPLES, "python_consumer.py")];
}
