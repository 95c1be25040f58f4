# docker compose -f docker-compose.yml -f docker-compose.kafka.yml run --rm --build runner    plays the tour on real Kafka
# See docs/real-kafka.md.

services:
  kafka:
    image: apache/kafka:4.4.0
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Members share no network with it, so their one way to it leads through Toxiproxy and the gateway.
    networks: [broker]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9092"]
      interval: 1s
      start_period: 2m
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      # The bundled scenarios use shorter timers than Kafka's defaults allow.
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 400
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: 3000
      KAFKA_GROUP_CONSUMER_SESSION_TIMEOUT_MS: ${CONSUMER_SESSION_TIMEOUT_MS:-6000}
      KAFKA_GROUP_CONSUMER_MIN_SESSION_TIMEOUT_MS: 3000
      KAFKA_GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS: 1000
      KAFKA_GROUP_CONSUMER_MIN_HEARTBEAT_INTERVAL_MS: 1000
      KAFKA_GROUP_CONSUMER_ASSIGNMENT_INTERVAL_MS: 0

  runner:
    command: [run, tour, --kafka, "kafka:9092"]
    depends_on:
      kafka: { condition: service_healthy }
