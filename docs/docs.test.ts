import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { FINDING_TIERS } from "../analysis/findings/finding.ts";
import { readLog } from "../analysis/observations/run.ts";
import { summarize } from "../analysis/summary.ts";
import { openScenario, parseScenario } from "../input/scenario/load.ts";
import { STEP_SCHEMAS } from "../input/scenario/schema.ts";
import { CAUSES, METRIC_PATHS } from "../model/metrics.ts";
import { BROKER_DEFAULTS, CONSUMER_DEFAULTS } from "../protocol/settings.ts";
import { simulate } from "../runner/sim/simulate.ts";
import { packagePath } from "../util/package.ts";

const PAGES = ["README.md", ...readdirSync(packagePath("docs")).map((name) => `docs/${name}`)].filter((path) =>
  path.endsWith(".md"),
);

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

function textOf(page: string): string {
  return readFileSync(packagePath(page), "utf8");
}

function captures(text: string, pattern: RegExp): string[] {
  return Array.from(text.matchAll(pattern), ([, capture]) => capture);
}

describe("the manual's scenarios", () => {
  const examples = PAGES.flatMap((page) =>
    captures(textOf(page), /^```yaml\n(.*?)^```/gms).map((text, index) => ({ page, number: index + 1, text })),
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
