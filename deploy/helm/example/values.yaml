image: registry.example.com/sidepost-demo:0.2.0

sidepost:
  image: registry.example.com/sidepost:0.2.0
  secretName: orders
  topology:
    service: orders
    postgres:
      url: ${file:/run/secrets/sidepost/database-url}
    kafka:
      brokers: kafka:9092
    publish:
      OrderPlaced: orders.lifecycle
    handlers:
      mark-paid:
        topics: [payments.lifecycle]
        types: [PaymentCaptured]
