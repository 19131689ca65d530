# The demo in containers. From this directory:
#   docker compose up --build --wait
#   docker compose exec orders python3 orders.py place 1 2500 good
#   docker compose exec payments-sidecar sidepost search --key order-1
# Prometheus is at http://127.0.0.1:9090. Postgres and Kafka publish no port.
name: sidepost-demo

x-sidecar: &sidecar
  build: {context: .., dockerfile: docker/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 30s
  depends_on:
    postgres: {condition: service_healthy}
    kafka: {condition: service_started}
  healthcheck:
    test:
      - CMD
      - bash
      - -c
      - exec 3<>/dev/tcp/127.0.0.1/9420 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && grep -q '^HTTP/1.. 200' <&3
    interval: 2s
    start_period: 60s

# A service shares its sidecar's network, as in a pod, so gRPC stays on loopback.
x-service: &service
  build: {context: .., dockerfile: docker/demo.Dockerfile}
  init: true

services:
  orders-sidecar:
    <<: *sidecar
    environment: &orders
      DATABASE_URL: postgresql://postgres:demo@postgres/orders
      KAFKA_BROKERS: kafka:9092
    volumes: [../examples/demo/orders.yaml:/etc/sidepost/topology.yaml:ro]

  orders:
    <<: *service
    command: [orders.py, serve]
    environment: *orders
    network_mode: service:orders-sidecar
    depends_on:
      orders-sidecar: {condition: service_healthy}

  payments-sidecar:
    <<: *sidecar
    environment: &payments
      DATABASE_URL: postgresql://postgres:demo@postgres/payments
      KAFKA_BROKERS: kafka:9092
    volumes: [../examples/demo/payments.yaml:/etc/sidepost/topology.yaml:ro]

  payments:
    <<: *service
    command: [payments.py]
    environment: *payments
    network_mode: service:payments-sidecar
    depends_on:
      payments-sidecar: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: demo
    volumes: [./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro]
    healthcheck:
      # Over TCP, because Postgres listens on it only after the databases exist.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 1s
      start_period: 60s

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: [127.0.0.1:9090:9090]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../deploy/prometheus/alerts.yaml:/etc/prometheus/alerts.yaml:ro
