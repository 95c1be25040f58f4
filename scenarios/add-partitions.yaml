description: New partitions go unread until the leader refreshes its metadata, and their first records are skipped.
duration: 6m
topics:
  orders: { partitions: 6, rate: 60 }
members:
  worker:
    count: 3
    app: { record: 2ms }
timeline:
  - { at: 30s, do: partitions, topic: orders, to: 12 }
expect:
  rebalances: 1
  causes.partitions-added: 1
  records.skipped: { atLeast: 8000 } # auto.offset.reset=latest jumps over 270 s of half the traffic
  unownedPartitions: 0
variants:
  earliest:
    members: { worker: { config: { auto.offset.reset: earliest } } }
    expect: { records.skipped: 0, lag.max: { atLeast: 8000 } }
  quick-refresh:
    members: { worker: { config: { metadata.max.age.ms: 10000 } } }
    expect: { records.skipped: { atMost: 500 } }
  unnoticed:
    duration: 4m
    expect: { rebalances: 0, causes.partitions-added: 0, records.skipped: 0, unownedPartitions: 6 }
  kip848: # the coordinator notices at the next heartbeat, and tells each member at its own
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { records.skipped: { atLeast: 1, atMost: 300 } } # 30 records a second, until each member has heard
