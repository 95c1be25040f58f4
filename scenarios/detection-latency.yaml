description: A crash is noticed one session timeout after the last heartbeat, so a shorter pause may already evict.
# A commit renews a session too. They are rare here, so that heartbeats decide.
# A busy member's heartbeat can be late by retry.backoff.ms, which is 100 ms. Seeds sample the heartbeat's phase:
#   rebalance-lab compare detection-latency --sim --seeds 20
duration: 13s
topics:
  orders: { partitions: 12, rate: 240 }
coordinator:
  group.initial.rebalance.delay.ms: 400
members:
  worker:
    count: 3
    config:
      session.timeout.ms: 6000
      heartbeat.interval.ms: 2000
      auto.commit.interval.ms: 600000
    app: { record: 2ms }
timeline:
  - { at: 2s, within: 2s, do: kill, target: worker-1 }
expect:
  evictions.sessionTimeout: 1
  detectionMs.max: { atLeast: 3890, atMost: 6050 }
  unrecovered: 0
variants:
  frequent-heartbeats: # detection is steadier, and no sooner
    members: { worker: { config: { heartbeat.interval.ms: 500 } } }
    timeline:
      - { at: 2s, within: 500ms, do: kill, target: worker-1 }
    expect: { detectionMs.max: { atLeast: 5390, atMost: 6050 } }
  long-session:
    duration: 19s
    members: { worker: { config: { session.timeout.ms: 12000 } } }
    expect: { detectionMs.max: { atLeast: 9890, atMost: 12050 } }
  short-pause: # below the session timeout less one heartbeat interval, no phase evicts
    timeline:
      - { at: 2s, within: 2s, do: pause, target: worker-1, for: 3800ms }
    expect: { evictions.sessionTimeout: 0, detectionMs.max: null }
  borderline-pause: # between the two, the heartbeat's phase decides
    duration: 15s
    timeline:
      - { at: 2s, within: 2s, do: pause, target: worker-1, for: 5s }
    expect: { evictions.sessionTimeout: { atMost: 1 }, detectionMs.max: null }
  long-pause: # above the session timeout, every phase evicts a member that is alive
    duration: 16s
    timeline:
      - { at: 2s, within: 2s, do: pause, target: worker-1, for: 6200ms }
  kip848: # the same rule, with the broker's timeouts; commits renew nothing
    duration: 15s
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 2000
      group.consumer.min.heartbeat.interval.ms: 2000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    timeline:
      - { at: 4s, within: 2s, do: kill, target: worker-1 }
