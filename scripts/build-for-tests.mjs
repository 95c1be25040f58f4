import { execFileSync } from "node:child_process";

/** Live tests start the bundled processes, which must match the source. */
export function setup() {
  execFileSync(process.execPath, ["scripts/build.mjs"], { stdio: "inherit" });
}
