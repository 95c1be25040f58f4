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
