description: The textbook zombie - it wakes from a GC pause, gets ILLEGAL_GENERATION, and joins again.
duration: 17s
topics:
  orders: { partitions: 12, rate: 240 }
coordinator:
  group.initial.rebalance.delay.ms: 400
  fencing: generation-first # Kafka itself would answer UNKNOWN_MEMBER_ID
members:
  worker:
    count: 3
    config:
      session.timeout.ms: 6000
      heartbeat.interval.ms: 1000
    app: { record: 2ms, commit: sync }
timeline:
  - { at: 3s, do: pause, target: worker-1, for: 9500ms }
expect:
  rebalances: 2
  causes.member-rejoined: 1
  evictions.sessionTimeout: 1
  errors.ILLEGAL_GENERATION: { atLeast: 1 }
  records.skipped: 0
  unrecovered: 0
variants:
  commit-in-flight: # the link holds a commit until the group has moved on
    timeline:
      - { at: 3s, do: isolate, target: worker-1, link: coordinator, direction: to-broker, for: 9s }
      - { at: 4s, do: pause, target: worker-1, for: 8500ms }
    expect:
      commits.fenced: { atLeast: 1 }
      records.duplicated: { atLeast: 1 }
  kip848: # there are no generations, and the fencing order does not apply
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { errors.ILLEGAL_GENERATION: 0, errors.UNKNOWN_MEMBER_ID: { atLeast: 1 } }
