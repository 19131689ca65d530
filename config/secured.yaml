# yaml-language-server: $schema=topology.schema.json
#
# Production settings. One file serves every environment: without the variables below it
# connects in plaintext.
#
#   KAFKA_PROTOCOL=sasl_ssl
#   KAFKA_USER=payments
#   KAFKA_PASSWORD_FILE=/run/secrets/kafka-password

service: payments
postgres:
  # With a password that rotates, which is read again at each connect:
  #   url: host=db dbname=payments user=sidepost sslmode=verify-full password='${file:/run/secrets/db}'
  url: ${DATABASE_URL}
  migrate: false                   # A deploy job runs `sidepost migrate`, as a privileged role.

kafka:
  brokers: ${KAFKA_BROKERS}
  create_topics: false             # Topics are managed elsewhere.
  properties:
    security.protocol: ${KAFKA_PROTOCOL:-plaintext}
    sasl.mechanism: SCRAM-SHA-512
    sasl.username: ${KAFKA_USER:-}
    sasl.password: ${file:${KAFKA_PASSWORD_FILE:-/dev/null}}
    # ssl.ca.location: /run/secrets/kafka-ca.pem          # Default: the system's CA store.
    # ssl.certificate.location: /run/secrets/kafka.crt    # For mutual TLS.
    # ssl.key.location: /run/secrets/kafka.key

listen:
  grpc: unix:/tmp/sidepost-payments.sock   # Reachable only through the file system.
  admin: ${SIDEPOST_ADMIN:-}               # Empty: off.

publish:
  PaymentCaptured: payments.lifecycle

handlers:
  charge:
    topics: [orders.lifecycle]
    types: [OrderPlaced]

retention: {outbox: 30d}
log: {format: json}
tracing:
  otlp_endpoint: ${OTLP_ENDPOINT:-}        # Empty: off.
