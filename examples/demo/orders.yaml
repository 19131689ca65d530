# DEMO_RUN is a suffix that isolates runs on a shared broker.
service: orders
postgres:
  url: ${DATABASE_URL}
kafka:
  brokers: ${KAFKA_BROKERS}
  group: orders${DEMO_RUN:-}
listen:
  grpc: ${SIDEPOST_GRPC:-127.0.0.1:7420}
  http: ${SIDEPOST_HTTP:-0.0.0.0:9420}
publish:
  OrderPlaced: orders.lifecycle${DEMO_RUN:-}
handlers:
  mark-paid:
    topics:
      - payments.lifecycle${DEMO_RUN:-}
    types: [PaymentCaptured]
