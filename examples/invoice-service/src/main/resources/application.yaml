spring:
  application.name: invoice-service
  main.banner-mode: off
  kafka:
    bootstrap-servers: localhost:9092
    consumer:
      group-id: invoicing
      auto-offset-reset: earliest
    listener:
      concurrency: 2
# True makes the service commit each order before it has been invoiced.
invoices.in-background: false
logging.level.org.apache.kafka: warn
