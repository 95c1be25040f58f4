description: What a deploy of 24 members costs under eager, cooperative and static membership.
duration: 19m
topics:
  orders: { partitions: 96, rate: 48, batchEvery: 5s }
members:
  worker:
    count: 24
    config:
      partition.assignment.strategy: range
    app: { record: 1ms, commit: sync }
timeline:
  - { at: 30s, do: rollout, target: worker, down: 15s, every: 40s }
expect:
  rebalances: 48 # one for each leave, and one for each join
  evictions.sessionTimeout: 0
  records.skipped: 0
  unrecovered: 0
variants:
  cooperative: # a join takes two rounds, and a third if a member is in a batch when the first ends
    members: { worker: { config: { partition.assignment.strategy: cooperative-sticky } } }
    expect: { rebalances: { atLeast: 72, atMost: 96 }, partitionsRevoked: 192 }
  cooperative-busy:
    topics: { orders: { rate: 480 } }
    members: { worker: { config: { partition.assignment.strategy: cooperative-sticky }, app: { record: 30ms } } }
    expect: { rebalances: { atLeast: 73 } }
  static:
    members: { worker: { config: { group.instance.id: $member } } }
    expect: { rebalances: 0, partitionsMoved: 0, recoveryMs.max: { atMost: 15500 } }
  static-fresh-names: # nobody leaves, and nobody returns: each barrier waits for a dead member
    members: { worker: { names: fresh, config: { group.instance.id: $member } } }
    expect:
      rebalances: { atLeast: 12, atMost: 24 } # a barrier that is still open takes in the next replacement
      evictions.sessionTimeout: 24
      pausedPartitionSeconds: { atLeast: 40000 }
  surge:
    members: { worker: { names: fresh } }
    timeline:
      - { at: 30s, do: rollout, target: worker, every: 40s, surge: true }
  kip848: # a target for each leave and each join, and only what moves is revoked
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { partitionsRevoked: 192 }
  kip848-static: # a clean close keeps the member's place
    members: { worker: { config: { group.protocol: consumer, group.instance.id: $member } } }
    expect: { rebalances: 0, partitionsMoved: 0, recoveryMs.max: { atMost: 15500 } }
