import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Place, start } from "../../cli/test-process.ts";
import { condaBinDir } from "../conda.ts";

const START_TIMEOUT_MS = 60_000;

/**
 * The first process of new network, mount and PID namespaces, in which the machine's own Docker files are hidden.
 * It ends when its standard input closes, however the test ends, and takes every container and mount with it.
 */
const ENGINE_SCRIPT = `
exec >"$1/engine.log" 2>&1
set -e
ip link set lo up
for folder in /run /etc/docker /opt; do mount -t tmpfs tmpfs $folder; done
dockerd --host "unix://$1/docker.sock" --data-root "$1/data" --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent . \\
  || kill -USR1 1 &
trap 'exit 1' USR1
read -r _ || kill "$(cat /run/docker.pid)"
wait
`;

export interface Engine {
  /** Leads `docker` and `docker compose` to it. */
  env: NodeJS.ProcessEnv;
  /** Goes in front of a command that must share the loopback of the engine's host network. */
  onItsNetwork: string[];
  remove(): Promise<void>;
}

export interface EngineNeeds {
  compose: boolean;
  /** Gives a new engine the stand-ins for its base images. */
  importImages(scratch: string, engine: Place): Promise<void>;
}

async function answers(env: NodeJS.ProcessEnv): Promise<boolean> {
  return (await start("docker", ["ps"], { env }).finished).code === 0;
}

async function startEngine({ compose, importImages }: EngineNeeds): Promise<Engine> {
  if (process.getuid?.() !== 0 || (await start("which", ["dockerd"]).finished).code !== 0)
    throw new Error("No Docker engine answers. Start yours, or run as root with dockerd and micromamba on PATH.");
  const plugins = compose ? [await condaBinDir("docker-compose", "docker-compose")] : [];
  const scratch = mkdtempSync(join(tmpdir(), "rebalance-lab-engine-"));
  const config = join(scratch, "config");
  mkdirSync(config);
  writeFileSync(join(config, "config.json"), JSON.stringify({ cliPluginsExtraDirs: plugins }));
  const { DOCKER_CONTEXT: _, ...inherited } = process.env;
  // Compose needs a recent buildx for BuildKit, and refuses conda-forge's, which reports no version.
  const env = {
    ...inherited,
    DOCKER_HOST: `unix://${scratch}/docker.sock`,
    DOCKER_CONFIG: config,
    DOCKER_BUILDKIT: "0",
  };

  const log = join(scratch, "engine.log");
  const namespaces = ["--net", "--mount", "--pid", "--fork", "--mount-proc"];
  const engine = spawn("unshare", [...namespaces, "sh", "-c", ENGINE_SCRIPT, "sh", scratch], {
    stdio: ["pipe", "inherit", "inherit"],
  });
  const ended = once(engine, "close");
  const remove = async (): Promise<void> => {
    engine.stdin.destroy();
    await ended;
    rmSync(scratch, { recursive: true });
  };
  try {
    const giveUpMs = performance.now() + START_TIMEOUT_MS;
    while (!(await answers(env))) {
      if (engine.exitCode !== null || performance.now() > giveUpMs)
        throw new Error(`dockerd did not start:\n${existsSync(log) ? readFileSync(log, "utf8") : ""}`);
      await sleep(200);
    }
    await importImages(scratch, { env });
    return { env, onItsNetwork: ["nsenter", `--net=/proc/${engine.pid}/ns/net`], remove };
  } catch (error) {
    await remove();
    throw error;
  }
}

/** The user's own engine, with the real base images, or else one that is started for this test. */
export async function openEngine(needs: EngineNeeds): Promise<Engine> {
  return (await answers(process.env))
    ? { env: process.env, onItsNetwork: [], remove: async () => {} }
    : startEngine(needs);
}
