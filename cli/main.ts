#!/usr/bin/env node
// Each command loads its own code, so that `--help` and `list` start at once.
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { plain, table } from "../report/text.ts";
import { BadInput, LabFailure } from "../util/failures.ts";
import { packageVersion } from "../util/package.ts";
import { EXIT, Interrupted, print } from "./output.ts";

function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

function collect(value: string, earlier: string[]): string[] {
  return [...earlier, value];
}

/** Accepts a command only after `--`, so that a mistyped argument is never run as a program. */
function afterDashes(command: string[]): string[] {
  if (command.length > 0 && process.argv.at(-command.length - 1) !== "--")
    throw new BadInput("Too many arguments. A command to run as the members comes last, after --.");
  // An unset shell variable would otherwise test the lab's own members in the program's place, and pass.
  if (command.length === 0 && process.argv.at(-1) === "--") throw new BadInput("There is no command after --.");
  return command;
}

const ASSIGNOR_HELP = "your own assignor, a module whose default export is a function; may be repeated";
const KAFKA_HELP = "use this real Kafka cluster in place of the lab's coordinator; separate brokers with commas";

function withPlayFlags(command: Command): Command {
  return command
    .argument("[command...]", "after --: your own consumer, to run as the members")
    .usage("[options] <scenario> [-- command...]")
    .option("--sim", "play in virtual time, on a seeded event queue")
    .option("--set <key=value>", "change a Kafka setting, or a path into the scenario; may be repeated", collect, [])
    .option("--assignor <name=file>", ASSIGNOR_HELP, collect, [])
    .option("--seed <number>", "decides member ids, phases and jitter", wholeNumber, 1)
    .addOption(
      new Option("--network <kind>", "what injects network faults")
        .choices(["auto", "toxiproxy", "embedded"])
        .default("auto"),
    )
    .option("--toxiproxy <url>", "use this running Toxiproxy")
    .option("--kafka <host:port>", KAFKA_HELP)
    .option("--image <name>", "your own consumer as a container image; a command after -- replaces the image's")
    .addOption(
      new Option("--engine <command>", "what runs --image (default: the first that is installed)").choices([
        "docker",
        "podman",
      ]),
    )
    .option(
      "--env <NAME=value>",
      "a variable for your consumer, with {bootstrap}, {member} or a setting such as {session.timeout.ms} filled in; `spring` sets Spring Boot's; may be repeated",
      collect,
      [],
    )
    .option("--feed <command>", "your own producer: a shell command that runs beside your consumers")
    .option("--verify <command>", "a shell command that runs at the end; the ids that it prints count as done")
    .option("--verify-timeout <time>", "how long --verify may take (default: 60s)")
    .option("--out <folder>", "where the results go (default: a new folder in ./runs)")
    .addOption(
      new Option("--markdown", "print the results as Markdown, alone, on standard output").conflicts(["json", "csv"]),
    )
    .option("--junit <file>", "also write the results there as JUnit XML")
    .option("--json", "print the results as JSON, alone, on standard output");
}

const program = new Command("rebalance-lab")
  .description(
    "A lab for Kafka consumer-group rebalancing: real processes, real faults, and why each rebalance happened.",
  )
  .version(packageVersion())
  .configureOutput({ outputError: (text, write) => write(`${text.trimEnd().split("\n").map(plain).join("\n")}\n`) })
  .exitOverride()
  .addHelpText(
    "after",
    "\nExit codes: 0 pass; 1 an expectation or invariant failed; 2 bad input; 3 the lab failed or was disturbed.",
  );

withPlayFlags(program.command("run").description("play a scenario").argument("<scenario>", "a bundled name or a file"))
  .option("--variant <name>", "play this variant, not the base")
  .option("--watch", "serve the report on loopback, and update it as the run goes")
  .action(async (scenario, command, flags) => {
    process.exitCode = await (await import("./run.ts")).run(scenario, flags, afterDashes(command));
  });

withPlayFlags(
  program
    .command("compare")
    .description("play a scenario's variants, or a grid of values, and print one table")
    .argument("<scenario>", "a bundled name or a file"),
)
  .option("--vary <key=a,b,c>", "play each of these values; keys as for --set; repeat it for a grid", collect, [])
  .option("--variant <name>", "play only this variant, or `base`; may be repeated", collect, [])
  .option("--seeds <count>", "play each row on this many seeds, from --seed on", wholeNumber, 1)
  .option("--metric <path>", "show this metric in place of the usual ones; may be repeated", collect, [])
  .addOption(new Option("--csv", "print a row for each run, alone, on standard output").conflicts("json"))
  .action(async (scenario, command, flags) => {
    process.exitCode = await (await import("./compare.ts")).compare(scenario, flags, afterDashes(command));
  });

program
  .command("serve")
  .description("serve any Kafka client until Ctrl-C, and record what its groups do")
  .option("--port <number>", "for Kafka clients; 0 takes a free one", wholeNumber, 9092)
  .option("--host <address>", "where that port listens; there is no authentication", "127.0.0.1")
  .option("--advertise <host:port>", "the address that clients are told to use (default: the one that they reached)")
  .option("--topic <name:partitions[:rate]>", "a topic, with generated records a second; may be repeated", collect, [])
  .option("--set <key=value>", "change a broker setting; may be repeated", collect, [])
  .option("--kafka <host:port>", KAFKA_HELP)
  .option("--watch", "serve the report on loopback, and update it as the run goes")
  .option("--out <folder>", "where the results go (default: a new folder in ./runs)")
  .option("--json", "print the summary as JSON, alone, on standard output")
  .action(async (flags) => {
    const agent = new (await import("../runner/live/local-agent.ts")).LocalAgent();
    if (flags.kafka === undefined) agent.bootCoordinatorAhead();
    process.exitCode = await import("./serve.ts").then(({ serve }) => serve(flags, agent)).finally(() => agent.close());
  });

program
  .command("report")
  .description("rebuild a run's summary and report from its event log")
  .argument("<folder>", "a run's folder")
  .option("--csv", "also write series.csv and rebalances.csv there")
  .option("--json", "print the summary as JSON, alone, on standard output")
  .action(async (folder, flags) => {
    process.exitCode = await (await import("./report.ts")).report(folder, flags);
  });

program
  .command("advise")
  .description("find what to change in a consumer's config so that messages wait less")
  .argument("<file>", "a config, a manifest, a Java log, settings from code, or a scenario; - reads standard input")
  .option("--replicas <count>", "how many processes consume (default: the manifest's)", wholeNumber)
  .option("--partitions <count>", "how many partitions the topic has", wholeNumber)
  .option("--rate <records>", "records a second, over the whole topic")
  .option("--record <time>", "how long a record takes: a mean such as 8ms, or p50=15ms,p99=900ms,max=5s")
  .option("--latency <time>", "the round trip to the broker, such as 20ms")
  .option("--concurrency <count>", "consumers in each replica (default: the file's, or 1)", wholeNumber)
  .addOption(
    new Option("--names <kind>", "whether a replica keeps its name (default: both)").choices(["stable", "fresh"]),
  )
  .addOption(
    new Option("--client <name>", "(default: what the file implies)").choices(["java", "librdkafka", "kafkajs"]),
  )
  .option("--client-version <version>", "such as 2.8 (default: the log's, or a recent one)")
  .option("--consumer <name>", "picks one of several containers, bindings, channels or groups")
  .option("--profile <names>", "the active profiles of Spring or Quarkus")
  .addOption(
    new Option("--commit <mode>", "how the application commits while auto-commit is off").choices([
      "sync",
      "async",
      "per-record",
    ]),
  )
  .option("--pool <name>", "of a scenario whose pools have different configs")
  .option("--variant <name>", "of a scenario")
  .option("--restart <time>", "how long a replica takes from its start until it joins (default: 10s)")
  .option(
    "--liveness <check>",
    "what the liveness probe checks: polling or assignment, with its own limit as polling=60s",
  )
  .option("--pause <time>", "the GC pause to survive", "10s")
  .option("--slow-record <time>", "the record time to survive (default: 1s, or ten times --record)")
  .option("--max-recovery <time>", "how long a lost replica's partitions may go unread")
  .option("--max-delay <time>", "how long a message may wait in a deploy, a crash or a change of size")
  .option("--per-week <event=count>", "how often an event happens, such as deploy=20,crash=0.5", collect, [])
  .option("--assignor <name=file>", ASSIGNOR_HELP, collect, [])
  .option("--check", "exit with 1 if the config misses a goal or the group lacks capacity")
  .addOption(new Option("--markdown", "print the advice as Markdown, alone, on standard output").conflicts("json"))
  .option("--seed <number>", "the first of the seeds that are played", wholeNumber, 1)
  .option("--out <folder>", "where the results go (default: a new folder in ./runs)")
  .option("--json", "print the advice as JSON, alone, on standard output")
  .action(async (config, flags) => {
    process.exitCode = await (await import("./advise/command.ts")).adviseOn(config, flags);
  });

program
  .command("clean")
  .description("list what killed runs have left on a real Kafka cluster, or remove it")
  .argument("[run...]", "the runs whose topics and groups are removed, as the list names them")
  .requiredOption("--kafka <host:port>", "the cluster; separate brokers with commas")
  .action(async (runs, flags) => {
    process.exitCode = await (await import("./clean.ts")).clean(runs, flags);
  });

program
  .command("list")
  .description("list the bundled scenarios")
  .action(async () => {
    const { bundledScenarios } = await import("../input/scenario/bundled.ts");
    print(process.stdout, table(bundledScenarios().map(({ name, description }) => [name, description])));
  });

program
  .command("show")
  .description("print a scenario's file, to read or to copy")
  .argument("<scenario>", "a bundled name or a file")
  .action(async (scenario) => {
    const { text } = (await import("../input/scenario/load.ts")).openScenario(scenario);
    print(process.stdout, text.trimEnd().split(/\r?\n/).map(plain));
  });

program
  .command("agent", { hidden: true })
  .description("start the lab's processes in this container, for a runner in another")
  .option("--host <address>", "where to listen", "127.0.0.1")
  .requiredOption("--port <number>", "0 takes a free one", wholeNumber)
  .requiredOption("--token-file <path>", "shared with the runner, and made if it is missing")
  .action(async (flags) => (await import("./agent.ts")).agent(flags));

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
