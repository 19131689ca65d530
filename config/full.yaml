# yaml-language-server: $schema=topology.schema.json
#
# Every setting. Apart from names and addresses, the values shown are the defaults.

service: orders                    # The Kafka client id, and the name that target_consumer matches.

postgres:
  url: ${DATABASE_URL}             # Any libpq connection string.
  schema: sidepost                 # One schema belongs to one service.
  migrate: true                    # false: only check the version; run `sidepost migrate` yourself.

kafka:
  brokers: ${KAFKA_BROKERS}        # host:port, as a list or with commas.
  group: orders                    # Starts from an existing group's committed offsets.
  create_topics: true              # Published topics, and any topic with `partitions` set.
  start_from: earliest             # Or latest. Only for a partition with no stored offset.
  properties: {}                   # librdkafka properties; see secured.yaml.

listen:
  grpc: 127.0.0.1:7420             # Or unix:/path.
  http: 0.0.0.0:9420               # Probes and metrics only.
  # admin: 127.0.0.1:7421          # The Admin service is off without it.
  # tls: {cert_file: tls.crt, key_file: tls.key, ca_file: ca.crt}   # Required unless loopback.

topics:                            # A topic that is not listed has these settings.
  orders.lifecycle:
    partitions: 3
    # replication_factor: 3        # Default: the broker's default.
    format: native                 # Or cloudevents, debezium, cap, ironalpine; see interop.yaml.
    partitioner: murmur2           # As the Java client. Or crc32, fnv1a.
    # id_header: message-id        # Default: the format's header.
    # type_header: message-type
    id_conflict_policy: dead_letter  # Or drop, for a producer whose copies of an event differ.

publish:                           # Event type -> topic.
  OrderPlaced: orders.lifecycle
  OrderCancelled: orders.lifecycle

outbox:
  max_message_bytes: 950000        # A larger event becomes a dead letter.
  retry: {max_attempts: 50}        # The other keys are as for a handler.

handlers:                          # Each has its own queue, order, retries and dead letters.
  mark-paid:
    topics: [payments.lifecycle]
    types: [PaymentCaptured]       # Omitted: every record, with or without a type.
    ordering: key                  # Or none.
    ack_timeout: 30s
    retry:
      max_attempts: 100            # `unlimited` blocks the key until an attempt succeeds.
      fast_retries: 3              # These retries wait fast_delay.
      fast_delay: 5s
      backoff: 15s                 # Later retries wait backoff, doubling up to max_delay.
      max_delay: 500s
    circuit_breaker:               # Or off.
      failure_threshold: 20        # Failed first attempts, with no success between.
  send-receipt:
    topics: [payments.lifecycle]
    callback: 127.0.0.1:50051      # Sidepost calls the application, which does not subscribe.
    concurrency: 16
    # callback_tls: {cert_file: tls.crt, key_file: tls.key, ca_file: ca.crt}   # Unless loopback.

retention:                         # Pending messages are never deleted.
  outbox: forever
  inbox: 14d                       # Also the deduplication window.
  dead_letters: 60d                # A pending dead letter never expires.
  replays: 180d

shutdown_timeout: 25s              # Keep it below the pod's grace period.

log:
  level: info                      # Or debug, warn, error.
  format: text                     # Or json.

# tracing:
#   otlp_endpoint: collector:4317  # Or use the standard OTEL_* variables.
