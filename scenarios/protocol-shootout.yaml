description: Eager, cooperative and KIP-848, with and without static membership, through a deploy, a crash, a stall and a scale-out.
#   rebalance-lab compare protocol-shootout --sim
# The base is eager. Rank by paused time: a KIP-848 "rebalance" is only a new target, and stops nobody by itself.
duration: 12m
topics:
  orders: { partitions: 48, rate: 48, batchEvery: 2s }
members:
  worker:
    count: 12
    config:
      partition.assignment.strategy: range
    app: { record: 20ms, commit: sync }
timeline:
  - { at: 30s, do: rollout, target: worker, down: 10s, every: 30s }
  # Down for longer than its session: a static KIP-848 member that came back sooner would be refused.
  - { at: 7m, within: 5s, do: restart, target: worker-3, signal: kill, down: 1m }
  - { at: 10m, do: stall, target: worker-5, for: 1m }
  - { at: 10m10s, do: scale, target: worker, to: 16 }
expect:
  # Under every protocol the crash costs four partitions 40 s or more, and the stall four partitions 60 s: 400 in all.
  pausedPartitionSeconds: { atLeast: 2450 } # and here the other 44 wait 47 s or more at the barrier
  evictions.sessionTimeout: 1
  evictions.maxPoll: 0
  failedMembers: 0
  records.skipped: 0
  unrecovered: 0
variants:
  cooperative: # 112 partitions are handed over, each within about one heartbeat interval of 3 s
    members: { worker: { config: { partition.assignment.strategy: cooperative-sticky } } }
    expect: { pausedPartitionSeconds: { atLeast: 400, atMost: 800 } }
  cooperative-static: # the deploy moves nothing, but each partition waits 10 s for its own member
    members:
      worker: { config: { partition.assignment.strategy: cooperative-sticky, group.instance.id: $member } }
    expect: { pausedPartitionSeconds: { atLeast: 880, atMost: 1000 }, partitionsMoved: 20 }
  kip848: # the same hand-overs, at a heartbeat interval of 5 s
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { pausedPartitionSeconds: { atLeast: 400, atMost: 1050 } }
  kip848-static:
    members: { worker: { config: { group.protocol: consumer, group.instance.id: $member } } }
    expect: { pausedPartitionSeconds: { atLeast: 880, atMost: 1050 }, partitionsMoved: 20 }
