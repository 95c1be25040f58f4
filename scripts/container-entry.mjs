// The image's entry point. Only Compose's runner starts as root, and only because nobody can know the host user's uid
// in advance: it becomes the owner of the mounted project before the lab loads, so that the results are that user's.
import { lchownSync, lstatSync, statSync } from "node:fs";

const { uid, gid } = statSync(".");
if (process.getuid() === 0 && uid !== 0) {
  // Docker makes a missing ./runs as root.
  if (lstatSync("runs", { throwIfNoEntry: false })?.uid === 0) lchownSync("runs", uid, gid);
  process.setgroups([]);
  process.setgid(gid);
  process.setuid(uid);
}

await import("../dist/cli.js");
