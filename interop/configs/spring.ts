import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, cached } from "../kafka/classpath.ts";

const HERE = fileURLToPath(new URL(".", import.meta.url));

/** Spring Boot, Spring Cloud Stream and the two applications. The first call fetches and builds them. */
export async function springClasspath(): Promise<string> {
  const pom = join(HERE, "pom.xml");
  const jarFolder = await cached("spring-jars", [pom], (folder) =>
    build("mvn", ["-B", "-q", "-f", pom, "dependency:copy-dependencies", `-DoutputDirectory=${folder}`]),
  );
  const jars = join(jarFolder, "*");
  const sources = ["Listener.java", "Binding.java"].map((file) => join(HERE, "java", file));
  const classes = await cached("spring-applications", [pom, ...sources], (folder) =>
    build("javac", ["-proc:none", "-cp", jars, "-d", folder, ...sources]),
  );
  return [classes, jars].join(delimiter);
}
