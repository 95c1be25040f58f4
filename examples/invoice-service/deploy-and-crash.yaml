description: One replica of the invoice service is redeployed, and then the other crashes. No order may be lost.
duration: 40s
drain: 1m
topics:
  orders: { partitions: 6, rate: 20, records: orders.jsonl }
  invoices: { partitions: 3 }
  orders-dlt: { partitions: 6 }
members:
  invoicer:
    client: app
    count: 2
    subscribe: [orders]
    done: { topics: [invoices, orders-dlt] }
    config:
      group.id: invoicing
      session.timeout.ms: 10000
timeline:
  - { at: 15s, when: stable, do: restart, target: invoicer-0 }
  - { at: 30s, when: stable, do: kill, target: invoicer-1 }
expect:
  records.skipped: 0
  records.undecided: 0
variants:
  static:
    members: { invoicer: { config: { group.instance.id: $member } } }
  kip848:
    members: { invoicer: { config: { group.protocol: consumer } } }
