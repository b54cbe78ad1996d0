# Two nodes on one PostgreSQL and one Redis. From the repository's root:
#
#   install -m 600 .env.example .env    # and fill it in
#   docker compose up --detach --wait
#
# The nodes speak plain HTTP, on loopback. Put a proxy in front that adds TLS and goes by /ready. See docs/deploy.md.
name: sentinel

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates by default

x-node: &node
  <<: *service
  image: ${SENTINEL_IMAGE:-sentinel:local}
  env_file: ../.env
  environment:
    SENTINEL_ENV: production
    SENTINEL_CONFIG: /etc/sentinel/sentinel.toml
    # For the health check and `docker compose exec`, whatever .env says.
    SENTINEL_URL: http://127.0.0.1:8080
    KUBECONFIG: /run/secrets/kubeconfig
    DATABASE_URL: postgres://sentinel:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/sentinel?sslmode=disable
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    SENTINEL_API_TOKEN: ${SENTINEL_API_TOKEN:?set it in .env}
    PAGERDUTY_WEBHOOK_SECRET: ${PAGERDUTY_WEBHOOK_SECRET:?set it in .env}
  configs:
    - source: sentinel
      target: /etc/sentinel/sentinel.toml
  secrets: [kubeconfig]
  networks: [default, stores]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  # Repeated from the image, since one that was built in the OCI format has none.
  healthcheck:
    test: [CMD, sentinel, health]
    interval: 10s
    timeout: 5s
    start_period: 60s
    retries: 3
  # 5 s for Investigations to come to rest, 5 s for requests, and up to 10 s to give up the lease.
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  node-1:
    <<: *node
    build: ..
    ports: ["127.0.0.1:${SENTINEL_PORT_1:-8080}:8080"]

  node-2:
    <<: *node
    # It runs the image that node-1 built or pulled.
    pull_policy: never
    ports: ["127.0.0.1:${SENTINEL_PORT_2:-8081}:8080"]

  postgres:
    <<: *service
    image: postgres:15
    environment:
      POSTGRES_USER: sentinel
      POSTGRES_DB: sentinel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [stores]
    healthcheck:
      # Over TCP, since the server that first sets the database up answers on its socket, and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sentinel, --dbname=sentinel]
      interval: 5s
      timeout: 5s
      start_period: 60s
      retries: 5
    stop_grace_period: 60s

  redis:
    <<: *service
    image: redis:8
    # It holds nothing that is needed, so it keeps nothing.
    command: [redis-server, --save, "", --appendonly, "no", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    networks: [stores]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      timeout: 5s
      retries: 5

networks:
  stores:
    internal: true

volumes:
  postgres:

configs:
  sentinel:
    file: ${SENTINEL_CONFIG_FILE:-../config/sentinel.example.toml}

secrets:
  kubeconfig:
    file: ${SENTINEL_KUBECONFIG_FILE:?set it in .env}
