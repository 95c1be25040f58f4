description: A member cut off from its coordinator is evicted, and reads on as a zombie until the link heals.
duration: 19s
topics:
  orders: { partitions: 12, rate: 240 }
coordinator:
  group.initial.rebalance.delay.ms: 400
members:
  worker:
    count: 3
    config:
      session.timeout.ms: 6000
      heartbeat.interval.ms: 1000
    app: { record: 2ms, commit: async }
timeline:
  - { at: 3s, do: isolate, target: worker-1, link: coordinator, for: 10500ms }
expect:
  rebalances: 2
  evictions.sessionTimeout: 1
  detectionMs.max: { atLeast: 4900, atMost: 6100 }
  overlapMs: { atLeast: 8000 } # four partitions, each read by two members
  records.duplicated: { atLeast: 400 }
  records.skipped: 0
  unrecovered: 0
variants:
  total: # without its data link there is no second reader
    timeline:
      - { at: 3s, do: isolate, target: worker-1, for: 10500ms }
    expect:
      overlapMs: null
      records.duplicated: { atMost: 600 } # on healing it may take one full poll before it reads the refusal
      recoveryMs.max: { atLeast: 4900, atMost: 7500 }
  brief: # shorter than session minus heartbeat
    duration: 10s
    timeline:
      - { at: 3s, do: isolate, target: worker-1, for: 4s }
    expect:
      rebalances: 0
      disconnects: 0
      evictions.sessionTimeout: 0
      detectionMs.max: null
      heartbeatRttMs.max: { atLeast: 2900 }
      overlapMs: 0
      records.duplicated: 0
  kip848: # epochs fence its commits, but not its fetches
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
