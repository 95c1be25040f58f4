// Runs as a JUnit XML file, which CI systems show as tests.
import xmlbuilder from "xmlbuilder";
import type { Summary } from "../analysis/summary.ts";

export interface NamedRun {
  name: string;
  /** Null if it was not played to its result. */
  summary: Summary | null;
}

interface TestCase {
  name: string;
  /** An error is the lab's or the machine's, and a failure is a result. */
  problem: { kind: "failure" | "error"; message: string } | null;
}

/** One case for each expectation, and one for everything else that decides the verdict. */
function casesOf(summary: Summary | null): TestCase[] {
  const run = (kind: "failure" | "error", reasons: string[]): TestCase => ({
    name: "the run",
    problem: reasons.length > 0 ? { kind, message: reasons.join("\n") } : null,
  });
  if (summary === null) return [run("error", ["It was not played to its end."])];
  const { verdict, reasons, expectations } = summary;
  if (verdict === "disturbed") return [run("error", reasons)];
  const otherReasons = reasons.filter((reason) => !expectations.some(({ message }) => message === reason));
  return [
    run("failure", otherReasons),
    ...expectations.map(
      ({ path, met, message }): TestCase => ({
        name: `expect ${path}`,
        problem: met ? null : { kind: "failure", message },
      }),
    ),
  ];
}

export function junitXml(runs: NamedRun[]): string {
  const root = xmlbuilder.create("testsuites", { encoding: "UTF-8", invalidCharReplacement: "\uFFFD" });
  for (const { name, summary } of runs) {
    const cases = casesOf(summary);
    const count = (kind: string): number => cases.filter(({ problem }) => problem?.kind === kind).length;
    const suite = root.ele("testsuite", {
      name,
      tests: cases.length,
      failures: count("failure"),
      errors: count("error"),
    });
    for (const { name: caseName, problem } of cases) {
      const element = suite.ele("testcase", { classname: name, name: caseName });
      if (problem) element.ele(problem.kind, { message: problem.message.split("\n")[0] }, problem.message);
    }
  }
  return `${root.end({ pretty: true })}\n`;
}
