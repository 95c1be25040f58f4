// Turns a setup and a timeline into the data of a scenario file.
import { usesClassic } from "../analysis/remedies/remedy.ts";
import type { RecordTime } from "../model/scenario.ts";
import { meanRecordMs } from "../model/scenario.ts";
import { BROKER_DEFAULTS } from "../protocol/settings.ts";
import { consumerOf, type ScenarioData, type Setup, timersOf } from "./setup.ts";

export type Experiment = ScenarioData;

/** No experiment waits longer for a timer. */
export const HORIZON_MS = 12 * 3_600_000;

export function time(ms: number): string {
  return ms % 1000 === 0 ? `${ms / 1000}s` : `${Number(ms.toFixed(6))}ms`;
}

function recordTimeData({ p50Ms, p99Ms, maxMs }: RecordTime): string | ScenarioData {
  if (p50Ms === p99Ms) return time(p50Ms);
  return { p50: time(p50Ms), p99: time(p99Ms), ...(maxMs && { max: time(maxMs) }) };
}

/** By when the group has formed. */
export function formedByMs(setup: Setup): number {
  const protocolMs = usesClassic(consumerOf(setup)) ? 4_000 : 20_000;
  const initialDelayMs = { ...BROKER_DEFAULTS, ...brokerOf(setup) }["group.initial.rebalance.delay.ms"];
  return Math.ceil(protocolMs + 2 * initialDelayMs + 4 * meanRecordMs(setup.record) + 10 * setup.latencyMs);
}

/** How long a full poll takes. */
export function batchMsOf(setup: Setup): number {
  return timersOf(setup).batch * meanRecordMs(setup.record);
}

/** Time for a rebalance of two rounds, each of which may wait for a member that is catching up. */
export function settleMs(setup: Setup): number {
  const { sessionMs, heartbeatMs } = timersOf(setup);
  const waitMs = Math.max(Math.min(batchMsOf(setup), sessionMs + setup.startupMs), meanRecordMs(setup.record));
  return 1000 * Math.ceil((3 * heartbeatMs + 2 * waitMs + 3_000) / 1000);
}

export function advisedPools({ pool, scenario }: Setup): string[] {
  return scenario?.advised ?? [pool];
}

/** The pools of the user's own scenario, with the setup's settings. */
export function ownPools({ scenario, settings }: Setup): Record<string, ScenarioData> {
  const pools = Object.entries(scenario?.data.members ?? {});
  return Object.fromEntries(
    pools.map(([name, pool]) => [name, scenario?.advised.includes(name) ? { ...pool, config: settings } : pool]),
  );
}

function brokerOf(setup: Setup): ScenarioData {
  const { sessionMs } = timersOf(setup);
  const [min, max] = ["group.min.session.timeout.ms", "group.max.session.timeout.ms"] as const;
  return {
    // The delay only slows the first start, unless the group empties whenever its one replica goes.
    ...(setup.replicas > 1 && { "group.initial.rebalance.delay.ms": 500 }),
    ...(sessionMs < BROKER_DEFAULTS[min] && { [min]: sessionMs }),
    ...(sessionMs > BROKER_DEFAULTS[max] && { [max]: sessionMs }),
    ...setup.broker,
  };
}

export function experiment(setup: Setup, description: string, durationMs: number, timeline: object[]): Experiment {
  const { pool, client, settings, app, names, replicas, concurrency, startupMs, latencyMs, liveness } = setup;
  const pools = ownPools(setup);
  const members = {
    ...pools,
    [pool]: {
      // Each event sets the pool's size itself.
      ...Object.fromEntries(Object.entries(pools[pool] ?? {}).filter(([key]) => key !== "autoscale")),
      ...(liveness && {
        liveness: { needs: liveness.needs, within: time(liveness.withinMs), grace: time(liveness.graceMs) },
      }),
      count: replicas,
      concurrency,
      names,
      startup: time(startupMs),
      client,
      config: settings,
      app: { ...app, record: recordTimeData(setup.record) },
    },
  };
  const latency = { at: 0, do: "latency", target: Object.keys(members), delay: time(latencyMs / 2) };
  return {
    description,
    duration: time(Math.ceil(durationMs)),
    warmup: time(formedByMs(setup)),
    topics: setup.topics,
    ...(setup.scenario?.data.dependencies !== undefined && { dependencies: setup.scenario.data.dependencies }),
    coordinator: brokerOf(setup),
    members,
    timeline: latencyMs > 0 ? [...timeline, latency] : timeline,
  };
}
