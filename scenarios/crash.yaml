description: A killed member is missed only when its session ends; one that closes cleanly says so at once.
duration: 14s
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
  - { at: 3s, do: kill, target: worker-1 }
expect:
  rebalances: 1
  causes.session-timeout: 1
  evictions.sessionTimeout: 1
  detectionMs.max: { atLeast: 4900, atMost: 6100 }
  recoveryMs.max: { atLeast: 4900, atMost: 7500 }
  records.skipped: 0
  unownedPartitions: 0
variants:
  clean-leave:
    duration: 7s
    timeline:
      - { at: 3s, do: stop, target: worker-1 }
    expect:
      causes.session-timeout: 0
      causes.member-left: 1
      evictions.sessionTimeout: 0
      detectionMs.max: null
      recoveryMs.max: { atMost: 1500 }
      records.duplicated: 0
  kip848: # no sooner, but the survivors' partitions never pause
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { recoveryMs.count: 4, partitionsRevoked: 0 }
