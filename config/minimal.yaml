# yaml-language-server: $schema=topology.schema.json
#
# The smallest topology that publishes one event type and handles another.
# Try it: sidepost dev -c config/minimal.yaml

service: orders
postgres:
  url: ${DATABASE_URL}
kafka:
  brokers: ${KAFKA_BROKERS}

# SELECT sidepost.publish('OrderPlaced', '{"order": 7}', key => 'order-7');
publish:
  OrderPlaced: orders.lifecycle

# The application subscribes to "mark-paid" on 127.0.0.1:7420.
handlers:
  mark-paid:
    topics: [payments.lifecycle]
    types: [PaymentCaptured]
