description: A rollout to group.protocol=consumer and back, under load, with both kinds of member in one group.
duration: 40s
drain: 5s
topics:
  orders: { partitions: 12, rate: 240 }
coordinator:
  group.initial.rebalance.delay.ms: 400
  group.consumer.session.timeout.ms: 6000
  group.consumer.min.session.timeout.ms: 6000
  group.consumer.heartbeat.interval.ms: 1000
  group.consumer.min.heartbeat.interval.ms: 1000
  group.consumer.assignment.interval.ms: 0
members:
  worker:
    count: 3
    config: &classic
      group.protocol: classic
      session.timeout.ms: 6000
      heartbeat.interval.ms: 1000
    app: { record: 2ms, commit: sync }
timeline:
  # The first new member's heartbeat upgrades the group, and the last one's leave downgrades it.
  - &there { at: 3s, do: rollout, target: worker, down: 2s, every: 6s, config: { group.protocol: consumer } }
  - { at: 21s, do: rollout, target: worker, down: 2s, every: 6s, config: *classic }
expect:
  rebalances: 12 # one for each leave, and one for each join
  failedMembers: 0
  evictions.sessionTimeout: 0
  overlapMs: 0
  records.skipped: 0
  records.duplicated: 0
  lag.final: 0
  unownedPartitions: 0
variants:
  static: # each member inherits its partitions, across both changes of protocol
    members: { worker: { config: { group.instance.id: $member } } }
    expect: { rebalances: 0, partitionsMoved: 0 }
  disabled: # each new member is refused, for as long as one classic member is left
    duration: 21s
    coordinator: { group.consumer.migration.policy: disabled }
    timeline: [*there]
    expect: { rebalances: 4, errors.GROUP_ID_NOT_FOUND: 2, failedMembers: 2 }
