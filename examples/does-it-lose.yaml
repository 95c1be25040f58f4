description: A consumer is killed while it works through a backlog. Every record must still be processed.
duration: 5s
drain: 30s
topics:
  orders: { partitions: 2, backlog: 400, rate: 10 }
coordinator:
  group.initial.rebalance.delay.ms: 0
  group.min.session.timeout.ms: 1000
members:
  worker:
    client: app
    count: 2
    config:
      session.timeout.ms: 3000
      heartbeat.interval.ms: 1000
      fetch.max.wait.ms: 200
timeline:
  - { at: 3s, when: stable, do: kill, target: worker-1 }
expect:
  records.skipped: 0
