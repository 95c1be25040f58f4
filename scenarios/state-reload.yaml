description: A member loads state for each partition that it gets, so a scale-out costs what the assignor moves.
duration: 150s
warmup: 110s # the first load of all partitions is over by then
topics:
  orders: { partitions: 60, rate: 12, batchEvery: 5s }
members:
  worker:
    count: 5
    config: { partition.assignment.strategy: range }
    app: { record: 1ms, commit: sync, onAssign: { each: 1s } }
timeline:
  - { at: 115s, within: 3s, do: scale, target: worker, to: 6 }
# Each partition that moves costs one second in a callback. Range moves more or fewer, by where the new member's id sorts.
expect:
  partitionsMoved: { atLeast: 18, atMost: 30 }
  callbackSeconds: { atLeast: 18, atMost: 30 }
variants:
  roundrobin: # worse: nearly every partition moves
    members: { worker: { config: { partition.assignment.strategy: roundrobin } } }
    expect: { partitionsMoved: 50, callbackSeconds: 50 }
  static: # no cure: it helps with restarts, and not with a new member
    members: { worker: { config: { group.instance.id: $member } } }
  sticky: # only the new member's share moves
    members: { worker: { config: { partition.assignment.strategy: sticky } } }
    expect: { partitionsMoved: 10, callbackSeconds: 10 }
  cooperative:
    members: { worker: { config: { partition.assignment.strategy: cooperative-sticky } } }
    expect: { partitionsMoved: 10, callbackSeconds: 10 }
  kip848:
    members: { worker: { config: { group.protocol: consumer } } }
    expect: { partitionsMoved: 10, callbackSeconds: 10 }
