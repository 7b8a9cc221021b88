# Redis, a server and three workers. See docs/deployment.md.
x-detent: &detent
  build: .
  init: true
  restart: unless-stopped
  # A worker that stops lets its tools finish, and a shell command may take ten minutes.
  stop_grace_period: 610s
  depends_on:
    redis: { condition: service_healthy }
  volumes:
    - ${DETENT_PROJECT:-workspace}:/workspace

x-environment: &environment
  DETENT_STORE: redis://redis:6379
  DETENT_MODEL: ${DETENT_MODEL:-}
  DETENT_BASE_URL: ${DETENT_BASE_URL:-}
  DETENT_API_KEY: ${DETENT_API_KEY:-}

services:
  redis:
    image: redis:7
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    restart: unless-stopped
    volumes:
      - redis:/data
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 60

  server:
    <<: *detent
    command: serve --host 0.0.0.0 --concurrency 0
    environment:
      <<: *environment
      DETENT_TOKEN: ${DETENT_TOKEN:?Set DETENT_TOKEN to a long random text}
    ports:
      - 127.0.0.1:4747:4747
    healthcheck:
      test:
        - CMD
        - node
        - --eval
        - "fetch('http://127.0.0.1:4747/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"
      interval: 10s

  worker:
    <<: *detent
    command: worker
    environment: *environment
    deploy:
      replicas: 3

volumes:
  redis:
  workspace:
