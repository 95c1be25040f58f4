import { delimiter, join } from "node:path";
import { packagePath } from "../../util/package.ts";
import { build, cached } from "../kafka/classpath.ts";
import { javaCommand } from "../kafka/jvm.ts";

/** The command that runs Billing.java. The first call fetches Kafka Streams and compiles the program. */
export async function billingCommand(): Promise<string[]> {
  const command = await javaCommand("Billing", { heapMiB: 192 });
  const at = command.indexOf("-cp") + 1;
  const source = packagePath("interop", "services", "Billing.java");
  const pom = packagePath("interop", "services", "pom.xml");
  const jars = await cached("kafka-streams", [pom], (folder) =>
    build("mvn", ["-B", "-q", "-f", pom, "dependency:copy-dependencies", `-DoutputDirectory=${folder}`]),
  );
  const libraries = [command[at], join(jars, "*")].join(delimiter);
  const classes = await cached("billing", [pom, source], (folder) =>
    build("javac", ["-proc:none", "-cp", libraries, "-d", folder, source]),
  );
  command[at] = [libraries, classes].join(delimiter);
  return command;
}
