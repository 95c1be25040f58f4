description: A day with a GC pause each minute. How many live members does each session timeout evict?
duration: 24h
topics:
  orders: { partitions: 2, rate: 0.02, batchEvery: 100s }
members:
  worker:
    count: 2
    config: { session.timeout.ms: 6000, heartbeat.interval.ms: 3000, fetch.max.wait.ms: 25000 }
    app: { record: 2ms, commit: sync }
timeline:
  - { at: 1m, repeat: 1m, within: 30s, do: pause, target: worker, pick: 1, for: { p50: 200ms, p99: 8s, max: 55s } }
# A pause evicts if it and the time since the last heartbeat together outlast the session.
expect:
  evictions.sessionTimeout: { atLeast: 12, atMost: 72 } # 38 on average
  records.skipped: 0
variants:
  session-10s:
    members: { worker: { config: { session.timeout.ms: 10000 } } }
    expect: { evictions.sessionTimeout: { atLeast: 0, atMost: 35 } } # 13 on average
  session-45s: # Kafka's default; a real crash then takes that long to notice
    members: { worker: { config: { session.timeout.ms: 45000 } } }
    expect: { evictions.sessionTimeout: { atLeast: 0, atMost: 7 } } # 0.5 on average
  static: # does not help: a static member's session runs out all the same
    duration: 12h
    members: { worker: { config: { group.instance.id: $member } } }
    expect: { evictions.sessionTimeout: { atLeast: 2, atMost: 45 } }
  shorter-pauses: # the cure is in the collector
    duration: 3h
    timeline:
      - { at: 1m, repeat: 1m, within: 30s, do: pause, target: worker, pick: 1, for: { p50: 20ms, p99: 200ms, max: 1s } }
    expect: { evictions.sessionTimeout: { atLeast: 0, atMost: 0 } }
