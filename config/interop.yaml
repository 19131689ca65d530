# yaml-language-server: $schema=topology.schema.json
#
# Interoperation with services that do not run Sidepost.

service: shipping
postgres:
  url: ${DATABASE_URL}
kafka:
  brokers: ${KAFKA_BROKERS}
  group: shipping-consumers        # Resumes from the previous consumer's committed offsets.
  start_from: latest               # Without a committed offset, starts at the high watermark.

topics:
  outbox.event.order:              # From Debezium's outbox event router.
    format: debezium
  warehouse.events:                # From Dapr or any CloudEvents SDK, binary or structured.
    format: cloudevents
  billing.invoices:                # From DotNetCore.CAP.
    format: cap
  carriers.tracking:               # From a producer with custom headers.
    id_header: message-id
    type_header: message-type
  shipping.events:
    format: cloudevents
    partitions: 12
    partitioner: crc32             # librdkafka's default, so that keys keep their partitions.

publish:
  com.example.shipment.sent: shipping.events

x-long-retry: &long-retry          # A top-level key that starts with x- only defines anchors.
  ack_timeout: 2m
  retry: {max_attempts: unlimited, max_delay: 15m}

handlers:
  plan-shipment:
    <<: *long-retry
    topics: [outbox.event.order]   # No `types`: Debezium sends none unless configured to.
  update-stock:
    <<: *long-retry
    topics: [warehouse.events]
    types: [com.example.stock.reserved, com.example.stock.released]
  archive:
    topics: [billing.invoices, carriers.tracking]
    ordering: none                 # A failing message blocks no other message.
