import { type Playthrough, play } from "../runner/testing.ts";
import type { Finding } from "./findings/finding.ts";

/** Three members on six partitions for 30 s. They settle at 1 s. Each step is the inside of a YAML flow map. */
export function playSteps(steps: string[], set: string[] = []): Playthrough {
  const yaml = `
duration: 30s
topics:
  orders: { partitions: 6, rate: 60 }
coordinator:
  group.initial.rebalance.delay.ms: 500
members:
  worker:
    count: 3
    config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1000, max.poll.interval.ms: 10000 }
    app: { record: 2ms, commit: sync }
timeline: [${steps.map((step) => `{ ${step} }`).join(", ")}]
`;
  return play(yaml, { set });
}

/** A finding's advised settings, as `--set` takes them. */
export function flagsOf({ changes, brokerChanges }: Finding): string[] {
  return Object.entries({ ...changes, ...brokerChanges }).map(([key, value]) => `${key}=${value}`);
}
