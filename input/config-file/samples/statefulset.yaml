apiVersion: v1
kind: ConfigMap
metadata:
  name: parcels-files
data:
  logback.xml: <configuration/>
  application-prod.yml: |
    spring:
      kafka:
        consumer:
          max-poll-records: ${BATCH:10}
  application.yml: |
    spring:
      kafka:
        consumer:
          group-id: parcels
          max-poll-records: 300
          properties:
            session.timeout.ms: 50000
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: parcels-env
data:
  SPRING_KAFKA_LISTENER_CONCURRENCY: "2"
  SPRING_KAFKA_CONSUMER_HEARTBEATINTERVAL: 2s
  batch: "60"
---
apiVersion: v1
kind: Secret
metadata:
  name: parcels
stringData:
  SPRING_KAFKA_PROPERTIES_SASL_JAAS_CONFIG: hunter2
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: parcels
spec:
  replicas: 4
  template:
    spec:
      terminationGracePeriodSeconds: 90
      volumes:
        - name: config
          configMap:
            name: parcels-files
      containers:
        - name: proxy
          env:
            - name: PROXY_REQUEST_TIMEOUT_MS
              value: "1234"
        - name: app
          args: ["--spring.profiles.active=prod"]
          volumeMounts:
            - { name: config, mountPath: /config }
          envFrom:
            - configMapRef:
                name: parcels-env
          env:
            - name: DB_PASSWORD
              value: hunter2
            - name: BATCH
              valueFrom:
                configMapKeyRef: { name: parcels-env, key: batch }
            - name: SPRING_KAFKA_CONSUMER_PROPERTIES_SESSION_TIMEOUT_MS
              value: "20000"
