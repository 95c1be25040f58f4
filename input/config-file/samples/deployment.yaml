apiVersion: apps/v1
kind: Deployment
metadata:
  name: parcels
spec:
  replicas: 6
  strategy:
    rollingUpdate:
      maxSurge: 2
  template:
    spec:
      containers:
        - name: parcels
          env:
            - name: KAFKA_SASL_PASSWORD
              valueFrom:
                secretKeyRef: { name: kafka, key: hunter2 }
            - name: KAFKA_GROUP_ID
              value: parcels
            - name: KAFKA_FETCH_WAIT_MAX_MS
              value: "100"
