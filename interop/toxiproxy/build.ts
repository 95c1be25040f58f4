import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

const MODULE = "github.com/Shopify/toxiproxy/v2";

export function toxiproxyVersion(): string | undefined {
  return readFileSync(join(import.meta.dirname, "go.mod"), "utf8").match(`${MODULE} v(\\S+)`)?.[1];
}

/** The folder that holds `toxiproxy-server`, built on first use at the version that go.mod pins. */
export function toxiproxyBinDir(): string {
  const here = import.meta.dirname;
  const version = toxiproxyVersion();
  const folder = join(here, "..", ".cache", `toxiproxy-${version}`);
  const binary = join(folder, "toxiproxy-server");
  if (existsSync(binary)) return folder;
  const { error, status, stderr } = spawnSync(
    "go",
    ["build", "-trimpath", `-ldflags=-X ${MODULE}.Version=${version}`, "-o", binary, `${MODULE}/cmd/server`],
    { cwd: here, env: { ...process.env, CGO_ENABLED: "0" }, encoding: "utf8" },
  );
  if (error) throw new Error(`Building Toxiproxy needs Go 1.24 or later on PATH (${error.message})`);
  if (status !== 0) throw new Error(`Building Toxiproxy failed:\n${stderr}`);
  return folder;
}
