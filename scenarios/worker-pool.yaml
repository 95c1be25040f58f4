description: Workers let a slow handler keep up. With auto-commit, a deploy then loses the records that were still queued.
duration: 2m
topics:
  orders: { partitions: 6, rate: 20, backlog: 1500, batchEvery: 2s }
members:
  worker:
    count: 3
    startup: 2s
    app:
      record: 1s
      workers: { count: 10, queue: 500, commit: polled }
timeline:
  - { at: 25s, within: 3s, do: rollout, target: worker }
expect:
  records.skipped: { atLeast: 300 }
  evictions.maxPoll: 0
variants:
  short-drain: # no cure: the queue takes longer than this
    members: { worker: { app: { workers: { drain: 5s } } } }
    expect: { records.skipped: { atLeast: 100 } }
  long-drain: # no cure: the grace period of 30 s ends it with a kill
    duration: 5m
    members: { worker: { app: { workers: { drain: 2m } } } }
    expect: { records.skipped: { atLeast: 1 } }
  commit-finished: # nothing is lost, but the records in hand are processed again
    members: { worker: { app: { workers: { commit: finished } } } }
    expect: { records.skipped: 0, records.duplicated: { atLeast: 10 } }
  small-queue: # the workers finish all that they hold before a partition moves
    members:
      { worker: { config: { max.poll.records: 20 }, app: { workers: { commit: finished, queue: 20, drain: 10s } } } }
    expect: { records.skipped: 0, records.duplicated: 0 }
