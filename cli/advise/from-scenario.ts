// The group to advise on, from the user's own scenario.
import { dirname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse } from "yaml";
import { playedSettings } from "../../advise/config.ts";
import type { ScenarioData, Setup } from "../../advise/setup.ts";
import { plural } from "../../analysis/wording.ts";
import { type ConsumerConfigFile, readConsumerConfig, readPartialConfig } from "../../input/config-file/read.ts";
import { writeConsumerConfig } from "../../input/config-file/write.ts";
import type { ScenarioSource } from "../../input/scenario/load.ts";
import { cleanText, readTextFile } from "../../input/text-file.ts";
import { unknownName } from "../../input/wording.ts";
import { meanRecordMs, type Pool, type ReplicaLimit, type Scenario } from "../../model/scenario.ts";
import type { ConsumerSettings } from "../../protocol/settings.ts";
import { sum } from "../../util/collections.ts";
import { BadInput } from "../../util/failures.ts";
import { type AdviseFlags, latencyOf, optionalDuration, readGoals } from "./flags.ts";
import { GRACE_MS, STARTUP_MS, type Subject } from "./subject.ts";

const CONFIG_FLAGS = [
  "replicas",
  "partitions",
  "rate",
  "record",
  "concurrency",
  "client",
  "consumer",
  "profile",
  "commit",
  "liveness",
] as const;

function givenSettings({ given, config }: Pool): Partial<ConsumerSettings> {
  return Object.fromEntries(given.map((key) => [key, config[key]]));
}

/** The pool to advise on comes first. The others have the same config, so the advice is for them too. */
function advisedPools({ pools }: Scenario, name: string | undefined, fileName: string): [Pool, ...Pool[]] {
  const program = pools.find(({ client }) => client === "app");
  if (program) throw new BadInput(`Pool ${program.name} runs your own program, which advise cannot simulate.`);
  const names = pools.map((pool) => pool.name);
  const chosen = pools.find((pool) => (name === undefined ? pool.count > 0 : pool.name === name));
  if (name !== undefined && !chosen) throw new BadInput(`--pool: ${unknownName("pool", name, names)}`);
  if (!chosen?.count) throw new BadInput(`${fileName}: advise needs a pool that has replicas at the start.`);
  const alike = pools.filter((pool) => pool.client === chosen.client && isDeepStrictEqual(pool.config, chosen.config));
  if (name === undefined && alike.length < pools.length) {
    throw new BadInput(`The pools of ${fileName} have different configs. Pick one with --pool: ${names.join(", ")}.`);
  }
  return [chosen, ...alike.filter((pool) => pool !== chosen)];
}

/** The pool's own config file if that is all its config, and otherwise its settings as its client spells them. */
function configFileOf(
  source: ScenarioSource,
  pool: Pool,
  { clientVersion }: AdviseFlags,
  { assignors }: Scenario,
): ConsumerConfigFile {
  const { client, concurrency } = pool;
  const options = { client, concurrency, clientVersion, assignors };
  const settings = givenSettings(pool);
  const configFile = parse(cleanText(source.text, source.path)).members?.[pool.name]?.configFile;
  if (typeof configFile === "string") {
    const path = resolve(dirname(source.path), configFile);
    const file = readPartialConfig(readTextFile(path), configFile, options);
    if (isDeepStrictEqual(playedSettings(file.settings), playedSettings(settings))) return file;
  }
  const [empty, fileName] =
    client === "kafkajs" ? ['{ "groupId": "lab" }', "consumer.json"] : ["group.id=lab\n", "consumer.properties"];
  const { "group.id": _group, "client.id": _client, ...rest } = settings;
  return writeConsumerConfig(rest, readConsumerConfig(empty, fileName, options)).readBack;
}

/** A deploy goes as the pool's first rollout does, unless that has a fixed pace or `--names` changes the workload. */
function deployOf({ timeline }: Scenario, pool: Pool, names: Pool["names"]): Pick<Setup, "graceMs" | "bounds"> {
  const rollout = timeline.find((step) => step.do === "rollout" && step.pool === pool.name);
  if (rollout?.do !== "rollout") return { graceMs: GRACE_MS, bounds: {} };
  const { graceMs } = rollout;
  if (!("maxSurge" in rollout) || names !== pool.names) return { graceMs, bounds: {} };
  const typed = ({ amount, isPercent }: ReplicaLimit): string => `${amount}${isPercent ? "%" : ""}`;
  return { graceMs, bounds: { maxSurge: typed(rollout.maxSurge), maxUnavailable: typed(rollout.maxUnavailable) } };
}

/** The breaking points are measured on two members that process one record after another, each at the mean record time. */
function checkLoad({ name, app }: Pool, { pools, dependencies = [] }: Scenario, fileName: string): void {
  const users = pools.filter((pool) => pool.app.uses === app.uses);
  const callers = sum(users.map((pool) => pool.count * pool.concurrency * (pool.app.workers?.count ?? 1)));
  const crowded = dependencies.find((each) => each.name === app.uses && each.concurrency < callers);
  const reason =
    (app.workers && "it has workers") ||
    (app.failures && "it retries failing records") ||
    (crowded && `${callers} callers share the ${plural(crowded.concurrency, "slot")} of ${crowded.name}`);
  if (!reason) return;
  throw new BadInput(
    `${fileName}: advise cannot measure the limits of pool ${name}, because ${reason}. Use run --sim, whose findings allow for that, and try settings with compare --sim --vary.`,
  );
}

export function fromScenario(source: ScenarioSource, flags: AdviseFlags): Subject {
  const given = CONFIG_FLAGS.find((flag) => flags[flag] !== undefined);
  if (given) throw new BadInput(`--${given} is for a config. ${source.path} is a scenario, which gives that itself.`);
  const { scenario, yaml, notices } = source.resolve({ variant: flags.variant });
  const advised = advisedPools(scenario, flags.pool, source.path);
  const [pool] = advised;
  for (const each of advised) checkLoad(each, scenario, source.path);
  if (!scenario.topics.some(({ name, rate }) => rate > 0 && pool.subscribe.topics.includes(name))) {
    throw new BadInput(
      `${source.path}: advise weighs what messages wait, so a topic of pool ${pool.name} needs a rate.`,
    );
  }

  const data: ScenarioData & { members: Record<string, ScenarioData> } = parse(yaml);
  // The played settings leave out enable.auto.commit, so each pool has to name its commit mode.
  for (const { name, app } of advised) {
    data.members[name] = { ...data.members[name], app: { ...(data.members[name]?.app as object), commit: app.commit } };
  }
  const { record: _, ...app } = (data.members[pool.name] as ScenarioData).app as Setup["app"];
  const topics = scenario.topics.map(({ name, partitions, rate, batchEveryMs, recordBytes, weights }) => {
    // Only the scenario's own timeline adds partitions, and so may weigh others than these.
    const own = Object.entries(weights ?? {}).filter(([partition]) => Number(partition) < partitions);
    const topic = { partitions, rate, batchEvery: `${batchEveryMs}ms`, recordBytes };
    return [name, own.length > 0 ? { ...topic, weights: Object.fromEntries(own) } : topic];
  });
  const slowSteps = scenario.timeline.flatMap((step) => (step.do === "slow" ? [meanRecordMs(step.record)] : []));
  const defaults = { slowRecordMs: Math.ceil(Math.max(0, ...slowSteps)), maxDelayMs: scenario.deadlineMs ?? null };
  const brokerKeys = Object.keys(data.coordinator ?? {}) as (keyof Scenario["coordinator"])[];
  const names = flags.names ?? pool.names;
  const setup: Setup = {
    pool: pool.name,
    client: pool.client,
    settings: playedSettings(givenSettings(pool)),
    app: app as Setup["app"],
    record: pool.app.record,
    names,
    replicas: pool.count,
    concurrency: pool.concurrency,
    startupMs: optionalDuration("--restart", flags.restart) ?? (pool.startupMs || STARTUP_MS),
    ...deployOf(scenario, pool, names),
    liveness: pool.liveness,
    latencyMs: latencyOf(flags),
    topics: Object.fromEntries(topics),
    broker: Object.fromEntries(brokerKeys.map((key) => [key, scenario.coordinator[key]])),
    goals: readGoals(flags, pool.app.record, defaults),
    scenario: { data, advised: advised.map(({ name }) => name) },
  };
  return { file: configFileOf(source, pool, flags, scenario), setup, kinds: [names], warnings: notices };
}
