description: 120 members on 96 partitions. The last 24 cost a rebalance and then sit idle.
duration: 2m
topics:
  orders: { partitions: 96, rate: 192 }
members:
  worker:
    count: 96
    app: { record: 5ms }
timeline:
  - { at: 30s, do: scale, target: worker, to: 120 }
expect:
  idleMembers: 24
  partitionsPerMember.max: 1
  unownedPartitions: 0
variants:
  more-partitions:
    topics: { orders: { partitions: 120 } }
    expect: { idleMembers: 0 }
  kip848: # they are as idle, but their joining stops nobody
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { pausedPartitionSeconds: 0 }
