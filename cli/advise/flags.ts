// Reads the flags of `advise` that do not depend on its file.
import { DEFAULT_PER_WEEK, type EventName, eventsOf, type PerWeek } from "../../advise/events.ts";
import { constantTime, type Goals, type Names } from "../../advise/setup.ts";
import type { ReadOptions } from "../../input/config-file/read.ts";
import { LIMITS } from "../../input/limits.ts";
import { readRecordTime } from "../../input/scenario/consumer.ts";
import type { Tree } from "../../input/tree.ts";
import { decimal, parseDurationMs } from "../../input/values.ts";
import { quote, unknownName } from "../../input/wording.ts";
import { type ClientName, meanRecordMs, type RecordTime } from "../../model/scenario.ts";
import { BadInput } from "../../util/failures.ts";

export interface AdviseFlags {
  assignor?: string[];
  replicas?: number;
  partitions?: number;
  rate?: string;
  record?: string;
  latency?: string;
  concurrency?: number;
  names?: Names;
  client?: ClientName;
  clientVersion?: string;
  consumer?: string;
  profile?: string;
  commit?: ReadOptions["commit"];
  pool?: string;
  variant?: string;
  restart?: string;
  liveness?: string;
  pause: string;
  slowRecord?: string;
  maxRecovery?: string;
  maxDelay?: string;
  perWeek: string[];
  seed: number;
  check?: boolean;
  out?: string;
  json?: boolean;
  markdown?: boolean;
}

const LONGEST_MS = 3_600_000;
const LONGEST_LATENCY_MS = 1_000;
const MOST_PER_WEEK = 100_000;

export function durationOf(flag: string, typed: string, leastMs = 1, mostMs = LONGEST_MS): number {
  const ms = parseDurationMs(typed.trim());
  if (ms >= leastMs && ms <= mostMs) return ms;
  const most = mostMs === LONGEST_MS ? "1h" : `${mostMs}ms`;
  throw new BadInput(`${flag} is ${quote(typed)}, but must be a duration with its unit, from ${leastMs}ms to ${most}.`);
}

export function optionalDuration(flag: string, typed: string | undefined): number | null {
  return typed === undefined ? null : durationOf(flag, typed);
}

export function countOf(flag: string, count: number, most: number): number {
  if (count >= 1 && count <= most) return count;
  throw new BadInput(`${flag} is ${count}, but must be from 1 to ${most}.`);
}

function numberOf(flag: string, typed: string, least: number, most: number): number {
  const { data, error } = decimal(least, most).safeParse(typed);
  if (data === undefined) throw new BadInput(`${flag} is ${quote(typed)}, but ${error?.issues[0]?.message}.`);
  return data;
}

export function rateOf(typed: string): number {
  return numberOf("--rate", typed, 0.001, LIMITS.recordsPerSecond);
}

export function latencyOf({ latency }: AdviseFlags): number {
  return latency === undefined ? 0 : durationOf("--latency", latency, 0, LONGEST_LATENCY_MS);
}

/** Splits `a=1,b=2`. */
function pairsOf(flag: string, typed: string, example: string): [string, string][] {
  const pairs = typed.split(",").map((part): [string, string] => {
    const [, key, value] = /^\s*([\w-]+)\s*=(.+)$/.exec(part) ?? [];
    if (key && value) return [key, value.trim()];
    throw new BadInput(`${flag} is ${quote(typed)}, but must look like ${example}.`);
  });
  const [repeated] = pairs.find(([key], index) => pairs.findIndex(([other]) => other === key) < index) ?? [];
  if (repeated !== undefined) throw new BadInput(`${flag} gives ${repeated} twice.`);
  return pairs;
}

export function recordTimeOf(typed: string): RecordTime {
  if (!typed.includes("=")) return constantTime(durationOf("--record", typed, 0.001));
  const tree = (value: Tree["value"]): Tree => ({ where: "--record", layer: 0, value });
  const pairs = pairsOf("--record", typed, "p50=15ms,p99=900ms,max=5s");
  const record = readRecordTime(tree(new Map(pairs.map(([key, value]) => [key, tree(value)]))));
  if (record.p50Ms > 0 && meanRecordMs(record) <= LONGEST_MS) return record;
  throw new BadInput(`--record is ${quote(typed)}, but its p50 must be above 0 and its mean at most 1h.`);
}

export function perWeekOf({ perWeek: typed }: AdviseFlags, hasTimeline: boolean): PerWeek {
  const { timeline: _, ...standard } = DEFAULT_PER_WEEK;
  const perWeek: PerWeek = hasTimeline ? { ...DEFAULT_PER_WEEK } : standard;
  const given = new Map(typed.flatMap((each) => pairsOf("--per-week", each, "deploy=20,crash=0.5")));
  for (const [name, value] of given) {
    if (!Object.hasOwn(perWeek, name))
      throw new BadInput(`--per-week: ${unknownName("event", name, Object.keys(perWeek))}`);
    perWeek[name as EventName] = numberOf(`--per-week ${name}`, value, 0, MOST_PER_WEEK);
  }
  if (!given.has("scale-in")) perWeek["scale-in"] = perWeek["scale-out"];
  if (eventsOf(perWeek).length > 0) return perWeek;
  throw new BadInput("--per-week sets every event to 0, which leaves nothing to weigh. Give at least one a frequency.");
}

/** `defaults` come from the user's own scenario. */
export function readGoals(flags: AdviseFlags, record: RecordTime, defaults: Partial<Goals> = {}): Goals {
  const usualSlowMs = Math.min(Math.max(1_000, Number((10 * meanRecordMs(record)).toPrecision(2))), LONGEST_MS);
  return {
    pauseMs: durationOf("--pause", flags.pause),
    slowRecordMs:
      optionalDuration("--slow-record", flags.slowRecord) ?? Math.max(usualSlowMs, defaults.slowRecordMs ?? 0),
    maxRecoveryMs: optionalDuration("--max-recovery", flags.maxRecovery),
    maxDelayMs: optionalDuration("--max-delay", flags.maxDelay) ?? defaults.maxDelayMs ?? null,
  };
}
