# Kafka, Redis, two workers and the console, with every port on loopback.
#
#   export STREAM_IDS_CONSOLE_TOKEN=$(openssl rand -hex 16)
#   docker compose up --build
#   docker compose --profile gpu up --build --scale worker=0    # a GPU worker instead
name: stream-ids

x-settings: &settings
  STREAM_IDS_BROKERS: kafka:19092
  STREAM_IDS_REDIS_URL: redis://redis:6379
  STREAM_IDS_HOME_NETS: ${STREAM_IDS_HOME_NETS:-}

x-worker: &worker
  build: .
  environment: *settings
  restart: unless-stopped
  stop_grace_period: 1m
  volumes: [kernels:/home/ids/.cache/numba]
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:6066/live')"]
    start_period: 3m

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 8
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      start_period: 1m

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes"]
    ports: ["127.0.0.1:6379:6379"]
    volumes: [redis:/data]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  worker:
    <<: *worker
    deploy: {replicas: 2}

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: {EXTRA: gpu}
    environment:
      <<: *settings
      STREAM_IDS_DEVICE: gpu
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  # It has to listen beyond the container's own loopback, so it needs a token to start.
  console:
    build: .
    restart: unless-stopped
    command: [stream-ids, console, --host, 0.0.0.0]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *settings
      STREAM_IDS_CONSOLE_TOKEN: ${STREAM_IDS_CONSOLE_TOKEN:-}
    depends_on:
      redis: {condition: service_healthy}

volumes:
  kafka:
  kernels:
  redis:
