description: One restart stops all of a group of 200, but only a quarter of four groups of 50.
duration: 90s
topics:
  a: { partitions: 100, rate: 100, batchEvery: 5s }
  b: { partitions: 100, rate: 100, batchEvery: 5s }
  c: { partitions: 100, rate: 100, batchEvery: 5s }
  d: { partitions: 100, rate: 100, batchEvery: 5s }
members:
  worker:
    count: 200
    config: { partition.assignment.strategy: roundrobin }
    app: { record: { p50: 50ms, p99: 1s } }
timeline:
  - { at: 30s, do: restart, target: worker-0, down: 20s }
expect:
  rebalances: 2
  recoveryMs.count: 800
  unrecovered: 0
variants:
  four-groups:
    members:
      worker: { count: 50, subscribe: [a], config: { group.id: a } }
      b: { count: 50, subscribe: [b], config: { group.id: b }, app: { record: { p50: 50ms, p99: 1s } } }
      c: { count: 50, subscribe: [c], config: { group.id: c }, app: { record: { p50: 50ms, p99: 1s } } }
      d: { count: 50, subscribe: [d], config: { group.id: d }, app: { record: { p50: 50ms, p99: 1s } } }
    expect:
      recoveryMs.count: 200
      groups.a.rebalances: 2
      groups.b.rebalances: 0
  kip848: # size no longer matters: two partitions pause for the leave, and two for the join
    # The first member to join gets all 400 partitions. Short polls let it hand them on before the restart.
    members: { worker: { config: { group.protocol: consumer, max.poll.records: 10 } } }
    expect: { recoveryMs.count: 4 }
