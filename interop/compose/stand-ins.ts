// An engine of our own reaches no registry, so the base images are made from this machine's files.
import { createHash } from "node:crypto";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { type Place, succeed } from "../../cli/test-process.ts";
import { packagePath } from "../../util/package.ts";
import { kafkaClasspath } from "../kafka/classpath.ts";
import { LIGHT_FLAGS } from "../kafka/jvm.ts";
import { toxiproxyBinDir } from "../toxiproxy/build.ts";

/** What npm and the Dockerfile's RUN lines call. */
const TOOLS = ["sh", "env", "mkdir", "cp", "chmod"];

function imageNamedIn(file: string, pattern: RegExp): string {
  const image = pattern.exec(readFileSync(packagePath(file), "utf8"))?.[1];
  if (!image) throw new Error(`${file} has no line like ${pattern}`);
  return image;
}

function copy(from: string, to: string): void {
  cpSync(realpathSync(from), to, { recursive: true, verbatimSymlinks: true });
}

function which(program: string): Promise<string> {
  return succeed("which", [program]);
}

/** Copies this machine's tools into an image's /usr/bin, with the libraries that they and `others` load. */
async function layOutTools(root: string, tools: string[], others: string[]): Promise<void> {
  const paths = await Promise.all(tools.map(which));
  for (const path of paths) copy(path, join(root, "usr/bin", basename(path)));
  const libraries = (await succeed("ldd", [...paths, ...others])).match(/\/\S+(?= \(0x)/g);
  for (const library of new Set(libraries)) copy(library, join(root, library));
  await succeed("ln", ["-s", "usr/bin", join(root, "bin")]);
  for (const folder of ["etc", "tmp"]) mkdirSync(join(root, folder), { recursive: true });
  chmodSync(join(root, "tmp"), 0o1777);
}

/** Holds all that `npm ci` asks a registry for. */
async function filledNpmCache(scratch: string): Promise<string> {
  const lock = createHash("sha256").update(readFileSync(packagePath("package-lock.json")));
  const cache = packagePath("interop", ".cache", `npm-${lock.digest("hex").slice(0, 12)}`);
  if (existsSync(cache)) return cache;
  const cwd = join(scratch, "npm-ci");
  for (const file of ["package.json", "package-lock.json"]) copy(packagePath(file), join(cwd, file));
  await succeed("npm", ["ci", "--ignore-scripts", "--prefix", cwd, "--cache", `${cache}.part`], { cwd });
  renameSync(`${cache}.part`, cache);
  return cache;
}

/** Lays the files out where the official image has them. Resolves to its settings. */
async function layOutNode(root: string, scratch: string): Promise<string[]> {
  copy(process.execPath, join(root, "usr/local/bin/node"));
  await layOutTools(root, TOOLS, [process.execPath]);
  copy(dirname(dirname(realpathSync(await which("npm")))), join(root, "usr/local/lib/node_modules/npm"));
  copy(await filledNpmCache(scratch), join(root, "root/.npm"));
  mkdirSync(join(root, "home/node"), { recursive: true });
  writeFileSync(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n");
  writeFileSync(join(root, "etc/group"), "root:x:0:\nnode:x:1000:\n");
  await succeed("ln", ["-s", "../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm")]);
  // The cache is keyed by the registry that filled it.
  const registry = await succeed("npm", ["config", "get", "registry"]);
  return [`ENV PATH=/usr/local/bin:/usr/bin npm_config_offline=true npm_config_registry=${registry}`];
}

/** Like the official image, it holds the static program and nothing else. */
function layOutToxiproxy(root: string): string[] {
  copy(join(toxiproxyBinDir(), "toxiproxy-server"), join(root, "toxiproxy"));
  return ['ENTRYPOINT ["/toxiproxy"]', 'CMD ["-host=0.0.0.0"]'];
}

/** Holds this machine's Java runtime, and what the tests' shell scripts call. */
async function layOutJava(root: string, _scratch?: string, tools = ["sh", "env", "sleep", "cat"]): Promise<string[]> {
  const home = dirname(dirname(realpathSync(await which("java"))));
  // Debian links parts of the runtime to /etc, and some links lead to packages that are not installed.
  const filter = (path: string): boolean => existsSync(path) && !path.endsWith(".zip");
  for (const folder of ["bin", "conf", "lib"])
    cpSync(join(home, folder), join(root, home, folder), { recursive: true, dereference: true, filter });
  await layOutTools(root, tools, [join(home, "bin/java"), join(home, "lib/server/libjvm.so")]);
  return [`ENV PATH=${home}/bin:/usr/bin`];
}

/**
 * Holds the real broker's jars. Like the official image, it runs as a user that is not root, and has Kafka's own
 * `KafkaDockerWrapper` turn the variables into settings and format the storage.
 */
async function layOutKafka(root: string, scratch: string): Promise<string[]> {
  const settings = await layOutJava(root, scratch, ["bash", "mkdir"]);
  const [, jars = ""] = (await kafkaClasspath()).split(delimiter);
  copy(dirname(jars), join(root, "opt/kafka/libs"));
  const java = `java -Xmx384m ${LIGHT_FLAGS.join(" ")} -cp '/opt/kafka/libs/*'`;
  const folders = ["default", "mounted", "final"].map((kind) => `--${kind}-configs-dir /tmp/${kind}`);
  const script = `set -e
    mkdir -p /tmp/{default,mounted,final}
    CLUSTER_ID=${"A".repeat(21)}w ${java} kafka.docker.KafkaDockerWrapper setup ${folders.join(" ")}
    exec ${java} kafka.Kafka /tmp/final/server.properties`;
  writeFileSync(join(root, "etc/run"), script);
  return [...settings, "USER 1000", 'CMD ["bash", "/etc/run"]'];
}

type LayOut = (root: string, scratch: string) => string[] | Promise<string[]>;

async function importImage(name: string, layOut: LayOut, scratch: string, engine: Place): Promise<void> {
  const root = join(scratch, name.replace(/\W/g, "-"));
  const changes = (await layOut(root, scratch)).flatMap((change) => ["--change", change]);
  await succeed("tar", ["-cf", `${root}.tar`, "--mode=a+rX", "-C", root, "."]);
  await succeed("docker", ["import", ...changes, `${root}.tar`, name], engine);
}

/** The base images of the Compose stack. */
export async function importStandIns(scratch: string, engine: Place): Promise<void> {
  await importImage(imageNamedIn("Dockerfile", /^FROM (\S+)/m), layOutNode, scratch, engine);
  await importImage(imageNamedIn("docker-compose.yml", /image: (\S+)/), layOutToxiproxy, scratch, engine);
  await importImage(imageNamedIn("docker-compose.kafka.yml", /image: (\S+)/), layOutKafka, scratch, engine);
}

/** The base image of the example service. */
export function importJavaStandIn(scratch: string, engine: Place): Promise<void> {
  return importImage(imageNamedIn("examples/invoice-service/Dockerfile", /^FROM (\S+)/m), layOutJava, scratch, engine);
}
