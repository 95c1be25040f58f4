import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { cached } from "../kafka/classpath.ts";

const SOURCE = join(import.meta.dirname, "go");
const INPUTS = ["go.mod", "go.sum", "lab/lab.go", "franz/main.go", "sarama/main.go"];

/** The folder with the programs `franz` and `sarama`, built on first use at the versions that go.mod pins. */
export function goClients(): Promise<string> {
  const inputs = INPUTS.map((file) => join(SOURCE, file));
  return cached("go-clients", inputs, async (folder) => {
    const options = { cwd: SOURCE, env: { ...process.env, CGO_ENABLED: "0" } };
    await promisify(execFile)(
      "go",
      ["build", "-trimpath", "-buildvcs=false", "-o", folder, "./franz", "./sarama"],
      options,
    );
  });
}
