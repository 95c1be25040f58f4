import { type Names, type Setup, supports, timersOf } from "../advise/setup.ts";
import { type ConsumerConfigFile, type ReadOptions, readConsumerConfig } from "../input/config-file/read.ts";
import { LIMITS } from "../input/limits.ts";
import { readTextFile } from "../input/text-file.ts";
import { decimal, parseDurationMs } from "../input/values.ts";
import { quote } from "../input/wording.ts";
import type { ClientName } from "../model/scenario.ts";
import { BROKER_DEFAULTS } from "../protocol/settings.ts";
import { BadInput } from "../util/failures.ts";

export interface AdviseFlags {
  replicas?: number;
  partitions: number;
  rate: string;
  record: string;
  concurrency?: number;
  names?: Names;
  client?: ClientName;
  clientVersion?: string;
  consumer?: string;
  profile?: string;
  commit?: ReadOptions["commit"];
  restart: string;
  pause: string;
  slowRecord?: string;
  maxRecovery?: string;
  seed: number;
  out?: string;
  json?: boolean;
}

export interface Question {
  file: ConsumerConfigFile;
  group: Omit<Setup, "names">;
  /** Null when neither a flag nor the file tells. */
  names: Names | null;
  warnings: string[];
}

const LONGEST_MS = 3_600_000;
/** The scale-out adds a quarter. */
const MOST_MEMBERS = LIMITS.members / 2;

async function readStandardInput(): Promise<string> {
  let text = "";
  for await (const chunk of process.stdin.setEncoding("utf8")) {
    text += chunk;
    if (text.length > LIMITS.fileBytes) break;
  }
  return text;
}

function durationOf(flag: string, typed: string, leastMs = 1): number {
  const ms = parseDurationMs(typed.trim());
  if (ms >= leastMs && ms <= LONGEST_MS) return ms;
  throw new BadInput(`${flag} is ${quote(typed)}, but must be a duration with its unit, from ${leastMs}ms to 1h.`);
}

function countOf(flag: string, count: number, most: number): number {
  if (count >= 1 && count <= most) return count;
  throw new BadInput(`${flag} is ${count}, but must be from 1 to ${most}.`);
}

function rateOf(typed: string): number {
  const { data, error } = decimal(0.001, LIMITS.recordsPerSecond).safeParse(typed);
  if (data === undefined) throw new BadInput(`--rate is ${quote(typed)}, but ${error?.issues[0]?.message}.`);
  return data;
}

function remarks(setup: Setup): string[] {
  const members = setup.replicas * setup.concurrency;
  const { sessionMs } = timersOf(setup);
  const [min, max] = [BROKER_DEFAULTS["group.min.session.timeout.ms"], BROKER_DEFAULTS["group.max.session.timeout.ms"]];
  return [
    ...(members > setup.partitions ? [`${members - setup.partitions} of the ${members} members get no partition`] : []),
    ...(sessionMs < min || sessionMs > max
      ? [`a broker refuses a session timeout outside ${min} to ${max} ms by default; this assumes that yours allows it`]
      : []),
  ];
}

export async function readQuestion(path: string, flags: AdviseFlags): Promise<Question> {
  const recordMs = durationOf("--record", flags.record, 0.001);
  const slowRecord = flags.slowRecord ?? `${Math.min(Math.max(1_000, 10 * recordMs), LONGEST_MS)}ms`;
  const load = {
    partitions: countOf("--partitions", flags.partitions, LIMITS.partitions),
    rate: rateOf(flags.rate),
    recordMs,
    goals: {
      restartMs: durationOf("--restart", flags.restart),
      pauseMs: durationOf("--pause", flags.pause),
      slowRecordMs: durationOf("--slow-record", slowRecord),
      maxRecoveryMs: flags.maxRecovery === undefined ? null : durationOf("--max-recovery", flags.maxRecovery),
    },
  };
  const [text, fileName] = path === "-" ? [await readStandardInput(), "stdin"] : [readTextFile(path), path];
  const { client, clientVersion, consumer, profile, commit } = flags;
  const file = readConsumerConfig(text, fileName, {
    client,
    clientVersion,
    consumer,
    profile,
    commit,
    concurrency: flags.concurrency,
  });
  const givenReplicas = flags.replicas ?? file.deployment?.replicas ?? null;
  if (givenReplicas === null)
    throw new BadInput(`--replicas is required, since ${fileName} does not give their number.`);
  const replicas = countOf("--replicas", givenReplicas, MOST_MEMBERS);
  // Ids change no figure, and so stay out of the results. The commit mode stands for enable.auto.commit.
  const { "group.id": _group, "client.id": _client, "enable.auto.commit": _auto, ...settings } = file.settings;
  const group = {
    ...load,
    replicas,
    client: file.client,
    settings,
    commit: file.app.commit,
    commitOnRevoke: file.app.commitOnRevoke,
    idleBetweenPollsMs: file.app.idleBetweenPollsMs,
    concurrency: countOf("--concurrency", file.concurrency ?? 1, Math.floor(MOST_MEMBERS / replicas)),
  };
  // Stable names are of no use if the instance id changes at every start, or cannot be set.
  const isFresh =
    (file.names === "fresh" && file.deployment?.names !== "fresh") || "group.instance.id" in file.unavailable;
  const names =
    (isFresh ? "fresh" : flags.names) ?? file.names ?? (supports(file, "group.instance.id") ? null : "stable");
  return { file, group, names, warnings: [...file.warnings, ...remarks({ ...group, names: "stable" })] };
}
