description: A slow dependency makes batches outlast max.poll.interval.ms, and the group rebalances without end.
duration: 40m
topics:
  orders: { partitions: 96, rate: 2000 } # 24 members at 8 ms a record can carry 3,000 a second
members:
  worker:
    count: 24
    app: { record: 8ms, commit: sync }
timeline:
  # 500 records now take 350 s, and the poll timer allows 300.
  - { at: 2m, do: slow, target: worker, record: 700ms, for: 30m }
expect:
  evictions.maxPoll: { atLeast: 48 }
  evictions.sessionTimeout: 0
  records.duplicated: { atLeast: 20000 }
  records.skipped: 0
  lag.max: { atLeast: 3500000 }
variants:
  fewer-records: # no evictions, but the group is still too slow until the dependency recovers
    members: { worker: { config: { max.poll.records: 50, max.poll.interval.ms: 120000 } } }
    expect: { rebalances: 0, evictions.maxPoll: 0, records.duplicated: 0 }
  durable: # and a deploy after the incident costs no rebalance
    duration: 50m
    members:
      worker:
        config:
          max.poll.records: 50
          max.poll.interval.ms: 120000
          partition.assignment.strategy: cooperative-sticky
          group.instance.id: $member
          session.timeout.ms: 60000
    timeline:
      - { at: 2m, do: slow, target: worker, record: 700ms, for: 30m }
      - { at: 33m, do: rollout, target: worker, down: 15s, every: 40s }
    expect: { rebalances: 0, evictions.maxPoll: 0, records.duplicated: 0 }
  kip848: # no cure: the poll timer is the client's, under either protocol
    members: { worker: { config: { group.protocol: consumer } } }
