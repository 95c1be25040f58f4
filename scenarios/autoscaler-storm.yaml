description: A database slows, the autoscaler adds replicas that slow it further, and the liveness probe kills the busy ones.
duration: 20m
dependencies:
  db: { concurrency: 4 }
topics:
  orders: { partitions: 16, rate: 20, batchEvery: 4s }
members:
  pod:
    names: fresh
    startup: 20s
    autoscale: { min: 4, max: 16, lagPerReplica: 100 }
    liveness: { needs: polling, within: 90s }
    config: { max.poll.records: 200 }
    app: { record: 50ms, commit: sync, uses: db }
timeline:
  # With 4 replicas a full batch now takes 86 s. With 16 each call waits for three others, and it takes 344 s.
  - { at: 1m, do: slow, target: pod, record: 430ms, for: 14m }
expect:
  replicas.max: { atLeast: 15 } # 16 is within the autoscaler's tolerance of 15
  livenessKills: { atLeast: 8 }
  records.duplicated: { atLeast: 500 }
  records.skipped: 0
variants:
  capped: # no more replicas than the database has slots
    members: { pod: { autoscale: { max: 4 } } }
    expect: { replicas.max: 4, livenessKills: 0, rebalances: 0, records.duplicated: 0 }
  patient-probe: # no kills, but batches now run into max.poll.interval.ms
    members: { pod: { liveness: { within: 10m } } }
    expect: { livenessKills: 0, evictions.maxPoll: { atLeast: 3 } }
  fewer-records: # no kills, although the added replicas are still of no use
    members: { pod: { config: { max.poll.records: 20 } } }
    expect: { livenessKills: 0, records.duplicated: 0 }
  cooperative: # no cure: batches outlast the probe under any assignor
    members: { pod: { config: { partition.assignment.strategy: cooperative-sticky } } }
