// The commands, their flags and their help. Each command loads its own code, so that `--help` and `list` start at once.
import { Command, Help, InvalidArgumentError, Option } from "commander";
import { plain, table } from "../report/text.ts";
import { BadInput } from "../util/failures.ts";
import { packageVersion } from "../util/package.ts";
import { print } from "./output.ts";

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

function example(commandLine: string): string {
  return `\nExample:\n  rebalance-lab ${commandLine}`;
}

const SCENARIO_HELP = "A scenario file, or the name of a bundled scenario from `rebalance-lab list`.";
const OUT_HELP = "Write the results to this folder. By default they go to a new folder in ./runs.";
const WATCH_HELP = "Serve the report on 127.0.0.1, and update it while the run goes on.";
const ASSIGNOR_HELP =
  "Load your own assignor from a module whose default export is a function. You can repeat this flag.";
const KAFKA_HELP =
  "Use this real Kafka cluster in place of the lab's coordinator. Separate several brokers with commas.";

function withPlayFlags(command: Command): Command {
  return command
    .argument(
      "[command...]",
      "The command that starts your own consumer. It comes last, after --, and is run once for each replica.",
    )
    .usage("[options] <scenario> [-- command...]")
    .option(
      "--sim",
      "Simulate the run in virtual time, which is much quicker. Without this flag, real processes run in real time.",
    )
    .option(
      "--set <key=value>",
      "Change a Kafka setting, as in max.poll.records=50, or a part of the scenario, as in duration=2m. You can repeat this flag.",
      collect,
      [],
    )
    .option("--assignor <name=file>", ASSIGNOR_HELP, collect, [])
    .option(
      "--seed <number>",
      "Seed the random choices, such as member ids and when heartbeats are sent.",
      wholeNumber,
      1,
    )
    .addOption(
      new Option(
        "--network <kind>",
        "Choose the proxy that injects network faults. auto takes Toxiproxy if it is installed.",
      )
        .choices(["auto", "toxiproxy", "embedded"])
        .default("auto"),
    )
    .option("--toxiproxy <url>", "Use a Toxiproxy that is already running at this URL.")
    .option("--kafka <host:port>", KAFKA_HELP)
    .option(
      "--image <name>",
      "Run your own consumer from this container image. A command after -- replaces the image's command.",
    )
    .addOption(
      new Option(
        "--engine <command>",
        "Choose the program that runs --image. By default it is the first that is installed.",
      ).choices(["docker", "podman"]),
    )
    .option(
      "--env <NAME=value>",
      "Set an environment variable for your consumer. The lab fills in {bootstrap}, {member} and settings such as {session.timeout.ms}. `--env spring` sets the variables that Spring Boot reads. You can repeat this flag.",
      collect,
      [],
    )
    .option("--feed <command>", "Run this shell command as your own producer, while your consumers run.")
    .option(
      "--verify <command>",
      "Run this shell command at the end. It prints the ids of the records that your service has processed.",
    )
    .option("--verify-timeout <time>", "Limit how long --verify may take. The default is 60s.")
    .option("--out <folder>", OUT_HELP)
    .addOption(
      new Option("--markdown", "Print the results as Markdown, and nothing else, on standard output.").conflicts([
        "json",
        "csv",
      ]),
    )
    .option("--junit <file>", "Also write the results to this file as JUnit XML.")
    .option("--json", "Print the results as JSON, and nothing else, on standard output.");
}

export const program = new Command("rebalance-lab")
  .helpOption("-h, --help", "Show this help.")
  .helpCommand("help [command]", "Show the help of a command.")
  .description(
    "rebalance-lab injects faults into a Kafka consumer group, and says why each rebalance happened and what it cost.",
  )
  .version(packageVersion(), "-V, --version", "Print the version.")
  .configureOutput({ outputError: (text, write) => write(`${text.trimEnd().split("\n").map(plain).join("\n")}\n`) })
  .configureHelp({
    // Commander would print `(default: [])` for each flag that can be repeated.
    optionDescription(option) {
      return Array.isArray(option.defaultValue) ? option.description : new Help().optionDescription(option);
    },
  })
  .exitOverride()
  .addHelpText(
    "after",
    `
To begin, run \`rebalance-lab run tour\`. It takes under a minute.

Exit codes:
  0  The run passed.
  1  An expectation failed, or a rule that must always hold was broken.
  2  The input was refused.
  3  The lab failed, or the machine was too busy for the result to be trusted.`,
  );

withPlayFlags(
  program
    .command("run")
    .description("Play a scenario, and explain each rebalance.")
    .addHelpText("after", example("run gc-pause --sim"))
    .argument("<scenario>", SCENARIO_HELP),
)
  .option("--variant <name>", "Play this variant of the scenario.")
  .option("--watch", WATCH_HELP)
  .action(async (scenario, command, flags) => {
    process.exitCode = await (await import("./run.ts")).run(scenario, flags, afterDashes(command));
  });

withPlayFlags(
  program
    .command("compare")
    .description("Play a scenario with different settings, and rank the results in one table.")
    .addHelpText("after", example("compare crash --sim --seeds 5"))
    .argument("<scenario>", SCENARIO_HELP),
)
  .option(
    "--vary <key=a,b,c>",
    "Play one row for each of these values. The keys are those of --set. Repeat this flag to play every combination.",
    collect,
    [],
  )
  .option(
    "--variant <name>",
    "Play only this variant. `base` is the scenario without a variant. You can repeat this flag.",
    collect,
    [],
  )
  .option("--seeds <count>", "Play each row this many times. The seeds count up from --seed.", wholeNumber, 1)
  .option(
    "--metric <path>",
    "Show this metric, such as delayMs.p99, in place of the usual ones. You can repeat this flag.",
    collect,
    [],
  )
  .addOption(
    new Option("--csv", "Print CSV with a row for each run, and nothing else, on standard output.").conflicts("json"),
  )
  .action(async (scenario, command, flags) => {
    process.exitCode = await (await import("./compare.ts")).compare(scenario, flags, afterDashes(command));
  });

program
  .command("serve")
  .description("Act as a Kafka broker for your own clients until Ctrl-C, and record what their groups do.")
  .addHelpText("after", example("serve --topic orders:12 --watch"))
  .option("--port <number>", "Listen for Kafka clients on this port. With 0, a free port is chosen.", wholeNumber, 9092)
  .option(
    "--host <address>",
    "Listen on this address. There is no authentication, so anyone who can reach it can connect.",
    "127.0.0.1",
  )
  .option(
    "--advertise <host:port>",
    "Tell clients to use this address. By default it is the one that they connected to.",
  )
  .option(
    "--topic <name:partitions[:rate]>",
    "Create a topic. With a rate, the lab produces that many records a second to it. You can repeat this flag.",
    collect,
    [],
  )
  .option("--set <key=value>", "Change a broker setting. You can repeat this flag.", collect, [])
  .option("--kafka <host:port>", KAFKA_HELP)
  .option("--watch", WATCH_HELP)
  .option("--out <folder>", OUT_HELP)
  .option("--json", "Print the summary as JSON, and nothing else, on standard output.")
  .action(async (flags) => {
    const agent = new (await import("../runner/live/local-agent.ts")).LocalAgent();
    if (flags.kafka === undefined) agent.bootCoordinatorAhead();
    process.exitCode = await import("./serve.ts").then(({ serve }) => serve(flags, agent)).finally(() => agent.close());
  });

program
  .command("report")
  .description("Build a run's summary and report again from its event log.")
  .addHelpText("after", example("report runs/tour-2027-01-02T101500 --csv"))
  .argument("<folder>", "The folder that holds the run's events.jsonl.")
  .option("--csv", "Also write series.csv and rebalances.csv to that folder.")
  .option("--json", "Print the summary as JSON, and nothing else, on standard output.")
  .action(async (folder, flags) => {
    process.exitCode = await (await import("./report.ts")).report(folder, flags);
  });

program
  .command("advise")
  .description("Check a consumer's config, and propose settings with which messages wait less.")
  .addHelpText("after", example("advise consumer.properties --replicas 6 --partitions 24 --rate 200 --record 8ms"))
  .argument(
    "<file>",
    "A config file, a manifest, a Java client's log, settings pasted from code, or a scenario. Give - to read standard input.",
  )
  .option(
    "--replicas <count>",
    "The number of processes that consume. By default it is read from the manifest.",
    wholeNumber,
  )
  .option("--partitions <count>", "The number of partitions of the topic. A config needs this flag.", wholeNumber)
  .option("--rate <records>", "The records a second that the whole topic gets at its peak. A config needs this flag.")
  .option(
    "--record <time>",
    "The time to process one record: a mean such as 8ms, or p50=15ms,p99=900ms,max=5s. A config needs this flag.",
  )
  .option("--latency <time>", "The time of a round trip to the broker, such as 20ms.")
  .option(
    "--concurrency <count>",
    "The number of consumers in each replica. By default it is read from the file, or is 1.",
    wholeNumber,
  )
  .addOption(
    new Option(
      "--names <kind>",
      "Whether a replaced replica keeps its name (stable, as in a StatefulSet) or gets a new one (fresh, as in a Deployment). If the file does not say, you get advice for both.",
    ).choices(["stable", "fresh"]),
  )
  .addOption(
    new Option("--client <name>", "The Kafka client that reads the config. By default the file's keys decide.").choices(
      ["java", "librdkafka", "kafkajs"],
    ),
  )
  .option(
    "--client-version <version>",
    "The client's version, such as 2.8. By default it is read from the log, or a recent one is assumed.",
  )
  .option("--consumer <name>", "Pick one consumer, if the file has several containers, bindings, channels or groups.")
  .option("--profile <names>", "The active profiles of Spring or Quarkus, separated by commas.")
  .addOption(
    new Option("--commit <mode>", "How the application commits when auto-commit is off.").choices([
      "sync",
      "async",
      "per-record",
    ]),
  )
  .option("--pool <name>", "Pick the pool to advise on, if the file is a scenario whose pools have different configs.")
  .option("--variant <name>", "Pick a variant, if the file is a scenario.")
  .option("--restart <time>", "The time from a replica's start until it joins the group. The default is 10s.")
  .option(
    "--liveness <check>",
    "What the liveness probe checks: polling or assignment. If the check has a time limit of its own, add it, as in polling=60s.",
  )
  .option("--pause <time>", "Goal: a GC pause of this length evicts no member.", "10s")
  .option(
    "--slow-record <time>",
    "Goal: no member is evicted while every record takes this long. The default is 1s or ten times the mean, whichever is longer.",
  )
  .option("--max-recovery <time>", "Goal: the partitions of a lost replica are read again within this time.")
  .option(
    "--max-delay <time>",
    "Goal: no message waits longer than this, even in a deploy, a crash or a change of size.",
  )
  .option(
    "--per-week <event=count>",
    "How often each event happens in a week, such as deploy=20,crash=0.5.",
    collect,
    [],
  )
  .option("--assignor <name=file>", ASSIGNOR_HELP, collect, [])
  .option("--check", "Exit with 1 if the config misses a goal or the group cannot keep up.")
  .addOption(
    new Option("--markdown", "Print the advice as Markdown, and nothing else, on standard output.").conflicts("json"),
  )
  .option("--seed <number>", "The first of the random seeds that are played.", wholeNumber, 1)
  .option("--out <folder>", OUT_HELP)
  .option("--json", "Print the advice as JSON, and nothing else, on standard output.")
  .action(async (config, flags) => {
    process.exitCode = await (await import("./advise/command.ts")).adviseOn(config, flags);
  });

program
  .command("clean")
  .description("List or remove the topics and groups that killed runs have left on a real Kafka cluster.")
  .addHelpText("after", example("clean --kafka localhost:9092"))
  .argument(
    "[run...]",
    "Remove the topics and groups of these runs. Without a run, the command only lists what is left.",
  )
  .requiredOption("--kafka <host:port>", "The cluster to clean. Separate several brokers with commas.")
  .action(async (runs, flags) => {
    process.exitCode = await (await import("./clean.ts")).clean(runs, flags);
  });

program
  .command("list")
  .description("List the bundled scenarios.")
  .action(async () => {
    const { bundledScenarios } = await import("../input/scenario/bundled.ts");
    print(process.stdout, table(bundledScenarios().map(({ name, description }) => [name, description])));
  });

program
  .command("show")
  .description("Print a scenario's file, so that you can read or copy it.")
  .addHelpText("after", example("show crash > mine.yaml"))
  .argument("<scenario>", SCENARIO_HELP)
  .action(async (scenario) => {
    const { text } = (await import("../input/scenario/load.ts")).openScenario(scenario);
    print(process.stdout, text.trimEnd().split(/\r?\n/).map(plain));
  });

program
  .command("agent", { hidden: true })
  .description("Start the lab's processes in this container, for a runner in another container.")
  .option("--host <address>", "Listen on this address.", "127.0.0.1")
  .requiredOption("--port <number>", "Listen on this port. With 0, a free port is chosen.", wholeNumber)
  .requiredOption(
    "--token-file <path>",
    "The file with the token that the runner must give. It is created if it is missing.",
  )
  .action(async (flags) => (await import("./agent.ts")).agent(flags));
