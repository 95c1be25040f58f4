description: One member in the middle of a long batch sets the join barrier for everybody.
duration: 24s
topics:
  orders: { partitions: 12, rate: 24 }
coordinator:
  group.initial.rebalance.delay.ms: 400
members:
  worker:
    count: 3
    config:
      partition.assignment.strategy: range
      session.timeout.ms: 6000
      heartbeat.interval.ms: 1000
    app: { record: 2ms, commit: sync }
timeline:
  - { at: 3s, do: stall, target: worker-1, for: 15s }
  - { at: 4s, do: scale, target: worker, to: 4 }
expect:
  rebalanceMs.max: { atLeast: 13000, atMost: 15000 }
  pausedPartitionSeconds: { atLeast: 155 } # all twelve wait, and not only the four of worker-1
  evictions.maxPoll: 0
  evictions.sessionTimeout: 0
  unrecovered: 0
variants:
  cooperative: # the barrier is as long, but the others read on
    members: { worker: { config: { partition.assignment.strategy: cooperative-sticky } } }
    expect:
      pausedPartitionSeconds: { atLeast: 60, atMost: 70 }
  kip848: # no barrier: the newcomer waits only for the one partition that worker-1 must give up
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect:
      pausedPartitionSeconds: { atLeast: 60, atMost: 66 } # the stall, and a heartbeat and two fetches for each move
      partitionsRevoked: 3
