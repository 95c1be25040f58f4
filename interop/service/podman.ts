import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Variables that give Podman a store of its own in `folder`, apart from the user's images and containers. */
export function ownPodman(folder: string): NodeJS.ProcessEnv {
  mkdirSync(folder);
  const [storage, containers] = [join(folder, "storage.conf"), join(folder, "containers.conf")];
  writeFileSync(storage, `[storage]\ndriver = "overlay"\ngraphroot = "${folder}/data"\nrunroot = "${folder}/run"\n`);
  // Podman's default limits are higher than some machines allow, and a test machine may have no systemd.
  writeFileSync(
    containers,
    `[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "${folder}/tmp"
`,
  );
  return { CONTAINERS_STORAGE_CONF: storage, CONTAINERS_CONF: containers };
}
