import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { FINDING_TIERS } from "../analysis/findings/finding.ts";
import { readLog } from "../analysis/observations/run.ts";
import { summarize } from "../analysis/summary.ts";
import { program } from "../cli/commands.ts";
import { EXIT } from "../cli/output.ts";
import { openScenario, parseScenario } from "../input/scenario/load.ts";
import { STEP_SCHEMAS } from "../input/scenario/schema.ts";
import { readUserAssignors } from "../input/user-assignors.ts";
import { CAUSES, METRIC_PATHS } from "../model/metrics.ts";
import { BROKER_DEFAULTS, CONSUMER_DEFAULTS } from "../protocol/settings.ts";
import { simulate } from "../runner/sim/simulate.ts";
import { packagePath } from "../util/package.ts";
import { argumentsIn, blocksOf, captures, commandsOf, PAGES, textOf } from "./testing.ts";

/** An example's `configFile` is one of the importer's samples, and its `records` are those of the example service. */
function pathOf(example: string): string {
  const folder = example.includes("configFile") ? "input/config-file/samples" : "examples/invoice-service";
  return packagePath(folder, "example.yaml");
}

/** What an example that shows only a timeline takes for granted. */
const REST_OF_THE_FILE = `duration: 6m
topics: { orders: { partitions: 12, rate: 100 } }
members: { worker: { count: 3 } }
`;

describe("the manual's scenarios", () => {
  // interop/manual.test.ts plays the CI recipe, together with the config file that its page gives.
  const examples = PAGES.filter((page) => page !== "docs/ci.md").flatMap((page) =>
    blocksOf(textOf(page), "yaml").map((text, index) => ({ page, number: index + 1, text })),
  );

  test.each(examples)("$page, example $number, passes with every variant", ({ text }) => {
    const source = parseScenario(text.startsWith("timeline:") ? REST_OF_THE_FILE + text : text, pathOf(text));
    for (const variant of [null, ...source.variants]) {
      const { reasons, metrics } = summarize(readLog(simulate(source.resolve({ variant }).scenario, 1)), null);
      expect(reasons).toEqual([]);
      expect(metrics.records.processed).toBeGreaterThan(0);
    }
  });

  test("each belief names bundled scenarios and their variants", () => {
    const cells = captures(textOf("docs/beliefs.md"), /\| (`[^|]+) \|$/gm);
    expect(cells.length).toBeGreaterThan(20);
    for (const cell of cells) {
      const [names = [], variants = []] = cell.split("(").map((part) => captures(part, /`(.+?)`/g));
      for (const name of names) expect(openScenario(name).variants).toEqual(expect.arrayContaining(variants));
    }
  });
});

describe("the manual's commands", () => {
  /** Parses a command with the real flags, and checks its scenario, variants and settings, but plays nothing. */
  function check(args) {
    for (const command of program.commands) {
      command.configureOutput({ writeOut() {}, outputError() {} }).action(() => {});
    }
    program.configureOutput({ writeOut() {}, outputError() {} }).parse(args, { from: "user" });
    const command = program.commands.find((one) => one.name() === args[0]);
    if (!["run", "compare", "show"].includes(command.name())) return;
    const [name] = command.args;
    const isBundled = /^[a-z][a-z0-9-]*$/.test(name);
    if (!isBundled && !name.startsWith("examples/")) return;
    const { variant = [], set = [], assignor = [] } = command.opts();
    const assignors = readUserAssignors(assignor.map((flag) => flag.replace("=", `=${packagePath()}/`)));
    const source = openScenario(isBundled ? name : packagePath(name), assignors);
    expect(["base", ...source.variants]).toEqual(expect.arrayContaining([variant].flat()));
    if (isBundled && set.length > 0) source.resolve({ set });
  }

  function problemWith(args, allowed = []) {
    try {
      check(args);
      return [];
    } catch (error) {
      return error.exitCode === 0 || allowed.includes(error.code) ? [] : [`${args.join(" ")}: ${error.message}`];
    }
  }

  test.each(PAGES)("those of %s use commands, flags, scenarios and variants that exist", (page) => {
    const inSentences = captures(textOf(page), /`((?:npx )?rebalance-lab [^`]+)`/g).map(argumentsIn);
    expect([
      ...commandsOf(page).flatMap(({ args, exitCode }) => (exitCode === EXIT.badInput ? [] : problemWith(args))),
      // A sentence may name a command without its arguments.
      ...inSentences.flatMap((args) =>
        problemWith(args, ["commander.missingArgument", "commander.missingMandatoryOptionValue"]),
      ),
    ]).toEqual([]);
  });

  test.each([
    "rebalance-lab play crash",
    "rebalance-lab run crash --simulate",
    "npx rebalance-lab run crush",
    "rebalance-lab compare crash --variant none",
    "rebalance-lab run crash --set 'members.nobody.count=1' # a comment",
    "cat a | rebalance-lab advise - --names new",
  ])("the check refuses `%s`", (line) => {
    expect(problemWith(argumentsIn(line))).toHaveLength(1);
  });
});

test.each(PAGES)("the links of %s lead somewhere", (page) => {
  const dead = captures(textOf(page), /\]\((?!https:)(.+?)\)/g).filter((link) => {
    const [file, anchor] = link.split("#");
    const target = file ? join(dirname(page), file) : page;
    if (!existsSync(packagePath(target))) return true;
    const slugOf = (heading: string) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-");
    return (
      anchor !== undefined &&
      !captures(textOf(target), /^#+ (.+)$/gm)
        .map(slugOf)
        .includes(anchor)
    );
  });
  expect(dead).toEqual([]);
});

test.each([
  ["docs/scenarios.md", Object.keys({ ...CONSUMER_DEFAULTS, ...BROKER_DEFAULTS, ...STEP_SCHEMAS })],
  ["docs/metrics.md", [...FINDING_TIERS.flat(), ...CAUSES, ...METRIC_PATHS.map((path) => path.split(".")[0])]],
])("%s leaves out no name that the code has", (page, names) => {
  const documented = captures(textOf(page), /`([\w.-]+?)(?:`|\.[{<])/g);
  expect(names.filter((name) => !documented.includes(name))).toEqual([]);
});
