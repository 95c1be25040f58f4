description: A slow link stretches every round trip and every rebalance, and evicts nobody.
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
  - { at: 2s, do: latency, target: worker, delay: 100ms }
  - { at: 6s, do: stop, target: worker-2 }
expect:
  rebalances: 1
  evictions.sessionTimeout: 0
  heartbeatRttMs.p50: { atLeast: 200, atMost: 230 }
  rebalanceMs.max: { atLeast: 400, atMost: 2000 }
  unrecovered: 0
variants:
  jittery:
    timeline:
      - { at: 2s, do: latency, target: worker, delay: 100ms, jitter: 50ms }
      - { at: 6s, do: stop, target: worker-2 }
    expect:
      heartbeatRttMs.p50: { atLeast: 140, atMost: 270 }
      rebalanceMs.max: { atLeast: 200, atMost: 2500 }
  thin:
    timeline:
      - { at: 2s, do: bandwidth, target: worker, link: coordinator, rate: 2KB/s }
      - { at: 6s, do: stop, target: worker-2 }
    expect:
      heartbeatRttMs.p50: { atLeast: 50 }
      rebalanceMs.max: { atLeast: 300 }
  thin-data: # 80 KB of records a second for each member, through a link of 20
    timeline:
      - { at: 2s, do: bandwidth, target: worker, link: data, rate: 20KB/s }
    expect:
      rebalances: 0
      heartbeatRttMs.p50: null
      rebalanceMs.max: null
      lag.final: { atLeast: 2000, atMost: 2900 }
  reset: # a closed connection evicts nobody
    duration: 7s
    timeline:
      - { at: 3s, do: reset, target: worker-1, for: 1s }
    expect: { rebalances: 0, disconnects: 2, heartbeatRttMs.p50: null, rebalanceMs.max: null }
  kip848: # the survivors hear in their next heartbeat, with no join or sync to wait for
    coordinator:
      group.consumer.session.timeout.ms: 6000
      group.consumer.min.session.timeout.ms: 6000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { rebalanceMs.max: { atMost: 1200 }, recoveryMs.count: 4 }
