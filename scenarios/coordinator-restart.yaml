description: The coordinator is killed and comes back. Offsets and membership survive, and nobody rebalances.
duration: 12s
drain: 5s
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
  - { at: 4s, do: restart, target: coordinator, signal: kill, down: 2s }
expect:
  rebalances: 0
  evictions.sessionTimeout: 0
  records.duplicated: 0
  records.skipped: 0
  lag.final: 0
variants:
  offsets-survive: # the next owners start from what was committed before the crash
    duration: 14s
    timeline:
      - { at: 3s, do: stop, target: worker }
      - { at: 5s, do: restart, target: coordinator, signal: kill, down: 1s }
      - { at: 8s, do: start, target: worker }
    expect: { rebalances: 2 }
  pause: # sessions end on the coordinator's clock, which a pause does not stop
    duration: 10s
    timeline:
      - { at: 3s, do: pause, target: coordinator, for: 3s }
    expect: { heartbeatRttMs.max: { atLeast: 2000 } }
  kip848: # epochs, targets and assignments are stored too
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
