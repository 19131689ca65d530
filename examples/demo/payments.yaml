# DEMO_RUN is a suffix that isolates runs on a shared broker.
service: payments
postgres:
  url: ${DATABASE_URL}
kafka:
  brokers: ${KAFKA_BROKERS}
  group: payments${DEMO_RUN:-}
listen:
  grpc: ${SIDEPOST_GRPC:-127.0.0.1:7420}
  http: ${SIDEPOST_HTTP:-0.0.0.0:9420}
publish:
  PaymentCaptured: payments.lifecycle${DEMO_RUN:-}
handlers:
  charge:
    topics:
      - orders.lifecycle${DEMO_RUN:-}
    types: [OrderPlaced]
    retry: {fast_delay: 1s}
