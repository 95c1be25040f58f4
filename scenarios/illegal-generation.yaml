description: Where Kafka really answers ILLEGAL_GENERATION - a static member that the group moved on without.
duration: 23s
topics:
  orders: { partitions: 12, rate: 240 }
coordinator:
  group.initial.rebalance.delay.ms: 400
members:
  worker:
    count: 3
    config:
      group.instance.id: $member
      session.timeout.ms: 30000
      heartbeat.interval.ms: 1000
      max.poll.interval.ms: 10000
    app: { record: 2ms, commit: async }
timeline:
  - { at: 3s, do: isolate, target: worker-1, link: coordinator, for: 14s }
  # The barrier closes ten seconds later, without worker-1. Being static, it stays a member.
  - { at: 4s, do: scale, target: worker, to: 4 }
expect:
  errors.ILLEGAL_GENERATION: { atLeast: 1 } # every held heartbeat and commit is refused
  errors.UNKNOWN_MEMBER_ID: 0
  commits.fenced: { atLeast: 1 }
  evictions.sessionTimeout: 0
  evictions.rebalanceTimeout: 0
  records.skipped: 0
  unrecovered: 0
variants:
  dynamic: # the barrier removes a dynamic member, and the error changes
    members: { worker: { config: { group.instance.id: null } } }
    expect:
      errors.ILLEGAL_GENERATION: 0
      errors.UNKNOWN_MEMBER_ID: { atLeast: 1 }
      evictions.rebalanceTimeout: 1
  kip848: # the group does not move on without it: what it must give up waits until it is back
    coordinator:
      group.consumer.session.timeout.ms: 30000
      group.consumer.min.session.timeout.ms: 30000
      group.consumer.heartbeat.interval.ms: 1000
      group.consumer.min.heartbeat.interval.ms: 1000
      group.consumer.assignment.interval.ms: 0
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { errors.ILLEGAL_GENERATION: 0, commits.fenced: 0, overlapMs: 0, records.duplicated: 0 }
