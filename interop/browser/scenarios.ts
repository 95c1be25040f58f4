/** A crash, a restart and a pause in a group of 1,000 on 10,000 partitions. Few records, to keep it quick to play. */
export const THOUSAND_MEMBERS = `
description: A crash, a restart and a pause among 1,000 members.
duration: 40s
topics: { orders: { partitions: 10000, rate: 200, batchEvery: 20s } }
members:
  worker: { count: 1000, config: { session.timeout.ms: 10000, fetch.max.wait.ms: 5000 }, app: { record: 8ms } }
timeline:
  - { at: 10s, do: kill, target: worker-517 }
  - { at: 23s, do: restart, target: worker-42, down: 5s }
  - { at: 33s, do: pause, target: worker-900, for: 4s }`;

/** Two pools and two topics whose names differ only in the middle. */
export const LONG_NAMES = `
duration: 40s
topics:
  com.acme.settlement.eu-west.requests.v2: { partitions: 4, rate: 20 }
  com.acme.settlement.eu-east.requests.v2: { partitions: 4, rate: 20 }
members:
  payments-settlement-west-ledger-consumer: { count: 15, config: { session.timeout.ms: 9000 } }
  payments-settlement-east-ledger-consumer: { count: 15, config: { session.timeout.ms: 9000 } }
timeline: [{ at: 13s, do: kill, target: payments-settlement-east-ledger-consumer-1 }]`;

/** The group forms slowly, so the lag of its warm-up is far above any later one. */
export const SLOW_START = `
duration: 60s
topics: { a: { partitions: 4, rate: 400 } }
coordinator: { group.initial.rebalance.delay.ms: 12000 }
members: { w: { count: 2, config: { heartbeat.interval.ms: 1000 }, app: { record: 1ms, commit: sync } } }
timeline: [{ at: 50s, do: pause, target: w-1, for: 2s }]`;

/** Its members' lanes scroll, and its first rebalance waits for a paused member until that is evicted. */
export const SLOW_REBALANCE = `
duration: 50s
topics: { a: { partitions: 30, rate: 30 } }
members: { w: { count: 30, config: { session.timeout.ms: 9000 } } }
timeline:
  - { at: 12s, do: pause, target: w-3, for: 15s }
  - { at: 14s, do: stop, target: w-0 }`;

/** Its pauses are each far shorter than a pixel of the timeline, and take 2% of the time. */
export const SHORT_PAUSES = `
duration: 30m
topics: { a: { partitions: 1, rate: 0.1 } }
members: { w: { count: 1, config: { fetch.max.wait.ms: 10000 } } }
timeline: [{ at: 10s, repeat: 5s, do: pause, target: w-0, for: 100ms }]`;

/** As cheap to play as a run can be. */
export const ONE_MEMBER = `
duration: 1s
topics: { a: { partitions: 1, rate: 2 } }
coordinator: { group.initial.rebalance.delay.ms: 0 }
members: { w: { count: 1 } }`;

/** Pauses of a random length, of which one outlasts the session on some seeds. */
export const RANDOM_PAUSES = `
duration: 100s
topics: { a: { partitions: 2, rate: 2 } }
members: { w: { count: 2, config: { session.timeout.ms: 6000, heartbeat.interval.ms: 1000 } } }
timeline: [{ at: 10s, repeat: 15s, do: pause, target: w, pick: 1, for: { p50: 2s, p99: 12s } }]`;
