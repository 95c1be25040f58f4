description: From range to cooperative-sticky in two rollouts, and what happens when the first is skipped.
duration: 4m
topics:
  orders: { partitions: 12, rate: 60 }
members:
  worker:
    count: 4
    config:
      partition.assignment.strategy: range
    app: { record: 2ms, commit: sync }
timeline:
  - at: 20s
    do: rollout
    target: worker
    down: 5s
    every: 20s
    config: { partition.assignment.strategy: [cooperative-sticky, range] }
  - at: 2m
    do: rollout
    target: worker
    down: 5s
    every: 20s
    config: { partition.assignment.strategy: cooperative-sticky }
expect:
  errors.INCONSISTENT_GROUP_PROTOCOL: 0
  failedMembers: 0
  causes.cooperative-follow-up: { atLeast: 1 }
  overlapMs: 0
  records.skipped: 0
  unownedPartitions: 0
variants:
  skip-a-step: # each new member is refused, for as long as one range-only member is left
    timeline:
      - at: 20s
        do: rollout
        target: worker
        down: 5s
        every: 20s
        config: { partition.assignment.strategy: cooperative-sticky }
    expect:
      errors.INCONSISTENT_GROUP_PROTOCOL: 3
      failedMembers: 3
      causes.cooperative-follow-up: 0
  from-the-default: # Kafka's default list holds both already, so one rollout is enough
    members: { worker: { config: { partition.assignment.strategy: null } } }
    timeline:
      - at: 20s
        do: rollout
        target: worker
        down: 5s
        every: 20s
        config: { partition.assignment.strategy: cooperative-sticky }
  kip848: # or go from range straight to the new protocol, in one rollout
    timeline:
      - { at: 20s, do: rollout, target: worker, down: 5s, every: 20s, config: { group.protocol: consumer } }
    expect: { rebalances: 8, causes.cooperative-follow-up: 0 }
