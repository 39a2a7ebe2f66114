# The warehouse job on one machine, to try it: two instances, Kafka, MySQL, Prometheus and Grafana.
#   MYSQL_PASSWORD=... MILLRACE_HTTP_TOKEN=... docker compose -f deploy/compose.yaml up --build
# Both values are letters and digits, and the token has at least 16. Ports are published on loopback only.
name: warehouse

services:
  kafka:
    extends: { file: ../compose.yaml, service: kafka }
    environment:
      KAFKA_LISTENERS: PLAINTEXT://:9092,INTERNAL://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data

  topics:
    image: apache/kafka:4.4.0
    depends_on:
      kafka: { condition: service_healthy }
    command:
      - sh
      - -ec
      - |
        for name in requests batches amendments dead-letters; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists --partitions 6 --topic transfer-$$name
        done

  mysql:
    image: mysql:8.4
    environment:
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
      MYSQL_DATABASE: millrace
      MYSQL_USER: millrace
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?}
    volumes:
      - mysql:/var/lib/mysql
    healthcheck:
      test: mysqladmin ping --host=127.0.0.1
      interval: 5s
      retries: 24

  warehouse:
    build: { context: .., dockerfile: deploy/Dockerfile }
    depends_on:
      topics: { condition: service_completed_successfully }
      mysql: { condition: service_healthy }
    environment:
      KAFKA_BROKERS: kafka:19092
      MYSQL_URL: mysql://millrace:${MYSQL_PASSWORD:?}@mysql/millrace
      MILLRACE_HTTP_TOKEN: ${MILLRACE_HTTP_TOKEN:?}
    ports:
      - 127.0.0.1:9464-9465:9464
    deploy: { replicas: 2 }
    restart: unless-stopped
    stop_grace_period: 30s

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    image: grafana/grafana:12.1.0
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboard.json:/var/lib/grafana/dashboards/millrace.json:ro
    ports:
      - 127.0.0.1:3000:3000

volumes:
  kafka:
  mysql:
