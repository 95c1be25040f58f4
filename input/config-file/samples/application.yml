server:
  servlet:
    session:
      timeout: 30m
spring:
  kafka:
    bootstrap-servers: broker:9092
    properties:
      session.timeout.ms: 9000
      sasl.jaas.config: PlainLoginModule required username="orders" password="hunter2";
    producer:
      properties:
        request.timeout.ms: 1234
    consumer:
      group-id: orders
      heartbeat-interval: 2s
      max-poll-records: 50
      enable-auto-commit: false
      properties:
        session.timeout.ms: 20000
        partition:
          assignment:
            strategy: >-
              org.apache.kafka.clients.consumer.RangeAssignor,
              org.apache.kafka.clients.consumer.StickyAssignor
    listener:
      concurrency: 3
      ack-mode: record
