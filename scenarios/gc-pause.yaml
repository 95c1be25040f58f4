description: A pause longer than the session timeout looks like a crash; a short one goes unnoticed.
duration: 23s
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
    app: { record: 2ms, commit: sync }
timeline:
  - { at: 3s, do: pause, target: worker-0, for: 3s } # too short to matter
  - { at: 9500ms, do: pause, target: worker-1, for: 8800ms } # too long
expect:
  rebalances: 2
  evictions.sessionTimeout: 1
  detectionMs.max: { atLeast: 4900, atMost: 6100 }
  errors.UNKNOWN_MEMBER_ID: { atLeast: 1 } # not ILLEGAL_GENERATION: Kafka checks who you are first
  errors.ILLEGAL_GENERATION: 0
  records.skipped: 0
  unrecovered: 0
variants:
  patient:
    members: { worker: { config: { session.timeout.ms: 20000 } } }
    expect:
      rebalances: 0
      evictions.sessionTimeout: 0
      detectionMs.max: null
      errors.UNKNOWN_MEMBER_ID: 0
  kip848: # a pause stops these heartbeats too
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
