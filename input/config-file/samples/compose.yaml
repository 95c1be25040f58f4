x-consumer: &consumer
  SPRING_KAFKA_CONSUMER_GROUP_ID: parcels
  SPRING_KAFKA_CONSUMER_MAX_POLL_RECORDS: ${BATCH:-60}
services:
  kafka:
    image: apache/kafka
    environment:
      - KAFKA_PROCESS_ROLES=broker,controller
      - KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS=1000
  parcels:
    build: .
    stop_grace_period: 1m30s
    deploy:
      replicas: 3
      update_config: { parallelism: 2, order: start-first }
    environment:
      <<: *consumer
      DB_PASSWORD: hunter2
