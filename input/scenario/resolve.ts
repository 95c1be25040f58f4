// Turns a merged file into the Scenario that is played, and into the text that a run keeps.
import { stringify } from "yaml";
import { memberName, type Scenario, type Step, settingsFor } from "../../model/scenario.ts";
import { LIMITS } from "../limits.ts";
import { at, refuse, type Tree, withEntry } from "../tree.ts";
import { readBroker } from "./broker.ts";
import type { Context } from "./consumer.ts";
import { readDependencies } from "./dependencies.ts";
import { type MetricNames, readExpectations } from "./expectations.ts";
import { type Pools, readPools } from "./pools.ts";
import { mapAt, present, presentEntries, read } from "./read.ts";
import { fileSchema } from "./schema.ts";
import { TimelineReader } from "./timeline.ts";
import { Topics } from "./topics.ts";

export function buildScenario(
  file: Tree,
  identity: Pick<Scenario, "name" | "variant" | "assignors">,
  folder: string,
  notices: Set<string>,
): { scenario: Scenario; omitted: Set<Tree>; names: MetricNames } {
  const { description, duration, drain, warmup, deadline, quietFor, freshGroup } = read(fileSchema, file, "a scenario");
  if (warmup !== undefined && warmup >= duration) refuse(at(file, "warmup"), "warmup must be shorter than duration");
  const topics = new Topics(at(file, "topics"), folder);
  const dependencies = readDependencies(mapAt(file, "dependencies"));
  const userAssignors = Object.keys(identity.assignors ?? {});
  const context: Context = { topics, dependencies, userAssignors, notices, omitted: new Set(), lastChecks: [] };
  const coordinator = readBroker(mapAt(file, "coordinator"));
  const pools = readPools(at(file, "members"), context);
  const timeline = new TimelineReader(file, duration, pools, context).read();
  topics.checkWeights();
  for (const check of context.lastChecks) check();
  let ids: Set<string> | undefined;
  const names: MetricNames = {
    topics: () => new Set(topics.specs.map(({ name }) => name)),
    groups: () => {
      ids ??= groupIds(pools, timeline);
      return ids;
    },
  };
  const expect = readExpectations(mapAt(file, "expect"), deadline, names);
  const scenario: Scenario = {
    ...identity,
    description,
    durationMs: duration,
    drainMs: drain,
    warmupMs: warmup ?? null,
    ...(deadline !== undefined && { deadlineMs: deadline }),
    quietForMs: quietFor,
    freshGroup,
    topics: context.topics.specs,
    ...(dependencies.length > 0 && { dependencies }),
    coordinator,
    pools: [...pools.values()].map((plan) => plan.pool),
    timeline,
    expect,
  };
  return { scenario, omitted: context.omitted, names };
}

function groupIds(pools: Pools, timeline: Step[]): Set<string> {
  const ids = new Set<string>();
  for (const { pool, indexLimit } of pools.values()) {
    const rollouts = timeline.flatMap((step) => (step.do === "rollout" && step.pool === pool.name ? [step] : []));
    for (const { config } of [pool, ...rollouts]) {
      const perMember = config["group.id"].includes("$member");
      const members = perMember ? Math.min(indexLimit * pool.concurrency, LIMITS.members) : 1;
      for (let count = 0; count < members; count++) {
        const member = memberName(pool, Math.floor(count / pool.concurrency), count % pool.concurrency);
        ids.add(settingsFor(config, member)["group.id"]);
      }
    }
  }
  return ids;
}

/** Where a run's folder keeps its copy of a topic's records file. */
export function recordsCopyName(topic: string): string {
  return `records/${topic}.jsonl`;
}

/** Points each topic's `records` to the copy in the run's folder. */
function withRecordsCopies(file: Tree): Tree {
  let topics = at(file, "topics");
  for (const [name, topic] of presentEntries(topics)) {
    const records = present(topic, "records");
    if (records)
      topics = withEntry(topics, name, withEntry(topic, "records", { ...records, value: recordsCopyName(name) }));
  }
  return withEntry(file, "topics", topics);
}

export function printScenario(file: Tree, omitted: Set<Tree>): string {
  // A null in a step stays, because in a rollout it removes what the pool had.
  const data = ({ value }: Tree, inStep: boolean): unknown => {
    if (typeof value === "string") return unquoted(value);
    if (!(value instanceof Map)) return value?.map((item) => data(item, true)) ?? null;
    const kept = [...value].filter(([, entry]) => !omitted.has(entry) && (inStep || entry.value !== null));
    return new Map(kept.map(([key, entry]) => [key, data(entry, inStep)]));
  };
  return stringify(data(withRecordsCopies(file), false), { lineWidth: 120 });
}

/** Numbers and booleans are printed bare when that reads back as the same text. */
function unquoted(text: string): string | number | boolean {
  if (text === "true" || text === "false") return text === "true";
  return Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}
