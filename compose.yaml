# The whole stack on one host. See docs/deployment.md.
name: surefoot

services:
  worker: &surefoot
    build: .
    # The metrics port is not published, so only this stack's network reaches it.
    command: worker ${SUREFOOT_FLOWS:-} --for-server --metrics-host 0.0.0.0 --metrics-port 9464
    working_dir: /flows
    volumes:
      # Docker cannot make a mount point in a read-only mount, and the next line needs one.
      - ${SUREFOOT_FLOWS_FOLDER:-./flows}:/flows
      - reports:/flows/reports
      # The key to data sources' credentials, which the server makes and the workers need.
      - keys:/home/surefoot/.config
      - models:/home/surefoot/.cache
    # Any setting, and each SUREFOOT_SECRET_NAME.
    env_file: [{path: .env, required: false}]
    environment:
      SUREFOOT_PROFILE: production
      SUREFOOT_DB: postgresql://surefoot:${POSTGRES_PASSWORD:?choose a password of letters and digits}@postgres/surefoot
      SUREFOOT_REDIS_URL: redis://:${REDIS_PASSWORD:?choose a password of letters and digits}@redis/0
      SUREFOOT_AMQP_URL: amqp://surefoot:${RABBITMQ_PASSWORD:?choose a password of letters and digits}@rabbitmq/
      # These are also taken from the shell, if they are set there.
      SUREFOOT_MODEL:
      SUREFOOT_MODEL_URL:
      SUREFOOT_MODEL_KEY:
      SUREFOOT_MODEL_API:
      SUREFOOT_PRICES:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      SUREFOOT_EMBEDDING_MODEL:
      SUREFOOT_EMBEDDING_URL:
      SUREFOOT_EMBEDDING_KEY:
      SUREFOOT_RERANK_MODEL:
      SUREFOOT_EDGAR_USER_AGENT:
      SUREFOOT_EDGAR_URL:
      SUREFOOT_SECRET_DATA_KEY:
    # For a model or a database on the host. Docker Desktop has this name already.
    extra_hosts: ["host.docker.internal:host-gateway"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      rabbitmq: {condition: service_healthy}
    deploy: {replicas: 2}
    init: true
    restart: unless-stopped
    # Above SUREFOOT_GRACE_SECONDS, plus the time to hand steps back.
    stop_grace_period: 20s

  server:
    <<: *surefoot
    command: serve ${SUREFOOT_FLOWS:-} --no-worker --host 0.0.0.0
    # It speaks plain HTTP, so other machines should come through a proxy with TLS.
    ports: ["127.0.0.1:${SUREFOOT_HTTP_PORT:-8000}:8000"]
    deploy: {replicas: 1}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/api/ready')"]
      interval: 10s
      start_period: 30s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: surefoot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, surefoot]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    # Nothing in Redis needs to survive a restart.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  rabbitmq:
    image: rabbitmq:4
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: surefoot
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD}
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, -q, check_port_connectivity]
      interval: 5s
      timeout: 15s
      retries: 30
    restart: unless-stopped

volumes:
  keys:
  models:
  reports:
  postgres:
  rabbitmq:
