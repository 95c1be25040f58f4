description: Retries sleep inside the poll loop. A few failing records in one batch use up max.poll.interval.ms.
duration: 30m
topics:
  orders: { partitions: 4, rate: 10, backlog: 8000, batchEvery: 5s }
members:
  worker:
    count: 4
    config: { max.poll.interval.ms: 120000 }
    app:
      record: 5ms
      commit: sync
      failures: { share: 0.5%, retries: 3, backoff: 10s } # 30 s for each failing record
expect:
  evictions.maxPoll: { atLeast: 3 }
  records.duplicated: { atLeast: 500 }
variants:
  kip848: # no cure: the poll timer is the same
    members: { worker: { config: { group.protocol: consumer } } }
  longer-session: # no cure: the heartbeats never stopped
    members: { worker: { config: { session.timeout.ms: 300000 } } }
  fewer-records: # no evictions, but all records behind a failing one still wait
    members: { worker: { config: { max.poll.records: 5 } } }
    expect: { evictions.maxPoll: 0, records.duplicated: 0, delayMs.max: { atLeast: 60000 } }
  retry-topic: # a failed record is passed on at once
    members: { worker: { app: { failures: { retries: 0 } } } }
    expect: { evictions.maxPoll: 0, records.duplicated: 0, delayMs.max: { atMost: 20000 } }
