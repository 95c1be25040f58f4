description: A liveness probe stops replicas that are only slow, and each restart makes the next one more likely.
duration: 20m
topics:
  orders: { partitions: 8, rate: 20, batchEvery: 2s }
members:
  pod:
    count: 4
    startup: 20s
    liveness: { needs: polling, within: 60s }
    app: { record: 20ms, commit: sync }
timeline:
  # Lag builds up until polls are full. 500 records then take 200 s, which max.poll.interval.ms allows and the probe does not.
  - { at: 1m, do: slow, target: pod, record: 400ms, for: 14m }
expect:
  livenessKills: { atLeast: 8 }
  records.duplicated: { atLeast: 1000 }
  records.skipped: 0
  evictions.maxPoll: 0
variants:
  fewer-records: # a batch now ends within the probe's time
    members: { pod: { config: { max.poll.records: 50 } } }
    expect: { livenessKills: 0, rebalances: 0, records.duplicated: 0 }
  patient-probe: # the probe now outlasts a batch
    members: { pod: { liveness: { within: 5m } } }
    expect: { livenessKills: 0, rebalances: 0, records.duplicated: 0 }
  longer-poll-interval: # no cure: the probe has its own timer
    members: { pod: { config: { max.poll.interval.ms: 900000 } } }
  static: # no cure: a restart still loses the batch in hand
    members: { pod: { config: { group.instance.id: $member, session.timeout.ms: 120000 } } }
  needs-assignment: # one crash is enough: the others wait for its session without partitions, and fail this probe
    duration: 6m
    members: { pod: { restartAfter: 5s, liveness: { needs: assignment, within: 15s } } }
    timeline:
      - { at: 1m, do: kill, target: pod-1 }
    expect: { livenessKills: { atLeast: 3 }, records.duplicated: null }
