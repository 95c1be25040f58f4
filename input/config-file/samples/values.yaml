replicaCount: 5
image:
  tag: "1.10"
postgresql:
  auth:
    password: hunter2
config:
  spring:
    kafka:
      consumer:
        group-id: parcels
        max-poll-records: 300
extraEnv:
  - name: SPRING_KAFKA_CONSUMER_MAXPOLLRECORDS
    value: "60"
