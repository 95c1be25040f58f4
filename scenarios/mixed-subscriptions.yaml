description: Members with different subscriptions and assignor lists share a group, and it settles all the same.
duration: 3m
topics:
  orders: { partitions: 6, rate: 60 }
  payments: { partitions: 6, rate: 60 }
members:
  old:
    count: 2
    subscribe: [orders]
    config:
      partition.assignment.strategy: [range, roundrobin]
  new:
    count: 2
    subscribe: [orders, payments]
    config:
      partition.assignment.strategy: roundrobin
timeline:
  - { at: 30s, do: scale, target: new, to: 3 }
expect:
  rebalances: 1
  unownedPartitions: 0
  idleMembers: 0
variants:
  static-hides-the-change: # a static restart does not rebalance, even with a new subscription
    members:
      old: { config: { group.instance.id: $member } }
      new: null
    timeline:
      - { at: 30s, do: rollout, target: old, down: 5s, every: 20s, subscribe: [orders, payments] }
    expect: { rebalances: 0, unownedPartitions: 6 }
  static-drops-a-topic: # handed a topic that it no longer reads, the member itself joins again
    members:
      old: null
      new: { config: { group.instance.id: $member } }
    timeline:
      - { at: 30s, do: rollout, target: new, down: 5s, every: 20s, subscribe: [orders] }
    expect: { rebalances: 2, causes.subscription-changed: 2 }
  kip848: # the coordinator assigns, and can resolve a regex
    members:
      old: { config: { group.protocol: consumer } }
      new: { config: { group.protocol: consumer }, subscribe: { regex: "orders|pay.*" } }
  kip848-static: # here a static member's new subscription does count
    members:
      old: { config: { group.protocol: consumer, group.instance.id: $member } }
      new: null
    timeline:
      - { at: 30s, do: rollout, target: old, down: 5s, every: 20s, subscribe: [orders, payments] }
    expect: { rebalances: 2, causes.subscription-changed: 2 }
