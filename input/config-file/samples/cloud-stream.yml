spring:
  kafka:
    consumer:
      max-poll-records: 300
      enable-auto-commit: true
      properties:
        session.timeout.ms: 50000
        heartbeat.interval.ms: 5000
        max.poll.interval.ms: 100000
        fetch.max.wait.ms: 400
  cloud:
    stream:
      default:
        consumer:
          concurrency: 2
      bindings:
        scans-in-0:
          destination: scans
          group: parcels
        labels-out-0:
          destination: labels
      kafka:
        binder:
          configuration:
            session.timeout.ms: 40000
            heartbeat.interval.ms: 4000
            max.poll.interval.ms: 110000
            sasl.jaas.config: PlainLoginModule required password="hunter2";
          consumerProperties:
            session.timeout.ms: 30000
            heartbeat.interval.ms: 2000
        default:
          consumer:
            configuration:
              session.timeout.ms: 25000
              max.poll.records: 200
        bindings:
          scans-in-0:
            consumer:
              ackMode: RECORD
              configuration:
                max.poll.records: 60
