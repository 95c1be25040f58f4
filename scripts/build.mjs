// Bundles the product into dist/. A bundled member starts faster, and in less memory, than one that loads modules.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { build } from "esbuild";

const common = {
  bundle: true,
  platform: "node",
  target: "node20",
  outdir: "dist",
  logLevel: "warning",
  // Less to parse at each start. Names stay, for stack traces.
  minifyWhitespace: true,
  // Their optional native helpers gain nothing on messages this small.
  external: ["bufferutil", "utf-8-validate", "msgpackr-extract"],
  define: {
    "process.env.WS_NO_BUFFER_UTIL": "true",
    "process.env.WS_NO_UTF_8_VALIDATE": "true",
    "process.env.MSGPACKR_NATIVE_ACCELERATION_DISABLED": '"true"',
  },
};

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: {
      cli: "cli/main.ts",
      index: "library/index.ts",
      "sim-worker": "cli/sim-worker.ts",
      "watch-worker": "report/watch/worker.ts",
    },
    format: "esm",
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    // Some dependencies are CommonJS, and require Node's own modules.
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
  }),
  build({
    ...common,
    entryPoints: {
      coordinator: "coordinator/main.ts",
      gateway: "gateway/main.ts",
      member: "member/main.ts",
      "member-worker": "member/worker.ts",
    },
    format: "cjs",
    outExtension: { ".js": ".cjs" },
    // `import.meta.url` is used only in `createRequire`, which also accepts a path.
    define: { ...common.define, "import.meta.url": "__filename" },
  }),
  build({
    entryPoints: { page: "report/page/main.ts" },
    outdir: "dist",
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    logLevel: "warning",
  }),
]);

// The library's types.
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], { stdio: "inherit" });
