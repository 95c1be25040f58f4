description: One record that takes longer than max.poll.interval.ms evicts each owner in turn.
duration: 3m
topics:
  orders: { partitions: 6, rate: 60 }
members:
  worker:
    count: 4
    config:
      max.poll.interval.ms: 30000
    app:
      record: 2ms
      commit: sync
      slowRecords: [{ topic: orders, partition: 2, offset: 200, takes: 45s }]
expect:
  evictions.maxPoll: { atLeast: 4 }
  lag.final: { atLeast: 1500 } # the partition never gets past it
  records.duplicated: { atLeast: 2 }
variants:
  longer-interval:
    members: { worker: { config: { max.poll.interval.ms: 60000 } } }
    expect: { evictions.maxPoll: 0, lag.final: { atMost: 60 }, records.duplicated: 0 }
  kip848: # no cure: each round only takes up to two heartbeat intervals longer
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { evictions.maxPoll: { atLeast: 3 } }
