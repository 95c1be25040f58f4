import { readConsumerConfig } from "../input/config-file/read.ts";
import { type Config, playedSettings } from "./config.ts";
import type { Lab } from "./events.ts";
import { constantTime, type Setup } from "./setup.ts";
import { cachedPlayer, playTrial } from "./trial.ts";

const PER_WEEK = { deploy: 10, crash: 1, "scale-out": 2, "scale-in": 2, slowdown: 0.25 };

export function labFrom(firstSeed: number): Lab {
  return { play: cachedPlayer(async (trial) => playTrial(trial), firstSeed), perWeek: PER_WEEK };
}

/** A small group with a config's text. */
export function configOf(text: string, group: Partial<Setup> = {}, goals: Partial<Setup["goals"]> = {}): Config {
  const file = readConsumerConfig(text, "consumer.txt", { client: group.client, concurrency: group.concurrency });
  const setup: Setup = {
    pool: "app",
    client: file.client,
    settings: playedSettings(file.settings),
    app: { commit: file.app.commit, commitOnRevoke: file.app.commitOnRevoke },
    record: constantTime(10),
    names: "fresh",
    hasRandomId: file.hasRandomId,
    replicas: 3,
    concurrency: 1,
    startupMs: 10_000,
    graceMs: 30_000,
    bounds: {},
    latencyMs: 0,
    topics: { topic: { partitions: 3, rate: 60 } },
    broker: {},
    scenario: null,
    ...group,
    goals: { pauseMs: 10_000, slowRecordMs: 1_000, maxRecoveryMs: null, maxDelayMs: null, ...goals },
  };
  return { file, setup };
}
