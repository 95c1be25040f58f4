description: A rebalance takes a few round trips, so its time grows with the delay of the link.
#   rebalance-lab compare wan-latency --sim --seeds 10 --vary timeline.0.delay=0,25ms,100ms,250ms,500ms
duration: 12s
warmup: 3s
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
    app: { record: 2ms }
timeline:
  - { at: 1500ms, do: latency, target: worker, delay: 5ms }
  - { at: 4s, within: 1s, do: stop, target: worker-2 }
expect:
  rebalances: 1
  evictions.sessionTimeout: 0
  heartbeatRttMs.p50: { atLeast: 10, atMost: 20 } # a busy machine adds a few milliseconds
  rebalanceMs.max: { atLeast: 20, atMost: 1100 }
  unrecovered: 0
variants:
  cross-region:
    timeline:
      - { at: 1500ms, do: latency, target: worker, delay: 50ms }
      - { at: 4s, within: 1s, do: stop, target: worker-2 }
    expect:
      heartbeatRttMs.p50: { atLeast: 100, atMost: 110 }
      rebalanceMs.max: { atLeast: 200, atMost: 1500 }
  satellite:
    timeline:
      - { at: 1500ms, do: latency, target: worker, delay: 300ms }
      - { at: 4s, within: 1s, do: stop, target: worker-2 }
    expect:
      heartbeatRttMs.p50: { atLeast: 600, atMost: 612 }
      rebalanceMs.max: { atLeast: 1200, atMost: 3500 }
  kip848: # after a leave, one heartbeat each is all that it takes
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { rebalanceMs.max: { atMost: 1050 } }
