description: The brokers restart one by one, so the coordinator moves three times. Nobody rebalances, but commits wait.
duration: 90s
drain: 10s
topics:
  orders: { partitions: 6, rate: 30 }
members:
  worker:
    count: 3
    app: { record: 2ms, commit: sync }
timeline:
  - { at: 15s, repeat: 25s, do: failover, target: coordinator, signal: stop, loading: 5s }
expect:
  rebalances: 0
  records.duplicated: 0
  records.skipped: 0
  delayMs.max: { atLeast: 4000, atMost: 7000 } # a synchronous commit waits for the new coordinator
variants:
  async-commits: # records flow on while the coordinator loads
    members: { worker: { app: { commit: async } } }
    expect: { delayMs.max: { atLeast: 0, atMost: 1000 } }
  quick-loading: # a compacted __consumer_offsets loads in a moment
    timeline:
      - { at: 15s, repeat: 25s, do: failover, target: coordinator, signal: stop, loading: 100ms }
    expect: { delayMs.max: { atLeast: 0, atMost: 1000 } }
  longer-session: # does not help, since no session runs out
    members: { worker: { config: { session.timeout.ms: 120000 } } }
  kip848: # does not help either
    members: { worker: { config: { group.protocol: consumer } } }
  killed: # the cluster needs broker.session.timeout.ms to notice
    timeline:
      - { at: 15s, repeat: 25s, do: failover, target: coordinator, signal: kill, loading: 5s }
    expect: { delayMs.max: { atLeast: 13000, atMost: 16000 } }
  killed-librdkafka: # gives up its partitions and its id once its own session timer has run out
    members: { worker: { client: librdkafka, config: { session.timeout.ms: 6000, heartbeat.interval.ms: 2000 } } }
    timeline:
      - { at: 15s, do: failover, target: coordinator, signal: kill }
    expect:
      rebalances: { atLeast: 1 }
      evictions.sessionTimeout: 3
      records.duplicated: null
      delayMs.max: { atLeast: 14000, atMost: 25000 }
