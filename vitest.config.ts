import { defineConfig } from "vitest/config";

const exclude = ["**/node_modules/**", "interop/.cache/**"];
const build = ["scripts/build-for-tests.mjs"];
const setupFiles = ["scripts/end-with-vitest.mjs"];

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: "unit",
          exclude: [...exclude, "**/*.live.test.ts", "interop/**", "examples/**"],
          testTimeout: 60_000,
          // The core keeps no global state, so test files can share loaded modules.
          isolate: false,
          maxWorkers: "100%",
        },
      },
      {
        test: {
          name: "live",
          include: ["**/*.live.test.ts", "examples/*.test.ts"],
          exclude: [...exclude, "interop/**"],
          globalSetup: build,
          setupFiles,
          testTimeout: 120_000,
          // They mostly wait.
          maxWorkers: 3,
          // Real clocks need the cores to themselves, so these follow the unit tests.
          sequence: { groupOrder: 1 },
        },
      },
      {
        test: {
          name: "interop",
          include: ["interop/**/*.test.ts"],
          exclude,
          globalSetup: build,
          setupFiles,
          fileParallelism: false,
          testTimeout: 600_000,
          hookTimeout: 900_000,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
