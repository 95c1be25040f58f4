// Reads what `advise` is asked: a config with flags for its load, or a scenario.
import { existsSync } from "node:fs";
import { parseDocument } from "yaml";
import type { PerWeek } from "../../advise/events.ts";
import { type Setup, timersOf } from "../../advise/setup.ts";
import { LIMITS } from "../../input/limits.ts";
import { bundledPaths } from "../../input/scenario/bundled.ts";
import { openScenario, parseScenario } from "../../input/scenario/load.ts";
import { cleanText, readTextFile } from "../../input/text-file.ts";
import { readUserAssignors } from "../../input/user-assignors.ts";
import { BROKER_DEFAULTS } from "../../protocol/settings.ts";
import { sum } from "../../util/collections.ts";
import { type AdviseFlags, perWeekOf } from "./flags.ts";
import { fromConfig } from "./from-config.ts";
import { fromScenario } from "./from-scenario.ts";
import type { Subject } from "./subject.ts";

export interface Question extends Subject {
  fileName: string;
  perWeek: PerWeek;
}

/** Stops past the limit, so that an endless stream is refused too. */
async function readStandardInput(): Promise<string> {
  let text = "";
  for await (const chunk of process.stdin.setEncoding("utf8")) {
    text += chunk;
    if (text.length > LIMITS.fileBytes) break;
  }
  return text;
}

function isScenario(text: string): boolean {
  const document = parseDocument(text);
  return ["members", "topics"].every((key) => document.has(key));
}

function remarksOn(setup: Setup): string[] {
  const members = setup.replicas * setup.concurrency;
  const partitions = sum(Object.values(setup.topics).map((topic) => topic.partitions));
  const { sessionMs } = timersOf(setup);
  const [min, max] = [BROKER_DEFAULTS["group.min.session.timeout.ms"], BROKER_DEFAULTS["group.max.session.timeout.ms"]];
  return [
    ...(members > partitions ? [`${members - partitions} of the ${members} members get no partition`] : []),
    ...(sessionMs < min || sessionMs > max
      ? [`a broker refuses a session timeout outside ${min} to ${max} ms by default; this assumes that yours allows it`]
      : []),
  ];
}

async function readSubject(path: string, fileName: string, flags: AdviseFlags): Promise<Subject> {
  const assignors = readUserAssignors(flags.assignor);
  if (!existsSync(path) && bundledPaths().has(path)) return fromScenario(openScenario(path, assignors), flags);
  const text = path === "-" ? await readStandardInput() : readTextFile(path);
  if (isScenario(cleanText(text, fileName))) return fromScenario(parseScenario(text, fileName, assignors), flags);
  return fromConfig(text, fileName, flags, assignors);
}

export async function readQuestion(path: string, flags: AdviseFlags): Promise<Question> {
  const fileName = path === "-" ? "stdin" : path;
  const subject = await readSubject(path, fileName, flags);
  const timeline = subject.setup.scenario?.data.timeline;
  return {
    ...subject,
    fileName,
    perWeek: perWeekOf(flags, Array.isArray(timeline) && timeline.length > 0),
    warnings: [...subject.warnings, ...remarksOn(subject.setup)],
  };
}
