// An engine of our own reaches no registry, so the two base images are made from this machine's files.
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
import { dirname, join } from "node:path";
import { type Place, succeed } from "../../cli/test-process.ts";
import { packagePath } from "../../util/package.ts";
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
  const programs = new Map([["usr/local/bin/node", process.execPath]]);
  for (const tool of TOOLS) programs.set(`usr/bin/${tool}`, await which(tool));
  for (const [to, from] of programs) copy(from, join(root, to));
  const libraries = (await succeed("ldd", [...programs.values()])).match(/\/\S+(?= \(0x)/g);
  for (const library of new Set(libraries)) copy(library, join(root, library));
  copy(dirname(dirname(realpathSync(await which("npm")))), join(root, "usr/local/lib/node_modules/npm"));
  copy(await filledNpmCache(scratch), join(root, "root/.npm"));
  for (const folder of ["etc", "home/node", "tmp"]) mkdirSync(join(root, folder), { recursive: true });
  chmodSync(join(root, "tmp"), 0o1777);
  writeFileSync(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n");
  writeFileSync(join(root, "etc/group"), "root:x:0:\nnode:x:1000:\n");
  await succeed("ln", ["-s", "../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm")]);
  await succeed("ln", ["-s", "usr/bin", join(root, "bin")]);
  // The cache is keyed by the registry that filled it.
  const registry = await succeed("npm", ["config", "get", "registry"]);
  return [`ENV PATH=/usr/local/bin:/usr/bin npm_config_offline=true npm_config_registry=${registry}`];
}

/** Like the official image, it holds the static program and nothing else. */
function layOutToxiproxy(root: string): string[] {
  copy(join(toxiproxyBinDir(), "toxiproxy-server"), join(root, "toxiproxy"));
  return ['ENTRYPOINT ["/toxiproxy"]', 'CMD ["-host=0.0.0.0"]'];
}

export async function importStandIns(scratch: string, engine: Place): Promise<void> {
  const images = [
    { folder: "node", name: imageNamedIn("Dockerfile", /^FROM (\S+)/m), layOut: layOutNode },
    { folder: "toxiproxy", name: imageNamedIn("docker-compose.yml", /image: (\S+)/), layOut: layOutToxiproxy },
  ];
  for (const { folder, name, layOut } of images) {
    const root = join(scratch, folder);
    const changes = (await layOut(root, scratch)).flatMap((change) => ["--change", change]);
    await succeed("tar", ["-cf", `${root}.tar`, "--mode=a+rX", "-C", root, "."]);
    await succeed("docker", ["import", ...changes, `${root}.tar`, name], engine);
  }
}
