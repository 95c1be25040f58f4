// Finds the engine and the image for `--image`, before anything is started.
import { hostname } from "node:os";
import { quote } from "../../../input/wording.ts";
import { BadInput, LabFailure } from "../../../util/failures.ts";
import { askEngine, ENGINE_COMMANDS, type EngineCommand, EngineFailure } from "./engine.ts";

const ANSWER_TIMEOUT_MS = 20_000;

export interface Engine {
  command: EngineCommand;
  /** A command named `docker` may really be Podman. */
  kind: EngineCommand;
  version: string;
  /** For an engine in a virtual machine, its name for this machine's loopback. Null if it runs on this machine. */
  loopbackAlias: string | null;
}

export interface Image {
  engine: Engine;
  name: string;
  /** Containers are made from the id, so that a rebuild does not change the program during a comparison. */
  id: string;
  stopSignal: string;
}

/** What `info` prints. Podman's has `host` and `version`, and Docker's has the others. */
export interface EngineInfo {
  host?: { hostname: string };
  version?: { Version: string };
  Name?: string;
  OperatingSystem?: string;
  ServerVersion?: string;
  SecurityOptions?: string[] | null;
  ServerErrors?: string[];
}

/** Refuses an engine whose containers cannot reach this machine's loopback, where the lab listens. */
export function describeEngine(
  command: EngineCommand,
  info: EngineInfo,
  machine: { platform: string; name: string } = { platform: process.platform, name: hostname() },
): Engine {
  const kind = info.host ? "podman" : "docker";
  const engine = { command, kind, version: info.version?.Version ?? info.ServerVersion ?? "unknown" } as const;
  if (machine.platform !== "linux" || info.OperatingSystem?.includes("Docker Desktop"))
    return { ...engine, loopbackAlias: kind === "podman" ? "host.containers.internal" : "host.docker.internal" };
  if (info.SecurityOptions?.includes("name=rootless"))
    throw new BadInput(
      "--image: rootless Docker's containers cannot reach the lab on loopback. Use --engine podman, or give a command after --.",
    );
  const name = info.host?.hostname ?? info.Name ?? "";
  if (name !== machine.name)
    throw new BadInput(
      `--image: ${command}'s engine runs on ${quote(name)}, so its containers cannot reach the lab on the loopback of ${quote(machine.name)}. Run the lab there.`,
    );
  return { ...engine, loopbackAlias: null };
}

async function findEngine(commands: readonly EngineCommand[]): Promise<Engine> {
  for (const command of commands) {
    const silent = (reason: string): LabFailure =>
      new LabFailure(`--image: the engine of ${command} does not answer: ${reason}`);
    const text = await askEngine(command, ["info", "--format", "{{json .}}"], { timeoutMs: ANSWER_TIMEOUT_MS }).catch(
      ({ isMissing, reason }: EngineFailure) => (isMissing ? null : Promise.reject(silent(reason))),
    );
    if (text === null) continue;
    const info: EngineInfo = JSON.parse(text);
    // Some versions of Docker's command exit with 0 although they could not connect.
    if (info.ServerErrors?.[0]) throw silent(info.ServerErrors[0]);
    return describeEngine(command, info);
  }
  throw new BadInput(`--image needs the ${commands.join(" or ")} command, which is not on the PATH.`);
}

/** Never pulls the image. Without `wanted`, it takes the first engine whose command is installed. */
export async function findImage(name: string, args: string[], wanted?: EngineCommand): Promise<Image> {
  const engine = await findEngine(wanted ? [wanted] : ENGINE_COMMANDS);
  const { command } = engine;
  const text = await askEngine(command, ["image", "inspect", "--", name]).catch((failure) => {
    if (!(failure instanceof EngineFailure) || !/no such|not known|reference|name must/i.test(failure.reason))
      throw failure;
    throw new BadInput(`--image: ${command} has no image ${quote(name)}. Build or pull it first.`);
  });
  const [{ Id, Config }] = JSON.parse(text);
  if (!Config?.Entrypoint?.length && !Config?.Cmd?.length && args.length === 0)
    throw new BadInput(`--image: ${quote(name)} has no ENTRYPOINT or CMD. Give its command after --.`);
  return { engine, name, id: Id, stopSignal: Config?.StopSignal || "SIGTERM" };
}
