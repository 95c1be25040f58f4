import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Variables that give Podman a store of its own in `folder`, apart from the user's images and containers. */
export function ownPodman(folder: string): NodeJS.ProcessEnv {
  mkdirSync(folder);
  const [storage, containers] = [join(folder, "storage.conf"), join(folder, "containers.conf")];
  // Without `skip_mount_home`, a mount would stay behind and keep the folder from being removed.
  writeFileSync(
    storage,
    `[storage]
driver = "overlay"
graphroot = "${folder}/data"
runroot = "${folder}/run"
[storage.options.overlay]
skip_mount_home = "true"
`,
  );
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
