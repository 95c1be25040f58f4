description: The price of static membership - a dead member's partitions wait out its whole session.
duration: 29s
topics:
  orders: { partitions: 12, rate: 240 }
coordinator:
  group.initial.rebalance.delay.ms: 400
members:
  worker:
    count: 3
    config:
      group.instance.id: $member
      session.timeout.ms: 20000
      heartbeat.interval.ms: 1000
    app: { record: 2ms, commit: sync }
timeline:
  - { at: 3s, do: kill, target: worker-1 }
expect:
  rebalances: 1
  evictions.sessionTimeout: 1
  recoveryMs.max: { atLeast: 18900, atMost: 21500 }
  failedMembers: 0
variants:
  restart: # back within its session, it gets its partitions with no rebalance
    duration: 11s
    timeline:
      - { at: 3s, do: restart, target: worker-1, signal: kill, down: 4s }
    expect:
      rebalances: 0
      evictions.sessionTimeout: 0
      partitionsMoved: 0
      recoveryMs.max: { atLeast: 4000, atMost: 5500 }
  duplicate-id: # the newcomer wins, and the old process dies of FENCED_INSTANCE_ID
    duration: 8s
    members:
      twin:
        count: 0
        config: { group.instance.id: worker-1, session.timeout.ms: 20000, heartbeat.interval.ms: 1000 }
    timeline:
      - { at: 3s, do: scale, target: twin, to: 1 }
    expect:
      rebalances: 0
      evictions.sessionTimeout: 0
      errors.FENCED_INSTANCE_ID: { atLeast: 1 }
      failedMembers: 1
      recoveryMs.max: null
      unownedPartitions: 0
  kip848: # the same wait, set on the broker
    coordinator: &broker
      group.consumer.session.timeout.ms: 20000
      group.consumer.min.session.timeout.ms: 20000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: &new { worker: { config: { group.protocol: consumer } } }
  kip848-restart: # a killed member's id stays taken until its session ends, so its replacement dies
    coordinator: *broker
    members: *new
    timeline:
      - { at: 3s, do: restart, target: worker-1, signal: kill, down: 4s }
    expect: { errors.UNRELEASED_INSTANCE_ID: 1, failedMembers: 1 }
  kip848-clean-restart: # a close releases the id, and nothing moves
    duration: 11s
    coordinator: *broker
    members: *new
    timeline:
      - { at: 3s, do: restart, target: worker-1, down: 4s }
    expect:
      rebalances: 0
      evictions.sessionTimeout: 0
      partitionsMoved: 0
      recoveryMs.max: { atLeast: 4000, atMost: 5500 }
