description: A blocked application keeps its heartbeats going, until max.poll.interval.ms makes it leave.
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
      max.poll.interval.ms: 8000
    app: { record: 2ms, commit: sync }
timeline:
  - { at: 3s, do: stall, target: worker-1, for: 11500ms }
expect:
  rebalances: 2
  evictions.maxPoll: 1
  evictions.sessionTimeout: 0 # the stall outlasts the session, which never runs out
  detectionMs.max: { atLeast: 7500, atMost: 8200 }
  records.skipped: 0
  unrecovered: 0
variants:
  patient:
    members: { worker: { config: { max.poll.interval.ms: 30000 } } }
    expect: { rebalances: 0, evictions.maxPoll: 0, detectionMs.max: null }
  static: # it sends no LeaveGroup, so its session has to run out too
    duration: 25s
    members: { worker: { config: { group.instance.id: $member } } }
    timeline:
      - { at: 3s, do: stall, target: worker-1, for: 17s }
    expect:
      detectionMs.max: { atLeast: 12900, atMost: 14200 } # both timeouts, less the time since its last heartbeat
  kip848: # the client may look at its poll timer only with its next heartbeat
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { detectionMs.max: { atLeast: 7500, atMost: 9200 } }
