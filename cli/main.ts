#!/usr/bin/env node
import { CommanderError } from "commander";
import { plain } from "../report/text.ts";
import { BadInput, LabFailure } from "../util/failures.ts";
import { program } from "./commands.ts";
import { EXIT, Interrupted, print } from "./output.ts";

for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
process.stdout.once("error", ({ code, message }: NodeJS.ErrnoException) => {
  // If a reader such as `head` closes the pipe, the output stops but the run continues.
  if (code === "EPIPE") return print(process.stderr, ["Standard output was closed, so the rest is not shown."]);
  print(process.stderr, [`Cannot write to standard output: ${message}`]);
  process.on("exit", () => {
    process.exitCode = EXIT.labFailed;
  });
});

function fail(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.pass : EXIT.badInput;
  const known = error instanceof BadInput || error instanceof LabFailure || error instanceof Interrupted;
  const text = known ? error.message : `The lab failed: ${error instanceof Error ? error.stack : error}`;
  print(process.stderr, text.split("\n").map(plain));
  return error instanceof BadInput ? EXIT.badInput : error instanceof Interrupted ? EXIT.interrupted : EXIT.labFailed;
}

// Node's own exit code for a crash is 1, which would pass for a failed expectation.
process.on("uncaughtException", (error) => process.exit(fail(error)));

await program.parseAsync().catch((error) => {
  process.exitCode = fail(error);
});
