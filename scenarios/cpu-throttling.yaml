description: A CPU limit stretches every record, until batches outlast max.poll.interval.ms. The heartbeats never stop.
duration: 10m
topics:
  orders: { partitions: 6, rate: 60, batchEvery: 2s }
members:
  pod:
    count: 3
    config: { max.poll.interval.ms: 45000 }
    app: { record: 25ms, cpu: 60%, commit: sync }
timeline:
  - { at: 1m, do: throttle, target: pod, cpu: 10%, for: 6m } # 15 ms of computation now take 150 ms
expect:
  evictions.maxPoll: { atLeast: 3 }
  evictions.sessionTimeout: 0
  records.duplicated: { atLeast: 500 }
variants:
  longer-session: # no cure: it is the poll timer that runs out
    members: { pod: { config: { session.timeout.ms: 120000 } } }
  more-members: # no cure at this size: each still falls behind, and its polls fill up
    members: { pod: { count: 6 } }
  fewer-records: # no evictions, but the lag still grows while the limit lasts
    members: { pod: { config: { max.poll.records: 50 } } }
    expect: { evictions.maxPoll: 0, records.duplicated: 0, lag.max: { atLeast: 14000, atMost: 15500 } }
  higher-limit:
    timeline:
      - { at: 1m, do: throttle, target: pod, cpu: 50%, for: 6m }
    expect: { evictions.maxPoll: 0, records.duplicated: 0, delayMs.max: { atMost: 5000 } }
