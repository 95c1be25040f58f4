description: An eleventh member joins. Sticky moves few partitions but stops them all; cooperative hands over only those.
duration: 16s
topics:
  orders: { partitions: 100, rate: 20, batchEvery: 5s }
coordinator:
  group.initial.rebalance.delay.ms: 1000
members:
  worker:
    count: 10
    config:
      partition.assignment.strategy: sticky
    app: { commit: async, onRevoke: 300ms } # time for every member to sync before the first one joins again
timeline:
  - { at: 6s, do: scale, target: worker, to: 11 }
expect:
  rebalances: 1
  partitionsMoved: 9
  partitionsRevoked: 100
  recoveryMs.count: 100
  unrecovered: 0
variants:
  cooperative:
    members: { worker: { config: { partition.assignment.strategy: cooperative-sticky } } }
    expect:
      rebalances: 2
      causes.cooperative-follow-up: 1
      partitionsRevoked: 9
      recoveryMs.count: 90 # the nine members that give up a partition pause their other nine only for onRevoke
      recoveryMs.p50: { atMost: 500 }
  roundrobin:
    members: { worker: { config: { partition.assignment.strategy: roundrobin } } }
    expect: { partitionsMoved: { atLeast: 80 } }
  kip848: # as little stops as under cooperative, in one round
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { partitionsRevoked: 9, recoveryMs.count: 90, recoveryMs.p50: { atMost: 500 } }
