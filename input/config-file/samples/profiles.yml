spring:
  profiles:
    active: live
    group:
      live: prod,eu
  datasource:
    password: hunter2
  kafka:
    consumer:
      group-id: parcels
      max-poll-records: ${BATCH_SIZE}
    listener:
      concurrency: ${parcels.threads}
      idle-between-polls: 250ms
parcels:
  threads: 2
---
spring:
  config:
    activate:
      on-profile: prod & eu
  kafka:
    consumer:
      max-poll-records: 120
      heartbeat-interval: 2s
      properties:
        "[session.timeout.ms]": ${SESSION_MS:20000}
---
spring:
  config:
    activate:
      on-profile: "!prod"
  kafka:
    consumer:
      max-poll-records: 5
