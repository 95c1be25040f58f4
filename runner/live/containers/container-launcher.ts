import { chmodSync } from "node:fs";
import { stringify } from "csv-stringify/sync";
import { LOOPBACK } from "../../../netsim/network.ts";
import type { Signal } from "../../play/cluster.ts";
import type { Launch, Launcher, LaunchListener } from "../programs/launcher.ts";
import { Container, type ContainerContext } from "./container.ts";
import { ContainerReaper } from "./container-reaper.ts";
import { askEngine } from "./engine.ts";

const ACKS_IN_CONTAINER = "/rebalance-lab/acks";
const MAX_HOSTNAME_CHARS = 63;

/** Runs each member as a container, through the `docker` or `podman` command. */
export class ContainerLauncher implements Launcher {
  readonly loopbackAlias: string | null;
  readonly #reaper: ContainerReaper;
  readonly #closing = new AbortController();

  constructor(
    private readonly args: string[],
    private readonly context: Omit<ContainerContext, "closed">,
  ) {
    this.loopbackAlias = context.image.engine.loopbackAlias;
    this.#reaper = new ContainerReaper(context.image.engine.command);
  }

  launch(launch: Launch, listener: LaunchListener): (signal: Signal) => void {
    const { engine, id } = this.context.image;
    const closed = this.#closing.signal;
    if (closed.aborted) return () => {};
    // The image's user is not this machine's.
    chmodSync(launch.acksPath, 0o666);
    const args = ["create", ...this.#flags(launch), id, ...this.args];
    const created = askEngine(engine.command, args, { holds: this.#reaper.input });
    const container = new Container(created, listener, { ...this.context, closed });
    return (signal) => container.signal(signal);
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#reaper.close();
  }

  #flags({ member, acksPath, environment }: Launch): string[] {
    const isPodman = this.context.image.engine.kind === "podman";
    // Services often take their instance id from the host name, which is a pod's name under Kubernetes.
    const hostname = member.replace("/", "-").slice(-MAX_HOSTNAME_CHARS);
    const mount = ["type=bind", `source=${acksPath}`, `target=${ACKS_IN_CONTAINER}`];
    return [
      `--label=${this.#reaper.label}`,
      `--hostname=${hostname}`,
      // On the host's network a container reaches the lab's listeners, which stay on loopback.
      ...(this.loopbackAlias === null ? ["--network=host", `--add-host=${hostname}:${LOOPBACK}`] : []),
      `--mount=${stringify([isPodman ? [...mount, "relabel=private"] : mount], { eof: false })}`,
      // The lab keeps the output, and the engine's default driver may send it elsewhere.
      "--log-driver=none",
      // Podman would wait 10 s before it removes a running container.
      "--stop-timeout=0",
      // Podman would pass on this machine's proxy variables.
      ...(isPodman ? ["--http-proxy=false"] : []),
      ...Object.entries(environment(ACKS_IN_CONTAINER)).map(([name, value]) => `--env=${name}=${value}`),
    ];
  }
}
