description: Range deals out each topic by itself, so the same members get every topic's remainder.
duration: 6s
topics:
  orders: { partitions: 4, rate: 40 }
  payments: { partitions: 4, rate: 40 }
  refunds: { partitions: 4, rate: 40 }
coordinator:
  group.initial.rebalance.delay.ms: 400
members:
  worker:
    count: 3
    config:
      partition.assignment.strategy: range
expect:
  partitionsPerMember.max: 6
  partitionsPerMember.min: 3
variants:
  roundrobin:
    members: { worker: { config: { partition.assignment.strategy: roundrobin } } }
    expect: { partitionsPerMember.max: 4, partitionsPerMember.min: 4 }
  kip848: # the default assignor, uniform, balances across topics
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { partitionsPerMember.max: 4, partitionsPerMember.min: 4 }
