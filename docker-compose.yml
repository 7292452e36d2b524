# Redis, PostgreSQL, workers, the API and the scheduler on one machine. See docs/deploy.md.
name: siftwell

x-siftwell: &siftwell
  build:
    context: .
    args:
      TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}
  # Any other setting, and the credentials of object stores.
  env_file: [{path: .env, required: false}]
  environment:
    SIFTWELL_DATABASE_URL: postgresql+psycopg://siftwell:${POSTGRES_PASSWORD:?copy .env.example to .env and fill it in}@postgres/siftwell
    SIFTWELL_BROKER_URL: redis://:${REDIS_PASSWORD:?copy .env.example to .env and fill it in}@redis:6379/0
    SIFTWELL_SECRET_KEY: ${SIFTWELL_SECRET_KEY:?copy .env.example to .env and fill it in}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck: &check
    test: [CMD, siftwell, worker, --check]
    interval: 30s
    timeout: 20s
    start_period: 2m
  init: true
  restart: unless-stopped
  # Longer than a worker takes to finish or give back its batch.
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  redis:
    image: redis:7.4-alpine
    # On standard input, the password stays out of the process list.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass "$$REDISCLI_AUTH"
        appendonly yes
        maxmemory-policy noeviction
        END
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?copy .env.example to .env and fill it in}
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 12
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: siftwell
      POSTGRES_DB: siftwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?copy .env.example to .env and fill it in}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the server that sets up a new database answers on the socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=siftwell]
      interval: 5s
      retries: 12
    restart: unless-stopped

  api:
    <<: *siftwell
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz').raise_for_status()"]

  scheduler:
    <<: *siftwell
    command: [scheduler]
    # What schedules read and write.
    volumes: ["${FILES_FOLDER:-files}:/files"]
    healthcheck:
      <<: *check
      test: [CMD, siftwell, scheduler, --check]

  worker:
    <<: *siftwell
    command: [worker]

  worker-gpu:
    <<: *siftwell
    command: [worker]
    profiles: [gpu]
    build:
      context: .
      args:
        TORCH_INDEX_URL: ${GPU_TORCH_INDEX_URL:-}
        # Triton compiles a small launcher on first use.
        SYSTEM_PACKAGES: gcc libc6-dev
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  files:
  postgres:
  redis:
