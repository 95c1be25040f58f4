description: The leader dies between join and sync, and the group waits for its session to end.
duration: 17s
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
  # On a quick link the moment between join and sync lasts a millisecond.
  - { at: 3s, do: latency, target: leader, delay: 300ms, link: coordinator }
  - { at: 4s, do: scale, target: worker, to: 4 }
  - { at: 4s, when: completing-rebalance, do: kill, target: leader }
expect:
  rebalances: 2
  evictions.sessionTimeout: 1
  rebalanceMs.max: { atLeast: 6000, atMost: 8500 }
  recoveryMs.count: 12
  recoveryMs.min: { atLeast: 6000 } # every partition waits, and not only the leader's
  unrecovered: 0
variants:
  default-timeouts: # the followers' SyncGroup times out first, at request.timeout.ms
    duration: 70s
    members: { worker: { config: { session.timeout.ms: null } } }
    expect:
      rebalanceMs.max: { atLeast: 45000, atMost: 47500 }
      disconnects: { atLeast: 3 }
