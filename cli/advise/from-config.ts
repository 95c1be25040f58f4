// The group to advise on, from a consumer's config and the flags that give its load.
import { playedSettings } from "../../advise/config.ts";
import { time } from "../../advise/experiment.ts";
import type { Names, Setup } from "../../advise/setup.ts";
import { type ConsumerConfigFile, readConsumerConfig } from "../../input/config-file/read.ts";
import { LIMITS } from "../../input/limits.ts";
import { CLIENTS } from "../../model/clients.ts";
import { meanRecordMs, type UserAssignors } from "../../model/scenario.ts";
import { BadInput } from "../../util/failures.ts";
import { type AdviseFlags, countOf, latencyOf, optionalDuration, rateOf, readGoals, recordTimeOf } from "./flags.ts";
import { readLiveness } from "./liveness.ts";
import { GRACE_MS, STARTUP_MS, type Subject } from "./subject.ts";

/** A deploy's surge can double the group. */
const MOST_MEMBERS = LIMITS.members / 2;
/** A framework that polls while it works is played as one that polls after this much work. */
const WORK_BETWEEN_POLLS_MS = 100;

function required<Value>(flag: string, value: Value | null | undefined, fileName: string): Value {
  if (value !== undefined && value !== null) return value;
  throw new BadInput(`${flag} is required, since ${fileName} does not give it.`);
}

function kindsOf(file: ConsumerConfigFile, flags: AdviseFlags): Names[] {
  // Stable names are of no use if the instance id changes at every start.
  const names = file.hasRandomId ? "fresh" : (flags.names ?? file.names);
  return names === null ? ["fresh", "stable"] : [names];
}

/** A manifest's bounds hold only for its own kind of workload. */
function manifestBounds({ deployment }: ConsumerConfigFile, kinds: Names[]): Setup["bounds"] {
  const { maxSurge = null, maxUnavailable = null, names = null } = deployment ?? {};
  const applies = names === null ? kinds.includes("fresh") : kinds.includes(names);
  if (!applies) return {};
  return { ...(maxSurge !== null && { maxSurge }), ...(maxUnavailable !== null && { maxUnavailable }) };
}

/** The lab's members poll only between batches, so short batches and timed commits stand for such a framework. */
function pollingWhileBusy(setup: Setup): Setup {
  const pollMs = setup.settings["max.poll.interval.ms"] ?? CLIENTS[setup.client].defaults["max.poll.interval.ms"];
  const most = Math.min(WORK_BETWEEN_POLLS_MS / meanRecordMs(setup.record), pollMs / setup.goals.slowRecordMs / 4, 500);
  const settings = playedSettings({ ...setup.settings, "max.poll.records": Math.max(1, Math.floor(most)) });
  return { ...setup, settings, app: { commit: "auto" } };
}

export function fromConfig(text: string, fileName: string, flags: AdviseFlags, assignors?: UserAssignors): Subject {
  for (const flag of ["pool", "variant"] as const) {
    if (flags[flag] !== undefined) throw new BadInput(`--${flag} is for a scenario, and ${fileName} is a config.`);
  }
  const { client, clientVersion, consumer, profile, commit, concurrency } = flags;
  const file = readConsumerConfig(text, fileName, {
    client,
    clientVersion,
    consumer,
    profile,
    commit,
    concurrency,
    assignors,
  });
  const replicas = required("--replicas", flags.replicas ?? file.deployment?.replicas, fileName);
  const partitions = countOf("--partitions", required("--partitions", flags.partitions, fileName), LIMITS.partitions);
  const rate = rateOf(required("--rate", flags.rate, fileName));
  const record = recordTimeOf(required("--record", flags.record, fileName));
  const { "group.id": _group, "client.id": _client, ...settings } = file.settings;
  const { commitOnRevoke, idleBetweenPollsMs } = file.app;
  const kinds = kindsOf(file, flags);
  const graceMs = file.deployment?.gracePeriodMs ?? GRACE_MS;
  const { liveness, warning } = readLiveness(flags.liveness, file.deployment?.livenessProbe, graceMs);
  const setup: Setup = {
    pool: "app",
    client: file.client,
    settings: playedSettings(settings),
    app: {
      commit: file.app.commit,
      ...(commitOnRevoke && { commitOnRevoke }),
      ...(idleBetweenPollsMs > 0 && { idleBetweenPolls: time(idleBetweenPollsMs) }),
    },
    record,
    names: kinds[0] as Names,
    hasRandomId: file.hasRandomId,
    replicas: countOf("--replicas", replicas, MOST_MEMBERS),
    concurrency: countOf("--concurrency", file.concurrency ?? 1, Math.floor(MOST_MEMBERS / replicas)),
    startupMs: optionalDuration("--restart", flags.restart) ?? STARTUP_MS,
    graceMs,
    liveness,
    bounds: manifestBounds(file, kinds),
    latencyMs: latencyOf(flags),
    topics: { topic: { partitions, rate } },
    broker: {},
    goals: readGoals(flags, record),
    scenario: null,
  };
  const warnings = warning ? [...file.warnings, warning] : file.warnings;
  return { file, setup: file.pollsWhileBusy ? pollingWhileBusy(setup) : setup, kinds, warnings };
}
