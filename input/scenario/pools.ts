import type { Pool } from "../../model/scenario.ts";
import { LIMITS } from "../limits.ts";
import { at, child, entriesOf, merge, refuse, type Tree, withEntry } from "../tree.ts";
import { overLimit, quote } from "../wording.ts";
import { type Consumer, type Context, readConsumer } from "./consumer.ts";
import { checkOneGroup, readAutoscale, readLiveness } from "./controllers.ts";
import { mapAt, present, read } from "./read.ts";
import { poolSchema } from "./schema.ts";
import { namedEntries } from "./topics.ts";

/** Follows a pool through the timeline's steps in time order, so that each step can be checked. */
export class PoolPlan {
  readonly pool: Pool;
  /** Replicas after the steps read so far. For an autoscaled pool, the most that it may have. */
  size: number;
  /** The most replicas at any time. */
  peak: number;
  /** The most replicas that can ever have been started. */
  started: number;
  /** Whether its `app`, or that of a rollout, gives `cpu`. */
  computes: boolean;
  /** The settings that its members have had so far: the first ones, and those of each rollout. */
  readonly configs: Pool["config"][];
  readonly #context: Context;
  #written: Tree;

  constructor(name: string, written: Tree, context: Context) {
    const fields = read(poolSchema, written, `pool ${name}`);
    const { concurrency, names, startup, restartAfter, client } = fields;
    const liveness = readLiveness(written, client);
    const autoscale = readAutoscale(written, fields.count);
    const count = autoscale && !present(written, "count") ? autoscale.min : fields.count;
    const { consumer, kept, dropped } = readConsumer(written, client, context, isInLowerLayer);
    for (const setting of dropped) context.omitted.add(setting);
    this.pool = {
      name,
      count,
      concurrency,
      names,
      startupMs: startup,
      restartAfterMs: restartAfter ?? null,
      client,
      ...consumer,
      ...(liveness && { liveness }),
      ...(autoscale && { autoscale }),
    };
    checkOneGroup(this.pool, consumer.config, at(written, "autoscale"));
    this.size = autoscale?.max ?? count;
    this.peak = this.size;
    this.started = count;
    this.computes = consumer.app.cpu !== undefined;
    this.configs = [consumer.config];
    this.#context = context;
    this.#written = withEntry(written, "config", kept);
  }

  /** One more than the highest replica number that this pool can reach. */
  get indexLimit(): number {
    if (this.pool.names === "stable") return this.peak;
    return this.pool.restartAfterMs === null && !this.pool.autoscale ? this.started : Number.MAX_SAFE_INTEGER;
  }

  scale(to: number): void {
    this.started += Math.max(0, to - this.size);
    this.size = Math.max(to, this.pool.autoscale?.max ?? 0);
    this.peak = Math.max(this.peak, to);
  }

  /** Returns what the new members are set up with. */
  rollOut(step: Tree): Consumer {
    this.started += this.size;
    let written = this.#written;
    for (const key of ["config", "app"])
      written = withEntry(written, key, merge(mapAt(written, key), mapAt(step, key)));
    const subscribe = present(step, "subscribe");
    if (subscribe !== undefined) written = withEntry(written, "subscribe", subscribe);

    const own = new Set(entriesOf(child(step, "config")).values());
    const isInherited = (setting: Tree, cause: Tree): boolean => !own.has(setting) || isInLowerLayer(setting, cause);
    const { consumer, kept, dropped } = readConsumer(written, this.pool.client, this.#context, isInherited);
    for (const setting of dropped) if (own.has(setting)) this.#context.omitted.add(setting);
    checkOneGroup(this.pool, consumer.config, at(step, "config"));
    this.#written = withEntry(written, "config", kept);
    this.computes ||= consumer.app.cpu !== undefined;
    this.configs.push(consumer.config);
    return consumer;
  }
}

function isInLowerLayer(setting: Tree, cause: Tree): boolean {
  return setting.layer < cause.layer;
}

export type Pools = Map<string, PoolPlan>;

export function readPools(section: Tree, context: Context): Pools {
  const entries = namedEntries(section, "pool");
  const pools: Pools = new Map();
  let members = 0;
  for (const [name, written] of entries) {
    const replicaOf = /^(.+)-\d+$/.exec(name)?.[1];
    if (name === "leader" || name === "coordinator" || (replicaOf !== undefined && present(section, replicaOf))) {
      refuse(written, `a pool cannot be named ${quote(name)}, which is already a target`);
    }
    const plan = new PoolPlan(name, written, context);
    pools.set(name, plan);
    members += plan.size * plan.pool.concurrency;
    checkMembers(members, plan.pool.autoscale ? at(written, "autoscale", "max") : at(written, "count"));
  }
  return pools;
}

export function checkMembers(members: number, written: Tree): void {
  if (members > LIMITS.members) refuse(written, overLimit("members", LIMITS.members));
}
