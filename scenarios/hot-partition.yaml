description: One key has most of the traffic. Its partition falls behind while the other members have time to spare.
duration: 2m
topics:
  orders: { partitions: 8, rate: 34, weights: { 0: 10 }, batchEvery: 1s } # orders-0 gets 20 a second, and the others 2
members:
  worker:
    count: 4
    config: { max.poll.records: 50 }
    app: { record: 80ms, commit: sync } # a member can process 12.5 a second, and the group 50
expect:
  lag.final: { atLeast: 800 }
  delayMs.max: { atLeast: 30000 }
  rebalances: 0
variants:
  more-members: # no cure: the partition still has one owner
    members: { worker: { count: 8 } }
  kip848: # no cure: no assignor looks at the load
    members: { worker: { config: { group.protocol: consumer } } }
  better-key: # the same traffic, spread evenly
    topics: { orders: { weights: null } }
    expect: { lag.final: { atMost: 50 }, delayMs.max: { atMost: 6000 } }
  workers: # the partition's records are processed in parallel, and so out of order
    members: { worker: { app: { workers: { count: 4 } } } }
    expect: { lag.final: { atMost: 100 }, delayMs.max: { atMost: 3000 } }
