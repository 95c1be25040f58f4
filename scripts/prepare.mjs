// npm runs this on install and pack, and also when `npx` first links a clone, which has been built by then.
import { existsSync } from "node:fs";

if (process.env.npm_command !== "exec" || !existsSync("dist/cli.js")) await import("./build.mjs");
