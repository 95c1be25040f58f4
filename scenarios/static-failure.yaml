description: The price of static membership - a dead member's partitions wait out its whole session.
duration: 29s
topics:
  orders: { partitions: 12, rate: 240 }
coordinator:
  group.initial.rebalance.delay.ms: 500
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
