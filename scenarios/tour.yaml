description: A GC pause, a blocked application, a slow link and a network partition, one after another.
duration: 45s
topics:
  orders: { partitions: 12, rate: 240 }
coordinator:
  group.initial.rebalance.delay.ms: 400
  group.min.session.timeout.ms: 3000 # Kafka's is 6000; shorter timeouts keep the tour under a minute
members:
  worker:
    count: 3
    config:
      session.timeout.ms: 3000
      heartbeat.interval.ms: 1000
      max.poll.interval.ms: 5000
    app: { record: 2ms, commit: sync }
  static: # its session outlasts the join barrier, as ILLEGAL_GENERATION needs
    count: 1
    config:
      group.instance.id: $member
      session.timeout.ms: 20000
      heartbeat.interval.ms: 1000
      max.poll.interval.ms: 5000
    app: { record: 2ms, commit: async }
timeline:
  # The heartbeats stop with the process, so the session runs out.
  - { at: 4s, do: pause, target: worker-1, for: 5500ms }
  # The heartbeats go on, but poll() is not called, so the member takes itself out.
  - { at: 13s, do: stall, target: worker-2, for: 7500ms }
  # Well inside every timeout: round trips grow, and nothing else happens.
  - { at: 24s, do: latency, target: worker-0, delay: 200ms, for: 4s }
  # The group moves on without static-0, but keeps its place. It comes back with the old generation.
  - { at: 30s, do: isolate, target: static-0, link: coordinator, for: 8500ms }
  - { at: 31s, do: scale, target: worker, to: 4 }
expect:
  evictions.sessionTimeout: 1
  evictions.maxPoll: 1
  evictions.rebalanceTimeout: 0
  errors.ILLEGAL_GENERATION: { atLeast: 1 }
  heartbeatRttMs.max: { atLeast: 400 }
  records.skipped: 0
  unrecovered: 0
  unownedPartitions: 0
variants:
  kip848: # one session timeout for all, so the network partition evicts too
    coordinator:
      group.consumer.session.timeout.ms: 3000
      group.consumer.min.session.timeout.ms: 3000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members:
      worker: { config: { group.protocol: consumer } }
      static: { config: { group.protocol: consumer } }
    expect:
      evictions.sessionTimeout: 2
      errors.ILLEGAL_GENERATION: 0
      errors.UNKNOWN_MEMBER_ID: { atLeast: 2 }
