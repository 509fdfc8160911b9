# Two gateways on one PostgreSQL server. Set the three variables below, then: docker compose up
name: taskgate

x-gateway: &gateway
  build: ..
  init: true
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    STORE: postgres://taskgate:${POSTGRES_PASSWORD:?letters and digits}@postgres/taskgate
    TASKGATE_ADMIN_KEY: ${TASKGATE_ADMIN_KEY:?}
    OPENAI_API_KEY: ${OPENAI_API_KEY:?}
  volumes:
    - ./taskgate.yaml:/data/taskgate.yaml:ro

services:
  one:
    <<: *gateway
    ports: ["127.0.0.1:8787:8787"]
  two:
    <<: *gateway
    ports: ["127.0.0.1:8788:8787"]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: taskgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?letters and digits}
    volumes:
      - ledger:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, taskgate]
      interval: 2s
      retries: 30

volumes:
  ledger:
