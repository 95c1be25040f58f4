# joined-topics-assignor.mjs has the command that plays this.
description: A service that joins two topics gains a member. Which assignor keeps the topics together and moves least?
duration: 30s
topics:
  orders: { partitions: 12, rate: 60 }
  payments: { partitions: 12, rate: 60 }
members:
  worker:
    count: 3
    config: { partition.assignment.strategy: joined }
    app: { record: 2ms, commit: sync, onAssign: { each: 200ms } }
timeline:
  - { at: 15s, do: scale, target: worker, to: 4 }
expect:
  unownedPartitions: 0
variants:
  cooperative:
    members: { worker: { config: { partition.assignment.strategy: cooperative-joined } } }
  range: # keeps them together too, but moves more
    members: { worker: { config: { partition.assignment.strategy: range } } }
